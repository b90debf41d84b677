"""Arrays for kernels to write into, recycled because fresh memory costs a page fault every 4 kB.

A buffer is free when no array refers to it any more. Nothing has to be handed back, so a result
stays valid for as long as anyone holds it, in any thread.
"""

import math
import sys
from collections import defaultdict
from typing import Any

import numpy as np

from minidl.layer import Array

_FLOAT32 = np.dtype(np.float32)
_buffers: defaultdict[int, list[tuple[Array, int]]] = defaultdict(list)


def empty(shape: tuple[int, ...], dtype: Any = _FLOAT32) -> Array:
    """An uninitialised array of a 4-byte dtype; a large one starts on a cache line."""
    size = math.prod(shape)
    if size < 1024:
        return np.empty(shape, dtype)
    power = (size - 1).bit_length()  # pages that are never touched take no memory
    for entry in _buffers[power]:
        buffer = entry[0]  # holding it first keeps another thread from finding it free
        if sys.getrefcount(buffer) == _UNUSED:
            return np.ndarray(shape, dtype, buffer, entry[1])
    buffer = np.empty((4 << power) + 4096, np.uint8)
    # Each starts at its own place in a page. Otherwise a kernel's reads and writes would agree in
    # their low address bits, and the processor would take them for the same address.
    place = 19 * 64 * sum(map(len, list(_buffers.values())))
    offset = (place - buffer.ctypes.data) % 4096
    _buffers[power].append((buffer, offset))
    return np.ndarray(shape, dtype, buffer, offset)


def forget() -> None:
    """Let go of every buffer, so that each is freed as soon as it is not in use."""
    _buffers.clear()


def _references_when_unused() -> int:
    """Measured as `empty` does it, since Python versions count differently."""
    entry = (np.empty(1), 0)
    buffer = entry[0]
    return sys.getrefcount(buffer)


_UNUSED = _references_when_unused()
