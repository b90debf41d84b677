"""Leaving no lock held in a forked child.

The child has only the thread that forked. It would wait for ever on a lock of Numba's, or of a
module being imported, that another thread held at that moment. So a fork waits for `PREPARING`,
which a thread holds while it loads or compiles kernels.
"""

import functools
import logging  # noqa: F401 - Numba logs, so a fork must take our lock before it takes logging's
import os
import threading
from contextlib import nullcontext
from typing import TypeVar

T = TypeVar("T")

PREPARING = threading.RLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=PREPARING.acquire,
        after_in_parent=PREPARING.release,
        after_in_child=PREPARING.release,
    )


class cached_property(functools.cached_property[T]):
    """The standard one without its lock, as it is from Python 3.12 on."""

    def __set_name__(self, owner: type, name: str) -> None:
        super().__set_name__(owner, name)
        self.lock = nullcontext()
