"""The kernels in new processes: other vector widths, checked bounds, and a cache gone wrong."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PREDICT = """
import numpy as np, minidl
model = minidl.Sequential([minidl.Input((3,)), minidl.layers.Rescaling(2.0)])
print(model.predict(np.ones((1, 3)), verbose=0).sum())
"""
OVERRUN = """
import numpy as np
from minidl.fast.kernels.channelwise import masked
masked(np.ones(40, np.float32), np.ones(39, bool), 1.0)
"""


def start(*arguments, **settings):
    return subprocess.Popen(
        [sys.executable, *arguments],
        env=os.environ | {f"MINIDL_{name}": str(value) for name, value in settings.items()},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def predicts_after_compiling(process):
    printed, remarks = process.communicate()
    assert printed == "6.0\n", remarks
    return "Compiling" in remarks


@pytest.mark.parametrize(("lanes", "threads"), [(4, 3), (8, 1), (16, 2)])
def test_kernels_are_right_and_stay_inside_their_arrays(lanes, threads):
    tests = ["tests/fast", "--ignore", "tests/fast/test_machines.py"]
    run = start("-m", "pytest", "-qx", *tests, LANES=lanes, THREADS=threads, CHECK_BOUNDS=1)
    printed, _ = run.communicate()
    assert run.returncode == 0, printed


def test_the_bounds_check_sees_a_vector_that_is_one_entry_too_long():
    _, remarks = start("-c", OVERRUN, CHECK_BOUNDS=1).communicate()
    assert "IndexError: The kernel _masked went outside an array" in remarks


def test_the_cache_survives_four_first_runs_and_damage(tmp_path):
    together = [start("-c", PREDICT, CACHE_DIR=tmp_path) for _ in range(4)]
    assert any([predicts_after_compiling(process) for process in together])  # noqa: C419
    assert not predicts_after_compiling(start("-c", PREDICT, CACHE_DIR=tmp_path))

    cut, flipped = (path for path in tmp_path.rglob("*") if path.is_file())
    cut.write_bytes(cut.read_bytes()[:100])
    code = bytearray(flipped.read_bytes())
    code[len(code) // 2] ^= 1
    flipped.write_bytes(code)
    assert predicts_after_compiling(start("-c", PREDICT, CACHE_DIR=tmp_path))
    assert not predicts_after_compiling(start("-c", PREDICT, CACHE_DIR=tmp_path))


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    (tmp_path / "file").touch()
    assert predicts_after_compiling(start("-c", PREDICT, CACHE_DIR=tmp_path / "file" / "cache"))
