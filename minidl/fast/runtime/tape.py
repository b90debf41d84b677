"""A recorded pass as a table of numbers, and the compiled loop that launches its kernels again.

A tape holds no value that was computed, and no memory to compute in. For each array argument it
says only "so many bytes into the k-th array", and each replay brings those arrays afresh. So a tape
cannot be out of date, and any number of threads may play it at once.
"""

import struct
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np
from numba import types

from minidl.fast.runtime.cache import compiled
from minidl.fast.runtime.recording import Phase, Region, Span
from minidl.fast.runtime.simd import call_compiled, word_at
from minidl.fast.runtime.threads import Offsets, poster, ready_board
from minidl.layer import Array

Places = dict[Region, tuple[int, int]]  # which of a replay's arrays, and how many bytes into it

DATA = object.__basicsize__  # NumPy keeps the address of an array's values just after this header
ITEMS = tuple.__basicsize__  # and a tuple has the addresses of its items after this one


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
        # The table holds a head, the launches, the patches, the arguments, and room for addresses.
        counts = len(launches), len(self._patches)
        head = np.array([*counts, poster(), *launches, *self._patches], np.int64)
        self._count = 1 + max(self._patches[1::2], default=-1)
        self._table = np.frombuffer(head.tobytes() + self._bytes + bytes(8 * self._count), np.int64)
        self._tasks = max((launch.tasks for launch in phase.launches), default=1)
        self._effects = [
            (function, [(one.length, one.dtype, *self._place(one)) for one in spans])
            for function, spans in phase.effects
        ]
        self._launch_all = _compiled_loop().entry_point

    def play(self, arrays: tuple[Array, ...]) -> None:
        """Launch the kernels on these arrays, which are laid out as those recorded were."""
        items, count = id(arrays) + ITEMS, self._count
        if len(arrays) < count:
            raise ValueError(f"A replay needs {count} arrays; got {len(arrays)}.")
        if self._launch_all(ready_board(self._tasks), self._table.copy(), items, count):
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


def _launch_all(board: Offsets, table: Offsets, items: int, count: int) -> int:
    patches = 3 + table[0]
    words, addresses = patches + table[1], len(table) - count
    # Asked for from Python, the address of an array's values would cost a microsecond apiece.
    for k in range(count):
        table[addresses + k] = word_at(word_at(items + 8 * k) + DATA)
    for at in range(patches, words, 2):
        table[words + table[at]] += table[addresses + table[at + 1]]
    for at in range(3, patches, 4):
        place = np.int64(table.ctypes.data) + 8 * words + table[at + 2]
        if call_compiled(table[2], (board, table[at], table[at + 1], place, table[at + 3])):
            return 1
    return 0


@cache
def _compiled_loop() -> Any:
    offsets = types.int64[::1]
    return compiled(_launch_all, (offsets, offsets, types.int64, types.int64), for_python=True)
