"""The kernel's gradient by Winograd's tiles: Gᵀ [Σ (Bᵀ d B) ⊙ (A dy Aᵀ)] G, summed over tiles.

The inputs are transformed again, since keeping Bᵀ d B would more than double a layer's memory. A
job is one square of channels by filters, for a part of the tiles. As in the forward pass, a last
vector that the channels do not fill overlaps the one before.
"""

import math
from functools import cache, lru_cache

import numpy as np

from minidl.fast.kernels.matmul import GRAIN
from minidl.fast.kernels.moving import add_rows
from minidl.fast.kernels.winograd.tiling import Tiling
from minidl.fast.kernels.winograd.transforms import POINTS, from_inputs, from_outputs, to_kernel
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES, THREADS, vectors_for
from minidl.fast.runtime.simd import (
    broadcast,
    fma,
    full,
    keep_rolled,
    load,
    load_or_zeros,
    spaced,
    store,
    take,
)
from minidl.fast.runtime.threads import Floats, Kernel, Offsets, share
from minidl.layer import Array

HEIGHT = max(LANES // 2, 4)  # channels whose sums are in registers together; it divides a vector
SIDE = 64  # of a job's square
BAND = 32  # tiles that are transformed together
V_GAP = BAND * LANES + 16


@cache
def _kernel(vectors: int) -> Kernel:
    span = vectors * LANES
    d_gap, u_gap = BAND * span + 16, LANES * span + 16

    @Kernel
    def winograd_weight_gradient(
        task: int, tasks: int, parts: int, count: int, channels: int, filters: int, x: Floats,
        inputs: Offsets, dy: Floats, outputs: Offsets, dw: Floats, vs: Floats, ds: Floats,
        us: Floats,
    ) -> None:  # fmt: skip
        tiles, down, across = len(inputs) // POINTS, -(-channels // SIDE), -(-filters // SIDE)
        x_size, y_size = len(x) // (count // tiles), len(dy) // (count // tiles)
        v0, d0, u0 = task * (len(vs) // tasks), task * (len(ds) // tasks), task * (len(us) // tasks)
        first_job, last_job = share(task, tasks, parts * down * across)
        for job in range(first_job, last_job):
            part, top, left = (
                job // (down * across),
                job // across % down * SIDE,
                job % across * SIDE,
            )
            deep, right = -(-min(SIDE, channels - top) // LANES), min(left + SIDE, filters)
            first, last = share(part, parts, count)
            for start in range(first, last, BAND):
                band = min(BAND, last - start)
                for t in range(band):
                    image, tile = divmod(start + t, tiles)
                    for i in range(deep):
                        keep_rolled()
                        pixels = take(inputs, spaced(0, POINTS, 1, POINTS), tile * POINTS)
                        at = image * x_size + min(top + i * LANES, channels - LANES)
                        v = from_inputs(load_or_zeros(x, pixels, at, LANES, 1))
                        to = v0 + i * POINTS * V_GAP + t * LANES
                        store(vs, spaced(0, POINTS, V_GAP, POINTS), to, LANES, v)
                for column in range(left, right, span):
                    for t in range(band):
                        image, tile = divmod(start + t, tiles)
                        for i in range(vectors):
                            keep_rolled()
                            cells = take(outputs, spaced(0, 16, 1, 16), tile * 16)
                            at = image * y_size + min(column + i * LANES, filters - LANES)
                            d = from_outputs(load_or_zeros(dy, cells, at, LANES, 1))
                            to = d0 + t * span + i * LANES
                            store(ds, spaced(0, POINTS, d_gap, POINTS), to, LANES, d)
                    strip = u0 + (column - left) // span * deep * POINTS * u_gap
                    for point in range(POINTS):
                        for c in range(0, deep * LANES, HEIGHT):
                            place, rows = (
                                c // LANES * POINTS + point,
                                spaced(0, HEIGHT, span, HEIGHT),
                            )
                            at, to = (
                                v0 + place * V_GAP + c % LANES,
                                strip + place * u_gap + c % LANES * span,
                            )
                            total = full(HEIGHT, vectors, 0.0)
                            if start > first:
                                total = load(us, rows, to, span, vectors)
                            for t in range(band):
                                keep_rolled()
                                values = broadcast(vs, spaced(0, HEIGHT, 1, HEIGHT), at + t * LANES)
                                total = fma(
                                    values,
                                    load(ds, d0 + point * d_gap, t * span, span, vectors),
                                    total,
                                )
                            store(us, rows, to, span, total)
            for c in range(deep * LANES):
                channel = min(top + c - c % LANES, channels - LANES) + c % LANES
                for f in range(0, right - left, LANES):
                    keep_rolled()
                    at = (
                        u0
                        + (f // span * deep + c // LANES) * POINTS * u_gap
                        + c % LANES * span
                        + f % span
                    )
                    g = to_kernel(load(us, spaced(0, POINTS, u_gap, POINTS), at, LANES, 1))
                    to = (9 * part * channels + channel) * filters + min(left + f, filters - LANES)
                    store(dw, spaced(0, 9, channels * filters, 9), to, LANES, g)

    return winograd_weight_gradient


@lru_cache(maxsize=256)
def _cells(parts: int) -> Array:
    return np.tile(np.arange(9, dtype=np.int64), parts)


def add_weight_gradient(x: Array, tiling: Tiling, dy: Array, grad: Array) -> None:
    """As `matmul.add_weight_gradient`, for x without padding."""
    count, channels, filters = len(x) * len(tiling.inputs), tiling.channels, tiling.filters
    squares, vectors = -(-channels // SIDE) * -(-filters // SIDE), vectors_for(filters, 2)
    tasks = max(1, min(4 * count * grad.size // GRAIN, THREADS))
    parts = min(count, 1 if squares >= 4 * tasks else tasks // math.gcd(tasks, squares))
    span, deep = vectors * LANES, -(-min(channels, SIDE) // LANES)
    dw = buffers.empty((parts, *grad.shape))
    vs = buffers.empty((tasks, deep, POINTS, V_GAP))
    ds = buffers.empty((tasks, POINTS, BAND * span + 16))
    us = buffers.empty((tasks, -(-min(filters, SIDE) // span), deep, POINTS, LANES * span + 16))
    _kernel(vectors)(
        tasks, tasks, parts, count, channels, filters, x, tiling.inputs, dy, tiling.outputs, dw,
        vs, ds, us,
    )  # fmt: skip
    add_rows(dw, _cells(parts), grad)
