"""Arrays for kernels to write into, recycled because fresh memory costs a page fault every 4 kB.

A buffer is free when no array refers to it any more. Nothing has to be handed back, so a result
stays valid for as long as anyone holds it, in any thread.
"""

import itertools
import math
import sys
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from minidl.layer import Array

_FLOAT32 = np.dtype(np.float32)


@dataclass(eq=False, slots=True)
class _Buffer:
    memory: Array
    offset: int


_buffers: defaultdict[int, list[_Buffer]] = defaultdict(list)  # by size, the latest used last


def empty(shape: tuple[int, ...], dtype: Any = _FLOAT32) -> Array:
    """An uninitialised array of a 4-byte dtype; a large one starts on a cache line."""
    size = math.prod(shape)
    if size < 1024:
        return np.empty(shape, dtype)
    power = (size - 1).bit_length()  # pages that are never touched take no memory
    known = _buffers[power]
    # The latest are still in cache. Failing those, the oldest are the likeliest to be free.
    for buffer in itertools.chain(known[:-7:-1], known):
        memory = buffer.memory  # holding it first keeps another thread from finding it free
        if sys.getrefcount(memory) == _UNUSED:
            known.remove(buffer)
            break
    else:
        memory = np.empty((4 << power) + 4096, np.uint8)
        # Each starts at its own place in a page. Otherwise a kernel's reads and writes would agree
        # in their low address bits, and the processor would take them for the same address.
        buffer = _Buffer(memory, (next(_places) - memory.ctypes.data) % 4096)
    known.append(buffer)
    return np.ndarray(shape, dtype, memory, buffer.offset)


def forget() -> None:
    """Let go of every buffer, so that each is freed as soon as it is not in use."""
    _buffers.clear()


def _references_when_unused() -> int:
    """Measured as `empty` does it, since Python versions count differently."""
    buffer = _Buffer(np.empty(1), 0)
    memory = buffer.memory
    return sys.getrefcount(memory)


_UNUSED = _references_when_unused()
_places = itertools.count(0, 19 * 64)
