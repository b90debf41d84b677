"""What a kernel's key follows, and what it ignores."""

from types import ModuleType

import pytest

from minidl.fast.runtime.fingerprint import fingerprint

HELPERS = """
import numpy as np
from minidl.fast.runtime.cache import inlined, linked
GAIN, TABLE, UNUSED = 2.0, np.arange(2000), 7

@inlined
def inner(x, power=3):
    return x ** power * GAIN + TABLE[1500] + TABLE[3:9].sum()

@linked
def outer(x):
    return (lambda: inner(x) - 1)()
"""
KERNEL = """
def make(width):
    def kernel(task, y):
        y[task] = helpers.outer(width) + np.sin(task)
    return kernel
kernel = make(4)
"""


def key(old="", new=""):
    helpers = ModuleType("helpers")
    exec(HELPERS.replace(old, new), vars(helpers))
    scope = {"__name__": "mine", "helpers": helpers, "np": helpers.np}
    exec(KERNEL.replace(old, new), scope)
    return repr(fingerprint(scope["kernel"]))


@pytest.mark.parametrize(
    "edit",
    [
        ("y[task] =", "y[task] +="),
        ("make(4)", "make(5)"),
        ("np.sin", "np.cos"),
        ("- 1", "- 2"),
        ("power=3", "power=2"),
        ("2.0", "2"),
        ("3:9", "4:9"),  # from Python 3.14 on, such a slice is one constant
        ("np.arange(2000)", "np.arange(2000) * (np.arange(2000) != 1500)"),
        ("@inlined", "@linked"),
    ],
)
def test_an_edit_to_anything_that_a_kernel_uses_changes_its_key(edit):
    assert key(*edit) != key()


@pytest.mark.parametrize("edit", [(", 7", ", 8"), ("\ndef make", "\n# A comment\ndef make")])
def test_other_edits_do_not(edit):
    assert key(*edit) == key()
