"""Running a script in a new process, with settings of its own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PREDICT = """
import numpy as np, minidl
model = minidl.Sequential([minidl.Input((3,)), minidl.layers.Rescaling(2.0)])
print(model.predict(np.ones((1, 3)), verbose=0).sum())
"""


def start(*arguments, **settings):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in settings.items()},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def predicts_after_compiling(process):
    printed, remarks = process.communicate()
    assert printed == "6.0\n", remarks
    return "Compiling" in remarks
