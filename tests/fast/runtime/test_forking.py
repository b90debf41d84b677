"""A fork at an awkward moment."""

import os

import pytest

from tests.fast.processes import start

FORK = """
import os, signal, sys, threading, time
import numpy as np, minidl

def predict():
    model = minidl.Sequential([minidl.Input((4, 4, 1)), minidl.layers.MaxPooling2D()])
    return model.predict(np.ones((1, 4, 4, 1)), verbose=0).sum()

def is_inside(thread, function):
    frame = sys._current_frames()[thread.ident]
    while frame and frame.f_code.co_name != function:
        frame = frame.f_back
    return frame is not None

thread = threading.Thread(target=predict)
thread.start()
while not all(is_inside(thread, function) for function in sys.argv[1:]):
    time.sleep(0.001)
if os.fork() == 0:
    signal.alarm(30)
    print(predict(), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    "inside", [("_run_a_kernel", "_find_and_load"), ("forward", "compile_extra")], ids=str
)
def test_a_child_forked_while_another_thread_imports_or_compiles_predicts(tmp_path, inside):
    printed, remarks = start("-c", FORK, *inside, MINIDL_CACHE_DIR=tmp_path).communicate()
    assert printed == "4.0\n", remarks
    assert "Traceback" not in remarks
