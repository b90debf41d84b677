"""The kernel's gradient by Winograd's tiles: Gᵀ [Σ (Bᵀ d B) ⊙ (A dy Aᵀ)] G, summed over tiles.

The inputs are transformed again, since keeping Bᵀ d B would more than double a layer's memory. A
job is one square of channels by filters, for a part of the tiles. As in the forward pass, a last
vector that the channels do not fill overlaps the one before.
"""

import math
from functools import cache

from minidl.fast.kernels.matmul import GRAIN
from minidl.fast.kernels.moving import clear
from minidl.fast.kernels.prefetching import fetch_share
from minidl.fast.kernels.summing import accumulate
from minidl.fast.kernels.winograd.tiling import PAD, Tiling
from minidl.fast.kernels.winograd.transforms import U_POINTS, Scheme
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES, THREADS, vectors_for
from minidl.fast.runtime.simd import (
    broadcast,
    fma,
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
BAND = 16  # tiles that are transformed together
V_GAP = BAND * LANES + PAD


@cache
def _kernel(scheme: Scheme, vectors: int) -> Kernel:
    span, points, pixels, u_of = vectors * LANES, scheme.points, scheme.side**2, scheme.u_of
    from_inputs, from_outputs, to_kernel = scheme.from_inputs, scheme.from_outputs, scheme.to_kernel
    d_gap, u_gap = BAND * span + PAD, LANES * span + PAD

    @Kernel
    def winograd_weight_gradient(
        task: int, tasks: int, parts: int, ahead: int, count: int, channels: int, filters: int,
        x: Floats, inputs: Offsets, dy: Floats, outputs: Offsets, dw: Floats, vs: Floats,
        ds: Floats, us: Floats,
    ) -> None:  # fmt: skip
        tiles, down, across = len(inputs) // pixels, -(-channels // SIDE), -(-filters // SIDE)
        x_size, y_size = len(x) // (count // tiles), len(dy) // (count // tiles)
        own_v, own_d = task * (len(vs) // tasks), task * (len(ds) // tasks)
        own_u, u_rows = task * (len(us) // tasks), spaced(0, HEIGHT, span, HEIGHT)
        v_points, d_points = spaced(0, points, V_GAP, points), spaced(0, points, d_gap, points)
        each_pixel, each_output = spaced(0, pixels, 1, pixels), spaced(0, 16, 1, 16)
        first_job, last_job = share(task, tasks, parts * down * across)

        for job in range(first_job, last_job):
            part, square = divmod(job, down * across)
            top, left = square // across * SIDE, square % across * SIDE
            deep, right = -(-min(SIDE, channels - top) // LANES), min(left + SIDE, filters)
            first, last = share(part, parts, count)
            strips = -(-(right - left) // span)
            turns = strips * points * (deep * LANES // HEIGHT) / BAND
            x_step, y_step = len(x) / count / turns, len(dy) / count / turns
            clear(us, own_u, own_u + strips * deep * U_POINTS * u_gap)
            for start in range(first, last, BAND):
                band, turn = min(BAND, last - start), int((start + ahead) * turns)
                for t in range(band):  # v = Bᵀ d B
                    image, tile = divmod(start + t, tiles)
                    for i in range(deep):
                        keep_rolled()
                        at = image * x_size + min(top + i * LANES, channels - LANES)
                        d = load_or_zeros(x, take(inputs, each_pixel, tile * pixels), at, LANES, 1)
                        v = own_v + i * points * V_GAP + t * LANES
                        store(vs, v_points, v, LANES, from_inputs(d))

                for column in range(left, right, span):
                    for t in range(band):  # dm = A dy Aᵀ
                        image, tile = divmod(start + t, tiles)
                        for f in range(0, span, LANES):
                            keep_rolled()
                            at = image * y_size + min(column + f, filters - LANES)
                            cells = take(outputs, each_output, 16 * tile)
                            dm = from_outputs(load_or_zeros(dy, cells, at, LANES, 1))
                            store(ds, d_points, own_d + t * span + f, LANES, dm)

                    strip = own_u + (column - left) // span * deep * U_POINTS * u_gap
                    for point in range(points):  # du += vᵀ @ dm
                        for c in range(0, deep * LANES, HEIGHT):
                            if down * across <= 2:  # x is old, and has left the cache
                                fetch_share(x, turn, x_step)
                                fetch_share(dy, turn, y_step)
                                turn += 1
                            i, lane = c // LANES, c % LANES
                            v = own_v + (i * points + point) * V_GAP + lane
                            u = strip + (i * U_POINTS + u_of[point]) * u_gap + lane * span
                            total = load(us, u_rows, u, span, vectors)
                            for t in range(band):
                                keep_rolled()
                                values = broadcast(vs, spaced(0, HEIGHT, 1, HEIGHT), v + t * LANES)
                                row = load(ds, own_d + point * d_gap, t * span, span, vectors)
                                total = fma(values, row, total)
                            store(us, u_rows, u, span, total)

            for c in range(deep * LANES):  # dw = Gᵀ du G
                channel = min(top + c - c % LANES, channels - LANES) + c % LANES
                for f in range(0, right - left, LANES):
                    keep_rolled()
                    u = own_u + (f // span * deep + c // LANES) * U_POINTS * u_gap
                    u += c % LANES * span + f % span
                    g = to_kernel(load(us, spaced(0, U_POINTS, u_gap, U_POINTS), u, LANES, 1))
                    at = (9 * part * channels + channel) * filters + min(left + f, filters - LANES)
                    store(dw, spaced(0, 9, channels * filters, 9), at, LANES, g)

    return winograd_weight_gradient


def add_weight_gradient(x: Array, tiling: Tiling, dy: Array, grad: Array) -> None:
    """As `matmul.add_weight_gradient`, for x without padding."""
    count, channels, filters = len(x) * len(tiling.inputs), x.shape[3], dy.shape[3]
    points = tiling.scheme.points
    squares, vectors = -(-channels // SIDE) * -(-filters // SIDE), vectors_for(filters, 2)
    tasks = max(1, min(4 * count * grad.size // GRAIN, THREADS))
    parts = min(count, 1 if squares >= 4 * tasks else tasks // math.gcd(tasks, squares))
    span, deep = vectors * LANES, -(-min(channels, SIDE) // LANES)
    dw = buffers.empty((parts, *grad.shape))
    vs = buffers.empty((tasks, deep, points, V_GAP))
    ds = buffers.empty((tasks, points, BAND * span + PAD))
    us = buffers.empty((tasks, -(-min(filters, SIDE) // span), deep, U_POINTS, LANES * span + PAD))
    _kernel(tiling.scheme, vectors)(
        tasks, tasks, parts, BAND + tiling.across // 2, count, channels, filters, x, tiling.inputs,
        dy, tiling.outputs, dw, vs, ds, us,
    )  # fmt: skip
    accumulate(grad, dw)
