"""A recorded pass as a table of numbers, and the compiled loop that launches its kernels again.

A tape holds no value that was computed, and no memory to compute in. For each array argument it
says only "so many bytes into the k-th array", and each replay brings those arrays afresh. So a tape
cannot be out of date, and any number of threads may play it at once.
"""

import ctypes
import struct
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np
from numba import types

from minidl.fast.runtime.cache import compiled
from minidl.fast.runtime.recording import Phase, Region, Span
from minidl.fast.runtime.simd import call
from minidl.fast.runtime.threads import Offsets, post, ready_board
from minidl.layer import Array

Places = dict[Region, tuple[int, int]]  # which of a replay's arrays, and how many bytes into it

COPY = ctypes.cast(ctypes.memmove, ctypes.c_void_p).value
DATA = object.__basicsize__  # NumPy keeps the address of an array's values just after this header


class Unrepeatable(Exception):
    """The recording uses an array that a replay would not have."""


class Tape:
    """The launches of one phase. Each region that they use has a place, or is a constant."""

    def __init__(self, phase: Phase, places: Places, constants: Collection[Region]) -> None:
        self._places, self._constants = places, constants
        self._kept: list[Any] = []  # all that the table has the address of
        self._bytes, self._patches, launches = bytearray(), list[int](), list[int]()
        for kernel, tasks, arguments in phase.launches:
            launches += *kernel.addresses(), len(self._bytes), tasks
            self._kept.append(kernel)
            for kind, argument in zip(kernel.kinds[1:], arguments, strict=True):
                self._pack(kind, argument)
            self._align()
        self._words = np.frombuffer(self._bytes, np.int64)
        self._tables = np.array(launches, np.int64), np.array(self._patches, np.int64)
        self._tasks = max((launch.tasks for launch in phase.launches), default=1)
        self._effects = [
            (function, [(one.length, one.dtype, *self._place(one)) for one in spans])
            for function, spans in phase.effects
        ]
        self._launch_all = _compiled_loop().entry_point

    def play(self, arrays: list[Array]) -> None:
        """Launch the kernels on these arrays, which are laid out as those recorded were."""
        objects = np.array(list(map(id, arrays)), np.int64)
        board = ready_board(self._tasks)
        if self._launch_all(board, *self._tables, self._words.copy(), objects, COPY):
            raise IndexError("A kernel went outside an array.")
        for function, views in self._effects:
            function(*[np.ndarray(n, dtype, arrays[k], at) for n, dtype, k, at in views])

    def _pack(self, kind: Any, argument: Any) -> None:
        """Lay out an argument as Numba does within a tuple."""
        if kind == types.float32:
            self._bytes += np.float32(argument).tobytes()
            return
        self._align()
        if kind == types.int64:
            self._bytes += struct.pack("q", argument)
            return
        if argument.region in self._constants:
            self._kept.append(constant := argument.region.array())
            if constant is None:  # it was made for that one pass
                raise Unrepeatable
            address = argument.region.start + argument.offset
        else:
            number, address = self._place(argument)
            self._patches += len(self._bytes) // 8 + 4, number
        length, size = argument.length, kind.dtype.bitwidth // 8
        self._bytes += struct.pack("7q", 0, 0, length, size, address, length, size)

    def _align(self) -> None:
        self._bytes += bytes(-len(self._bytes) % 8)

    def _place(self, span: Span) -> tuple[int, int]:
        if span.region not in self._places:
            raise Unrepeatable
        number, offset = self._places[span.region]
        return number, offset + span.offset


def _launch_all(
    board: Offsets, launches: Offsets, patches: Offsets, words: Offsets, arrays: Offsets, copy: int
) -> int:
    # Each array's `id` becomes its values' address. From Python, that costs a microsecond apiece.
    for k in range(len(arrays)):
        call(copy, (np.int64(arrays.ctypes.data) + 8 * k, arrays[k] + DATA, 8))
    for at in range(0, len(patches), 2):
        words[patches[at]] += arrays[patches[at + 1]]
    for at in range(0, len(launches), 4):
        place = np.int64(words.ctypes.data) + launches[at + 2]
        if post(board, launches[at], launches[at + 1], place, launches[at + 3]):
            return 1
    return 0


@cache
def _compiled_loop() -> Any:
    return compiled(_launch_all, (*[types.int64[::1]] * 5, types.int64), for_python=True)
