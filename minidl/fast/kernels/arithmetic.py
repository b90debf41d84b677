"""Sums, differences, products and quotients of two arrays that broadcast, and sums over axes."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from minidl.fast.kernels.channelwise import sums
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import formula
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import broadcast, keep_rolled, load, store
from minidl.fast.runtime.threads import Floats, Kernel, share, tasks_for
from minidl.layer import Array, Shape

ADD, SUBTRACT, MULTIPLY, DIVIDE = range(4)
_IN_NUMPY = np.add, np.subtract, np.multiply, np.divide


@formula
def _read(x: Floats, start: int, step: int, at: int, n: int) -> Any:
    return load(x, start, at, n, 1) if step else broadcast(x, start, 0)


@formula
def _apply(kind: int, a: Any, b: Any) -> Any:
    if kind == ADD:
        return a + b
    if kind == SUBTRACT:
        return a - b
    return a * b if kind == MULTIPLY else a / b


@Kernel
def _combine(
    task: int, tasks: int, kind: int, rows: int, width: int, a: Floats, a0: int, a1: int, a2: int,
    b: Floats, b0: int, b1: int, b2: int, y: Floats,
) -> None:  # fmt: skip
    """y is (groups, rows, width), and a0, a1 and a2 are a's steps along those three axes."""
    start, stop = share(task, tasks, len(y))
    group, row, first = start // width // rows, start // width % rows, start % width
    for line in range(start - first, stop, width):
        last = min(width, stop - line)
        for at in range(first, last, LANES):
            keep_rolled()
            left = _read(a, group * a0 + row * a1, a2, at, last - at)
            right = _read(b, group * b0 + row * b1, b2, at, last - at)
            store(y, line, at, last - at, _apply(kind, left, right))
        first, row = 0, row + 1
        if row == rows:
            group, row = group + 1, 0


def combine(kind: int, a: Array, b: Array) -> Array:
    """a + b, or one of the other three, for float32 arrays."""
    shape, layout = _layout(a.shape, b.shape)
    if layout is None:
        return np.asarray(_IN_NUMPY[kind](a, b))
    (_, rows, width), a_steps, b_steps = layout
    y = buffers.empty(shape)
    tasks = tasks_for(y.size, y.size)
    _combine(tasks, tasks, kind, rows, width, a, *a_steps, b, *b_steps, y)
    return y


@lru_cache(maxsize=1024)
def _layout(a: Shape, b: Shape) -> tuple[Shape, Any]:
    """The result's shape; and that as three axes, with each side's steps, if a kernel is worth it.

    Neighbouring axes merge where each side either has both of them or repeats along both.
    """
    shape = np.broadcast_shapes(a, b)
    sizes: list[int] = []
    owners: list[tuple[bool, bool]] = []
    for axis in range(-len(shape), 0):
        has = -axis <= len(a) and a[axis] > 1, -axis <= len(b) and b[axis] > 1
        if owners[-1:] == [has]:
            sizes[-1] *= shape[axis]
        elif any(has):
            sizes, owners = [*sizes, shape[axis]], [*owners, has]
    if len(sizes) > 3 or math.prod(shape) < 1024:
        return shape, None
    sizes, owners = [1, 1, *sizes][-3:], [(False, False), (False, False), *owners][-3:]

    def steps(side: int) -> list[int]:
        own = [size if has[side] else 1 for size, has in zip(sizes, owners, strict=True)]
        return [math.prod(own[axis + 1 :]) * owners[axis][side] for axis in range(3)]

    return shape, (sizes, steps(0), steps(1))


def sum_to(shape: Shape, x: Array, factor: Array | None = None) -> Array:
    """x, or x · factor, summed over the axes along which an array of `shape` would be repeated."""
    own = (1,) * (x.ndim - len(shape)) + shape
    axes = [axis for axis in range(x.ndim) if own[axis] != x.shape[axis]]
    if factor is not None and (not axes or factor.shape != x.shape):
        x, factor = combine(MULTIPLY, x, factor), None
    if not axes:
        return x.reshape(shape)
    groups, width = math.prod(own[: axes[0]]), math.prod(own[axes[-1] + 1 :])
    if x.size >= 1024 and width > 1 and groups * width == math.prod(shape):
        rows = x.reshape(groups, -1, width)
        both = sums(rows, rows if factor is None else factor, groups)
        return both[0 if factor is None else 1].reshape(shape)
    x = x if factor is None else combine(MULTIPLY, x, factor)
    return np.add.reduce(x, tuple(axes), keepdims=True).reshape(shape)
