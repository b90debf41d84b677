"""The cache of machine code, as new processes find it."""

import pytest

from tests.fast.processes import PREDICT, predicts_after_compiling, start

pytestmark = pytest.mark.slow

KERNEL = """
import numpy as np
from minidl.fast.runtime.threads import Floats, Kernel

@Kernel
def fill(task: int, y: Floats) -> None:
    y[0] = {}

y = np.zeros(1, np.float32)
fill(1, y)
print(y[0])
"""


def test_the_cache_survives_three_first_runs_and_damage(tmp_path):
    together = [start("-c", PREDICT, MINIDL_CACHE_DIR=tmp_path) for _ in range(3)]
    assert any([predicts_after_compiling(process) for process in together])  # noqa: C419
    assert not predicts_after_compiling(start("-c", PREDICT, MINIDL_CACHE_DIR=tmp_path))

    cut, flipped, *_ = (path for path in tmp_path.rglob("*") if path.is_file())
    cut.write_bytes(cut.read_bytes()[:100])
    code = bytearray(flipped.read_bytes())
    code[len(code) // 2] ^= 1
    flipped.write_bytes(code)
    assert predicts_after_compiling(start("-c", PREDICT, MINIDL_CACHE_DIR=tmp_path))
    assert not predicts_after_compiling(start("-c", PREDICT, MINIDL_CACHE_DIR=tmp_path))


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert predicts_after_compiling(
        start("-c", PREDICT, MINIDL_CACHE_DIR=tmp_path / "file" / "cache")
    )


def test_an_edited_kernel_or_another_setting_of_numbas_is_compiled_again(tmp_path):
    def run(value, **settings):
        process = start("-c", KERNEL.format(value), MINIDL_CACHE_DIR=tmp_path, **settings)
        printed, remarks = process.communicate()
        return float(printed), "Compiling" in remarks

    assert run(1) == (1, True)
    assert run(2) == (2, True)
    assert run(2, NUMBA_NUM_THREADS=1) == (2, False)
    assert run(2, NUMBA_OPT=0) == (2, True)
