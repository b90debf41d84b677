"""Matrix products whose left side is read in place from images: dense layers and convolution.

Convolution is the product of a matrix of patches, one row for each output pixel, with the kernel.
That matrix is never built. Its entry (i, k) is x[starts[i] + taps[k]], and a dense layer is the
case of a single pixel. The forward pass and both gradients share one inner loop, `tile_product`.
"""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from minidl.fast.kernels.activations import (
    CLIP,
    IDENTITY,
    Activation,
    clip,
    smooth_in_place,
)
from minidl.fast.kernels.channelwise import NOTHING, affine, constant
from minidl.fast.kernels.moving import clear
from minidl.fast.kernels.prefetching import fetch_strip
from minidl.fast.kernels.summing import accumulate, table, zeros
from minidl.fast.kernels.winners import NO_WINNERS, pool
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import inlined
from minidl.fast.runtime.cpu import LANES, THREADS, tile_for
from minidl.fast.runtime.simd import (
    add_to,
    broadcast,
    fma,
    full,
    keep_rolled,
    load,
    spaced,
    store,
    take,
)
from minidl.fast.runtime.threads import Floats, Integers, Kernel, Offsets, share, tasks_for
from minidl.layer import Array

GRAIN = 1 << 17  # multiplications that are worth a task
BAND = 120  # rows that reuse a strip of the right side while it is in cache
CACHED = 1 << 16  # weights that are likely to be in cache from the last call
STREAMED = 1 << 23  # weights that cannot be in any cache
SMALL = 1 << 23  # multiplications that take about a tenth of a millisecond


