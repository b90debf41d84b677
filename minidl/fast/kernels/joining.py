"""Laying arrays end to end along an axis, and cutting them apart again."""

import math
from collections.abc import Sequence

from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import keep_rolled, load, prefetch, store
from minidl.fast.runtime.threads import Floats, Kernel, share, tasks_for
from minidl.layer import Array


@Kernel
def _copy_columns(
    task: int, tasks: int, rows: int, count: int, x: Floats, source: int, y: Floats, target: int
) -> None:
    """y[:, target:][:, :count] = x[:, source:][:, :count], both seen as matrices of `rows` rows."""
    start, stop = share(task, tasks, rows)
    x_width, y_width = len(x) // rows, len(y) // rows
    for row in range(start, stop):
        for at in range(0, count, LANES):
            keep_rolled()
            prefetch(x, row * x_width + source + at + 32 * x_width)
            prefetch(y, row * y_width + target + at + 32 * y_width)
            values = load(x, row * x_width + source, at, count - at, 1)
            store(y, row * y_width + target, at, count - at, values)


def join(parts: Sequence[Array], axis: int = -1) -> Array:
    """np.concatenate(parts, axis)."""
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    whole, rows, at = buffers.empty(tuple(shape)), math.prod(shape[:axis]), 0
    for part in parts:
        tasks, count = tasks_for(part.size, rows), part.size // rows
        _copy_columns(tasks, tasks, rows, count, part, 0, whole, at)
        at += count
    return whole


def cut(whole: Array, lengths: Sequence[int], axis: int = -1) -> tuple[Array, ...]:
    """The reverse of `join`: parts of these lengths along `axis`, each in memory of its own."""
    shape, rows, at, parts = list(whole.shape), math.prod(whole.shape[:axis]), 0, []
    for length in lengths:
        shape[axis] = length
        parts.append(part := buffers.empty(tuple(shape)))
        tasks, count = tasks_for(part.size, rows), part.size // rows
        _copy_columns(tasks, tasks, rows, count, whole, at, part, 0)
        at += count
    return tuple(parts)
