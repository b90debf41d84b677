"""The kernels in new processes, with other vector widths and checked bounds."""

import pytest

from tests.fast.processes import start

pytestmark = pytest.mark.slow

OVERRUN = """
import numpy as np
from minidl.fast.kernels.channelwise import masked
masked(np.ones(40, np.float32), np.ones(39, bool), 1.0)
"""


@pytest.mark.parametrize(("lanes", "threads"), [(4, 3), (8, 1), (16, 2)])
def test_kernels_are_right_and_stay_inside_their_arrays(lanes, threads):
    settings = {"MINIDL_LANES": lanes, "MINIDL_THREADS": threads, "MINIDL_CHECK_BOUNDS": 1}
    run = start(
        "-m", "pytest", "-qx", "tests/fast", "--ignore=tests/fast/test_replay.py", **settings
    )
    printed, _ = run.communicate()
    assert run.returncode == 0, printed


def test_the_bounds_check_sees_a_vector_that_is_one_entry_too_long():
    _, remarks = start("-c", OVERRUN, MINIDL_CHECK_BOUNDS=1).communicate()
    assert "IndexError: The kernel _masked went outside an array" in remarks
