"""The small sums and copies between the large kernels, such as adding up the tasks' parts.

NumPy would do them as fast, but only kernels can be replayed.
"""

from functools import lru_cache

import numpy as np

from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import full, keep_rolled, load, store
from minidl.fast.runtime.threads import Floats, Kernel, Offsets, share, tasks_for
from minidl.layer import Array, Shape

_UNREAD = np.empty(0, np.float32)


@lru_cache(maxsize=4096)
def table(*axes: tuple[int, int]) -> Array:
    """The offsets of a grid with this (count, step) along each axis. With no axes, just 0."""
    offsets = np.zeros(1, np.int64)
    for count, step in axes:
        offsets = np.add.outer(offsets, np.arange(count) * step).ravel()
    return offsets


@Kernel
def _add_up(
    task: int, tasks: int, x: Floats, rows: Offsets, terms: Offsets, divisor: float, adding: int,
    y: Floats,
) -> None:  # fmt: skip
    width = len(y) // len(rows)
    start, stop = share(task, tasks, -(-width // LANES))
    for i in range(len(rows)):
        for at in range(start * LANES, stop * LANES, LANES):
            n, total = width - at, full(1, 1, 0.0)
            for k in range(len(terms)):
                keep_rolled()
                total = total + load(x, rows[i] + terms[k], at, n, 1)
            if adding:
                store(y, i * width, at, n, load(y, i * width, at, n, 1) + total)
            else:
                store(y, i * width, at, n, total / divisor)


def add_up(x: Array, rows: Array, terms: Array, shape: Shape, divisor: int = 1) -> Array:
    """y[i, c] = Σₖ x[rows[i] + terms[k] + c] / divisor, for a flat x, and y in `shape`."""
    y = buffers.empty(shape)
    tasks = tasks_for(y.size * len(terms), y.size // len(rows) // 64)
    _add_up(tasks, tasks, x, rows, terms, float(divisor), 0, y)
    return y


def accumulate(total: Array, parts: Array) -> None:
    """total += each of the arrays of its size that lie end to end in `parts`."""
    tasks, terms = tasks_for(parts.size, total.size), table((parts.size // total.size, total.size))
    _add_up(tasks, tasks, parts, table(), terms, 1.0, 1, total)


def copy_into(y: Array, x: Array) -> None:
    """y[...] = x, for a y in C order."""
    x, tasks = np.ascontiguousarray(x, np.float32), tasks_for(y.size, y.size)
    _add_up(tasks, tasks, x, table(), table(), 1.0, 0, y)


def zeros(shape: Shape) -> Array:
    """A sum of no terms."""
    return add_up(_UNREAD, table(), table((0, 0)), shape)
