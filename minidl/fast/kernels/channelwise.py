"""Kernels that go once through an array (samples, ..., channels), with numbers for each channel.

Those numbers are (channels,), or (samples, channels) to give each sample its own.
"""

import math
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from minidl.fast.kernels.activations import IDENTITY, Activation, activate, times_slope
from minidl.fast.kernels.prefetching import fetch_ahead
from minidl.fast.kernels.summing import add_up, table, zeros
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import inlined
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import add_to, fma, full, keep_rolled, load, store
from minidl.fast.runtime.threads import Bytes, Floats, Kernel, share, tasks_for
from minidl.layer import Array, Shape

BAND, SPAN = 8, 2 * LANES  # the rows and columns that share one load of the channels' numbers
NOTHING = np.empty(0, np.float32)  # stands for an array that a kernel is to do without


@lru_cache(maxsize=1024)
def constant(value: float, count: int) -> Array:
    """`count` copies of a value, shared between callers."""
    values = np.full(count, value, np.float32)
    values.flags.writeable = False
    return values


class _Layout(NamedTuple):
    """The array as `groups` (1, or the samples) of `rows` by `width`, each in `parts` tasks."""

    groups: int
    parts: int
    rows: int
    width: int
    together: int  # how many pixels share a row, to fill its vectors

    def widen(self, numbers: Array) -> Array:
        """The channels' numbers, once for each pixel of a row."""
        if self.together == 1:
            return numbers
        channels = self.width // self.together
        rows = table((numbers.size // channels, channels), (self.together, 0))
        return add_up(numbers, rows, table(), (len(rows), channels))


@lru_cache(maxsize=1024)
def _layout(size: int, channels: int, groups: int) -> _Layout:
    pixels = size // channels // groups
    together = 1 if channels >= 2 * SPAN else math.gcd(pixels, SPAN // math.gcd(channels, SPAN))
    rows, width = pixels // together, channels * together
    # A float32 sum drifts, so no task adds more than a few thousand rows.
    parts = max(-(-tasks_for(size, groups * rows) // groups), rows // 4096)
    return _Layout(groups, parts, rows, width, together)


@inlined
def _span(task: int, parts: int, rows: int, width: int) -> tuple[int, int, int]:
    """Where a task's group has its numbers, and where the task's rows start and stop."""
    group = task // parts
    start, stop = share(task % parts, parts, rows)
    return group * width, (group * rows + start) * width, (group * rows + stop) * width


@cache
def _affine_kernel(from_bytes: bool) -> Kernel:
    source: Any = Bytes if from_bytes else Floats

    @Kernel
    def affine(
        task: int, parts: int, rows: int, width: int, x: source, scale: Floats, shift: Floats,
        other: Floats, kind: int, low: float, high: float, y: Floats,
    ) -> None:  # fmt: skip
        own, start, stop = _span(task, parts, rows, width)
        for band in range(start, stop, BAND * width):
            for at in range(0, width, SPAN):
                n = width - at
                factor, offset = load(scale, own, at, n, 2), load(shift, own, at, n, 2)
                for row in range(band, min(band + BAND * width, stop), width):
                    keep_rolled()
                    z = fma(load(x, row, at, n, 2), factor, offset)
                    fetch_ahead(x, row + at, BAND * width)
                    fetch_ahead(y, row + at, BAND * width)
                    if len(other):
                        fetch_ahead(other, row + at, BAND * width)
                        z = z + load(other, row, at, n, 2)
                    store(y, row, at, n, activate(z, kind, low, high))

    return affine


def affine(
    x: Array, scale: Array, shift: Array, activation: Activation = IDENTITY, other: Array = NOTHING,
    out: Array | None = None,
) -> Array:  # fmt: skip
    """activation(x · scale + shift + other), for x of float32 or uint8."""
    layout = _layout(x.size, x.shape[-1], len(x) if scale.ndim > 1 else 1)
    y = buffers.empty(x.shape) if out is None else out
    _affine_kernel(x.dtype == np.uint8)(
        layout.groups * layout.parts, *layout[1:4], x, layout.widen(scale), layout.widen(shift),
        other, *activation, y,
    )  # fmt: skip
    return y


def check_addable(a: Shape, b: Shape) -> None:
    if a != b:  # sizes that were unknown when the program was made
        raise ValueError(f"Arrays of shapes {a} and {b} cannot be added.")


def add(a: Array, b: Array, activation: Activation = IDENTITY) -> Array:
    """activation(a + b), for arrays of one shape."""
    check_addable(a.shape, b.shape)
    if b.ndim == 4 and b.strides[1:3] == (0, 0):  # global pooling's gradient, never written out
        return affine(a, np.ones(b[:, 0, 0].shape, np.float32), b[:, 0, 0], activation)
    return affine(a, constant(1.0, a.shape[-1]), constant(0.0, a.shape[-1]), activation, b)


@Kernel
def _affine_backward(
    task: int, parts: int, rows: int, width: int, x: Floats, scale: Floats, shift: Floats,
    centre: Floats, kind: int, low: float, high: float, dy: Floats, dx: Floats, totals: Floats,
) -> None:  # fmt: skip
    _, start, stop = _span(task, parts, rows, width)
    for band in range(start, stop, BAND * width):
        for at in range(0, width, SPAN):
            n = width - at
            factor, offset = load(scale, 0, at, n, 2), load(shift, 0, at, n, 2)
            middle, first, second = load(centre, 0, at, n, 2), full(1, 2, 0.0), full(1, 2, 0.0)
            for row in range(band, min(band + BAND * width, stop), width):
                keep_rolled()
                value = load(x, row, at, n, 2)
                fetch_ahead(x, row + at, BAND * width)
                fetch_ahead(dy, row + at, BAND * width)
                fetch_ahead(dx, row + at, BAND * width)
                dz = times_slope(
                    load(dy, row, at, n, 2), fma(value, factor, offset), kind, low, high
                )
                store(dx, row, at, n, dz * factor)
                first, second = first + dz, fma(dz, value - middle, second)
            add_to(totals, 2 * task * width, at, n, first, 1)
            add_to(totals, (2 * task + 1) * width, at, n, second, 1)


def affine_backward(
    dy: Array, x: Array, scale: Array, shift: Array, activation: Activation, centre: Array
) -> tuple[Array, Array, Array]:
    """With dz the gradient before the activation: dx; by channel Σ dz and Σ dz · (x − centre)."""
    layout = _layout(x.size, x.shape[-1], 1)
    dx, totals = buffers.empty(x.shape), _totals(layout)
    _affine_backward(
        layout.parts, *layout[1:4], x, layout.widen(scale), layout.widen(shift),
        layout.widen(centre), *activation, dy, dx, totals,
    )  # fmt: skip
    first, second = _gathered(totals, layout)
    return dx, first[0], second[0]


def activation_backward(dy: Array, z: Array, activation: Activation) -> tuple[Array, Array]:
    """The gradient before `activation`, and each channel's sum of it."""
    ones, zeros = constant(1.0, z.shape[-1]), constant(0.0, z.shape[-1])
    return affine_backward(dy, z, ones, zeros, activation, zeros)[:2]


@Kernel
def _sums(
    task: int, parts: int, rows: int, width: int, a: Floats, b: Floats, centre: Floats,
    totals: Floats,
) -> None:  # fmt: skip
    _, start, stop = _span(task, parts, rows, width)
    for band in range(start, stop, BAND * width):
        for at in range(0, width, SPAN):
            n = width - at
            middle = load(centre, 0, at, n, 2)
            first = second = full(1, 2, 0.0)
            for row in range(band, min(band + BAND * width, stop), width):
                keep_rolled()
                value = load(a, row, at, n, 2) - middle
                fetch_ahead(b, row + at, BAND * width)
                first, second = first + value, fma(value, load(b, row, at, n, 2) - middle, second)
            add_to(totals, 2 * task * width, at, n, first, 1)
            add_to(totals, (2 * task + 1) * width, at, n, second, 1)


def sums(
    a: Array, b: Array, groups: int = 1, centre: Array | None = None, divisor: int = 1
) -> Array:
    """Σ (a − centre) and Σ (a − centre)(b − centre), over `divisor`, as (2, groups, channels)."""
    layout = _layout(a.size, a.shape[-1], groups)
    middle = constant(0.0, layout.width) if centre is None else layout.widen(centre)
    totals = _totals(layout)
    _sums(groups * layout.parts, *layout[1:4], a, b, middle, totals)
    return _gathered(totals, layout, divisor)


def partial_sums(x: Array, parts: int) -> Array:
    """`sums` for each of `parts` of each image, not added up: (samples, parts, 2, channels)."""
    layout = _Layout(len(x), parts, x.shape[1] * x.shape[2], x.shape[3], 1)
    totals = _totals(layout)
    _sums(len(x) * parts, *layout[1:4], x, x, constant(0.0, layout.width), totals)
    return totals


def channel_means(x: Array) -> Array:
    """Each image's mean, as (samples, channels)."""
    means = sums(x, x, groups=len(x), divisor=x.shape[1] * x.shape[2])[0]
    return add_up(means, table(), table(), means.shape)  # in memory of its own


def _totals(layout: _Layout) -> Array:
    return zeros((layout.groups, layout.parts, 2, layout.width))


def _gathered(totals: Array, layout: _Layout, divisor: int = 1) -> Array:
    """Add the tasks' sums, always in the same order."""
    groups, parts, _, width, together = layout
    rows = table((2, width), (groups, parts * 2 * width))
    terms = table((parts, 2 * width), (together, width // together))
    return add_up(totals, rows, terms, (2, groups, width // together), divisor)


@Kernel
def _masked(task: int, tasks: int, x: Floats, keep: Bytes, scale: float, y: Floats) -> None:
    start, stop = share(task, tasks, -(-len(x) // LANES))
    for at in range(start * LANES, stop * LANES, LANES):
        n = len(x) - at
        store(y, 0, at, n, load(x, 0, at, n, 1) * (load(keep, 0, at, n, 1) * scale))


def masked(x: Array, keep: Array, scale: float) -> Array:
    """x · keep · scale, for booleans of the same shape."""
    y, tasks = buffers.empty(x.shape), tasks_for(x.size, x.size)
    _masked(tasks, tasks, x, keep, scale, y)
    return y
