"""Arrays for kernels to write into, recycled because fresh memory costs a page fault every 4 kB.

A buffer is free when the array made from it, and every view of that, is gone. Nothing has to be
handed back, so a result stays valid for as long as anyone holds it, in any thread.
"""

import itertools
import math
import threading
import time
import weakref
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from minidl.fast.runtime import recording
from minidl.layer import Array

IDLE = 20.0  # seconds without work after which large buffers are given back
_FLOAT32 = np.dtype(np.float32)


class _Buffer(np.ndarray):
    """Bytes to lend. Being of another type makes views refer to the lent array and not to these."""

    offset: int
    power: int  # it holds 2 ** power values
    pool: object  # the one that lent it
    loan: object  # a weak reference to the array, which calls `take_back`

    def take_back(self, _: object) -> None:
        self.loan = None
        if self.pool is _free:
            _free[self.power].append(self)


_free: defaultdict[int, list[_Buffer]] = defaultdict(list)  # by size, the latest used last
_places = itertools.count(0, 19 * 64)
_loans = itertools.count()
_sweeper = threading.Thread()


def empty(shape: tuple[int, ...], dtype: Any = _FLOAT32) -> Array:
    """An uninitialised array of a 4-byte dtype; a large one starts on a cache line."""
    size = math.prod(shape)
    array = np.empty(shape, dtype) if size < 1024 else _borrowed(shape, dtype, size)
    if recorder := recording.current.get():
        recorder.made(array)
    return array


def _borrowed(shape: tuple[int, ...], dtype: Any, size: int) -> Array:
    power = (size - 1).bit_length()  # pages that are never touched take no memory
    try:
        buffer = _free[power].pop()  # the latest is the likeliest to be in cache
    except IndexError:
        buffer = _Buffer(((4 << power) + 4096,), np.uint8)
        # Each starts at its own place in a page. Otherwise a kernel's reads and writes would agree
        # in their low address bits, and the processor would take them for the same address.
        buffer.offset, buffer.power = (next(_places) - buffer.ctypes.data) % 4096, power
        if power > 20 and not _sweeper.is_alive():
            _start_sweeper()
    next(_loans)
    array = np.ndarray(shape, dtype, buffer, buffer.offset)
    buffer.pool, buffer.loan = _free, weakref.ref(array, buffer.take_back)
    return array


def forget() -> None:
    """Let go of every buffer: the free ones now, and each of the others when its array is gone."""
    global _free
    forgotten, _free = _free, defaultdict(list)
    forgotten.clear()


def _start_sweeper() -> None:
    """A deleted model lingers until Python collects garbage, and a kept one may never run again."""

    def forget_when_idle() -> None:
        before = -2
        while (now := next(_loans)) > before + 1:
            before = now
            time.sleep(IDLE)
        forget()

    global _sweeper
    _sweeper = sweeper = threading.Thread(target=forget_when_idle, daemon=True)
    with suppress(RuntimeError):  # no thread can start while Python exits
        sweeper.start()
