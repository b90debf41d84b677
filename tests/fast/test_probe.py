"""A Numba that cannot compile the kernels."""

import pytest

from tests.fast.processes import PREDICT, start

FIT = """
model.add(minidl.layers.Dense(1))
model.compile("adam", "mse")
model.fit(np.ones((4, 3)), np.ones(4), verbose=0)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        "import os; os.environ['NUMBA_DISABLE_JIT'] = '1'",
        "import sys; sys.modules['numba'] = None",
        "import numba.core.compiler_lock as module; del module.global_compiler_lock",
        "from numba.core.compiler import CompileResult; del CompileResult._reduce",
    ],
)
def test_one_notice_and_then_the_numpy_engine(tmp_path, change):
    process = start("-c", change + PREDICT + FIT, MINIDL_CACHE_DIR=tmp_path)
    printed, remarks = process.communicate()
    assert (printed, process.returncode) == ("6.0\n", 0), remarks
    assert remarks.count("Using the NumPy engine") == 1


@pytest.mark.slow
def test_a_bad_setting_is_still_an_error():
    _, remarks = start("-c", PREDICT, MINIDL_LANES=5).communicate()
    assert "MINIDL_LANES must be a number" in remarks.splitlines()[-1]
    assert "NumPy engine" not in remarks