@inlined
def tile_product(
    a: Floats, rows: Any, depth: Offsets, start: int, stop: int, b: Floats, width: int,
    column: int, height: int, vectors: int,
) -> Any:  # fmt: skip
    """Σₖ a[row + depth[k]] · b[k, column:] for each of `rows`, summed in registers."""
    total = full(height, vectors, 0.0)
    # Whole vectors may run on into b's next row, in lanes that are never stored, but not past b.
    whole = min(max((len(b) - column - vectors * LANES) // width + 1, start), stop)
    for k in range(start, whole):
        keep_rolled()
        strip = load(b, k * width, column, vectors * LANES, vectors)
        total = fma(broadcast(a, rows, depth[np.uintp(k)]), strip, total)
    for k in range(whole, stop):
        keep_rolled()
        strip = load(b, k * width, column, min(width, len(b) - k * width) - column, vectors)
        total = fma(broadcast(a, rows, depth[np.uintp(k)]), strip, total)
    return total


@cache
def _convolution_kernel(height: int, vectors: int, pooled: bool, clips: bool) -> Kernel:
    span, windows = vectors * LANES, height // 4

    @Kernel
    def convolution(
        task: int, down: int, across: int, x: Floats, starts: Offsets, taps: Offsets, w: Floats,
        scale: Floats, shift: Floats, kind: int, low: float, high: float, y: Floats,
        winners: Integers, other: Floats,
    ) -> None:  # fmt: skip
        count, width = len(starts), len(scale)
        top, bottom = share(task // across, down, -(-count // height))
        left, right = share(task % across, across, -(-width // span))
        for band in range(top * height, bottom * height, BAND):
            for column in range(left * span, right * span, span):
                n, end = width - column, min(band + BAND, bottom * height)
                for i in range(band, end, height):
                    if len(w) > CACHED and band == top * height:
                        first, last = share((i - band) // height, (end - band) // height, len(taps))
                        fetch_strip(w, width, column + span, span, first, last)
                    if not pooled and width > span:
                        fetch_strip(y, width, column, span, i, i + height)
                    if len(other):
                        fetch_strip(other, width, column, span, i, i + height)
                    rows = take(starts, spaced(i, count, 1, height), 0)
                    total = tile_product(
                        x, rows, taps, 0, len(taps), w, width, column, height, vectors
                    )
                    z = fma(
                        total,
                        load(scale, 0, column, n, vectors),
                        load(shift, 0, column, n, vectors),
                    )
                    if pooled:
                        best, winner = pool(z, starts[1], starts[2], starts[3], low, high)
                        into = spaced(i // 4, count // 4, width, windows)
                        store(y, into, column, n, best)
                        if len(winners):
                            store(winners, into, column, n, winner)
                    else:
                        out = spaced(i, count, width, height)
                        if len(other):
                            z = z + load(other, out, column, n, vectors)
                        store(y, out, column, n, clip(z, low, high) if clips else z)
            if not clips:
                stop = min(band + BAND, bottom * height, count)
                together = stop - band if across == 1 else 1  # whole rows lie end to end
                for row in range(band, stop, together):
                    end = (row + together - 1) * width + min(right * span, width)
                    smooth_in_place(y, row * width + left * span, end, kind)

    return convolution


def convolve(
    x: Array, starts: Array, taps: Array, w: Array, scale: Array, shift: Array,
    activation: Activation, y: Array, winners: Array | None = None, other: Array = NOTHING,
) -> None:  # fmt: skip
    """y = activation(patches @ w · scale + shift + other).

    With `winners`, rows come in fours, a pooling window each, and y gets the largest. `winners`,
    unless it is empty, gets the offset of the winning patch from the window's first, or −1 where
    the clip leaves no gradient.
    """
    pooled, clips = winners is not None, activation.kind == CLIP
    if w.size >= STREAMED and len(starts) <= 32 and len(scale) >= 512 and not pooled:
        # Memory gives up w twice as fast row by row as in strips. The kernel of the weights'
        # gradient reads its right side that way, and its left side is x with the tables swapped.
        total = zeros(y.shape)
        add_weight_gradient(x, taps, starts, w, total, rows_at_once=16)
        affine(total, scale, shift, activation, other, out=y)
        return
    if not clips and len(scale) == 1 and len(starts) <= 32:  # a classifier's sigmoid
        convolve(x, starts, taps, w, scale, shift, IDENTITY, y, other=other)
        affine(y, constant(1.0, 1), constant(0.0, 1), activation, out=y)  # needs no new kernel
        return
    kernel, down, across = _cut(len(starts), len(taps), len(scale), pooled, clips)
    kernel(
        down * across, down, across, x, starts, taps, w, scale, shift, *activation, y,
        NO_WINNERS if winners is None else winners, other,
    )  # fmt: skip


def _columns(count: int, depth: int, width: int) -> int:
    """The width to choose a tile for. Small products share one tile, which saves compiling."""
    return 2 * LANES if count <= 32 and count * depth * max(width, LANES) < SMALL else width


@lru_cache(maxsize=1024)
def _cut(count: int, depth: int, width: int, pooled: bool, clips: bool) -> tuple[Kernel, int, int]:
    """The kernel for a (count, depth) @ (depth, width), and its tasks down and across."""
    columns = _columns(count, depth, width)
    height, vectors = tile_for(columns, 4 if pooled else 1, 12) if count > 2 else (1, 4)
    tiles, strips = -(-count // height), -(-width // (vectors * LANES))
    tasks = tasks_for(max(count, 4) * depth * width, tiles * strips, GRAIN)
    # With few rows, cutting by columns lets each thread read only its own part of the weights.
    across = min(strips, tasks) if count < max(BAND * THREADS, 2 * width) else 1
    down = min(tiles, tasks // across, -(-count // BAND) if across >= THREADS else tasks)
    return _convolution_kernel(height, vectors, pooled, clips), down, across


@cache
def _weight_gradient_kernel(height: int, vectors: int) -> Kernel:
    span = vectors * LANES

    @Kernel
    def weight_gradient(
        task: int, parts: int, down: int, run: int, x: Floats, starts: Offsets, taps: Offsets,
        dy: Floats, dw: Floats,
    ) -> None:  # fmt: skip
        count, width, part = len(taps), len(dy) // len(starts), task // down
        first, last = share(part, parts, len(starts))
        top, bottom = share(task % down, down, -(-count // height))
        own = part * count * width
        if parts > 1:
            clear(dw, own + top * height * width, own + min(bottom * height, count) * width)
        for start in range(first, last, run):
            stop = min(start + run, last)
            for i in range(top * height, bottom * height, height):
                rows = take(taps, spaced(i, count, 1, height), 0)
                out = spaced(i, count, width, height)
                for column in range(0, width, span):
                    total = tile_product(
                        x, rows, starts, start, stop, dy, width, column, height, vectors
                    )
                    add_to(dw, out, own + column, width - column, total, count - i)

    return weight_gradient


def add_weight_gradient(
    x: Array, starts: Array, taps: Array, dy: Array, grad: Array, rows_at_once: int = 128
) -> None:
    """grad += patchesᵀ @ dy."""
    height, vectors = tile_for(_columns(len(starts), len(taps), dy.shape[-1]))
    tiles = -(-len(taps) // height)
    tasks = tasks_for(len(starts) * grad.size, len(starts) * tiles, GRAIN)
    # Many pixels are cut into parts with sums of their own; a large kernel is cut by rows.
    parts = max(1, min(tasks, 2 * THREADS, len(starts) // 256, (1 << 18) // grad.size))
    down = min(tiles, -(-tasks // parts))
    dw = grad if parts == 1 else buffers.empty((parts, *grad.shape))
    _weight_gradient_kernel(height, vectors)(
        parts * down, parts, down, rows_at_once, x, starts, taps, dy, dw
    )
    if parts > 1:
        accumulate(grad, dw)


@cache
def _input_gradient_kernel(height: int, vectors: int) -> Kernel:
    span = vectors * LANES

    @Kernel
    def input_gradient(
        task: int, tasks: int, images: int, dy: Floats, filters: Offsets, wt: Floats,
        starts: Offsets, taps: Offsets, run: int, dx: Floats,
    ) -> None:  # fmt: skip
        first, last = share(task, tasks, images)
        pixels, size, depth = len(starts) // images, len(dx) // images, len(filters)
        clear(dx, first * size, last * size)
        end = last * pixels
        for band in range(first * pixels, end, BAND):
            for line in range(0, len(taps), run):
                for at in range(0, run, span):
                    for i in range(band, min(band + BAND, end), height):
                        rows = spaced(i, end, depth, height)
                        out = take(starts, spaced(i, end, 1, height), 0)
                        total = tile_product(
                            dy, rows, filters, 0, depth, wt, len(taps), line + at, height, vectors
                        )
                        add_to(dx, out, taps[line] + at, run - at, total, end - i)

    return input_gradient


def input_gradient(dy: Array, wt: Array, starts: Array, taps: Array, run: int, dx: Array) -> None:
    """Add each row of dy @ wt to its patch of dx. Taps come in contiguous lines of `run`."""
    tasks = tasks_for(len(starts) * wt.size, len(dx), GRAIN)
    filters = table((len(wt), 1))
    _input_gradient_kernel(*tile_for(run))(
        tasks, tasks, len(dx), dy, filters, wt, starts, taps, run, dx
    )
