"""Asking for memory before a kernel needs it.

A processor foresees only the plainest order of reading, and some not even that if the loads have
masks. Each request is just a hint, for one cache line of 16 values, and may lie past the end.
"""

from minidl.fast.runtime.cache import formula, linked
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import keep_rolled, prefetch
from minidl.fast.runtime.threads import Floats


@formula
def fetch_ahead(array: Floats, at: int, distance: int = 0) -> None:
    """The two vectors that lie `distance` after array[at], or at least a page after it."""
    later = at + max(distance, 1024)
    prefetch(array, later)
    prefetch(array, later + LANES)


@formula
def fetch_share(array: Floats, turn: int, step: float) -> None:
    """array[turn · step :][:step], so that a loop brings the array into cache bit by bit."""
    first = int(turn * step)
    for at in range(0, int(step) + 1, 16):
        keep_rolled()
        prefetch(array, first + at)


@linked
def fetch_strip(matrix: Floats, width: int, column: int, span: int, first: int, last: int) -> None:
    """matrix[first:last, column:][:, :span]."""
    for row in range(first * width, last * width, width):
        for at in range(column, column + span, 16):
            prefetch(matrix, row + at)
