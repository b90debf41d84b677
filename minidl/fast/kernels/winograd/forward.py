"""Winograd's convolution, with the scale, shift, activation and pooling that follow it.

A band of tiles goes through all three stages while it is in cache: v = Bᵀ d B, then m = v @ u at
each point, then Aᵀ m A. The kernel's transform u is four times its size, so it is never stored
whole: each task makes the piece that it is about to use.

In a task's scratch memory, v is (groups, vectors of channels, points, tiles, lanes), a piece of u
is (points, channels, filters), and m is (groups, points, tiles, filters).

Every vector is whole. Where the channels do not fill the last, it overlaps the one before.
"""

from functools import cache, lru_cache

import numpy as np

from minidl.fast.kernels.activations import CLIP, Activation, clip, smooth
from minidl.fast.kernels.channelwise import NOTHING
from minidl.fast.kernels.matmul import GRAIN
from minidl.fast.kernels.prefetching import fetch_share
from minidl.fast.kernels.winners import NO_WINNERS, pool
from minidl.fast.kernels.winograd.blanks import MARKS, blank_marker
from minidl.fast.kernels.winograd.tiling import PAD, Tiling
from minidl.fast.kernels.winograd.transforms import U_POINTS, Scheme
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES, REGISTERS, THREADS, vectors_for
from minidl.fast.runtime.simd import (
    broadcast,
    fma,
    full,
    keep_rolled,
    load,
    load_or_zeros,
    prefetch,
    spaced,
    store,
    store_or_skip,
    take,
    where,
)
from minidl.fast.runtime.threads import Floats, Integers, Kernel, Offsets, share
from minidl.layer import Array

HEIGHT = 8 if REGISTERS == 32 else 6  # tiles in a group, whose sums are in registers together
DEPTH = 64  # channels in a piece of u
BAND = 128 * 36  # tiles times points that share a piece of u, where each band must make it again
KEPT = 150_000  # values of u that stay in cache from one band to the next


@cache
def _kernel(scheme: Scheme, height: int, vectors: int, ending: str) -> Kernel:
    """`ending` is "pool", "clip" or "smooth". Tiles larger than 4×4 are dx's, and have none."""
    span, points, u_of = vectors * LANES, scheme.points, scheme.u_of
    u_gap, v_gap, m_gap = DEPTH * span + PAD, height * LANES + PAD, height * span + PAD
    pixels, made = scheme.side**2, scheme.outputs
    from_inputs, from_kernel, to_outputs = scheme.from_inputs, scheme.from_kernel, scheme.to_outputs
    pooled, clips, finishes = ending == "pool", ending == "clip", made == 16
    mark_blanks = blank_marker(scheme) if finishes else None

    @Kernel
    def winograd(
        task: int, down: int, across: int, band: int, kept: int, ahead: int, count: int, x: Floats,
        inputs: Offsets, w: Floats, cells: Offsets, scale: Floats, shift: Floats, kind: int,
        low: float, high: float, y: Floats, outputs: Offsets, beside: int, below: int,
        winners: Integers, other: Floats, us: Floats, vs: Floats, ms: Floats, marks: Floats,
    ) -> None:  # fmt: skip
        tiles, filters, tasks = len(inputs) // pixels, len(scale), down * across
        channels, images = len(w) // 9 // filters, count // tiles
        x_size, y_size = len(x) // images, len(y) // images
        top, bottom = share(task // across, down, -(-count // height))
        left, right = share(task % across, across, -(-filters // span))
        own_u, own_v = task * (len(us) // tasks), task * (len(vs) // tasks)
        own_m, own_marks = task * (len(ms) // tasks), task * (len(marks) // tasks)
        turns = (right - left) * points / height  # of the loop over points, for each tile
        x_step, y_step = len(x) / count / turns, len(y) / count / turns
        v_group = -(-channels // LANES) * points * v_gap
        u_points, v_points = spaced(0, U_POINTS, u_gap, U_POINTS), spaced(0, points, v_gap, points)
        m_points, m_rows = spaced(0, points, m_gap, points), spaced(0, height, span, height)
        each_pixel, each_output = spaced(0, pixels, 1, pixels), spaced(0, made, 1, made)

        for first in range(top, bottom, band):
            groups, piece = min(band, bottom - first), own_u
            turn = int((first * height + ahead) * turns)
            for t in range(groups * height):  # v = Bᵀ d B
                image, tile = divmod(min(first * height + t, count - 1), tiles)
                v = own_v + t // height * v_group + t % height * LANES
                for c in range(0, channels, LANES):
                    keep_rolled()
                    at = image * x_size + min(c, channels - LANES)
                    d = load_or_zeros(x, take(inputs, each_pixel, tile * pixels), at, LANES, 1)
                    store(vs, v_points, v + c // LANES * points * v_gap, LANES, from_inputs(d))
                if mark_blanks is not None and len(marks):
                    mark = own_marks + t * MARKS
                    mark_blanks(x, image * x_size, inputs, tile, channels, marks, mark)

            for column in range(left * span, right * span, span):
                for start in range(0, channels, DEPTH):
                    stop = min(start + DEPTH, channels)
                    for i in range((stop - start) * vectors if first == top or not kept else 0):
                        keep_rolled()  # u = G g Gᵀ
                        f = min(column + i % vectors * LANES, filters - LANES)
                        at = (start + i // vectors) * filters + f
                        g = load(w, take(cells, spaced(0, 9, 1, 9), 0), at, LANES, 1)
                        store(us, u_points, piece + i * LANES, LANES, from_kernel(g))

                    later = stop * filters + column if stop < channels else column + span
                    for point in range(points):  # m = v @ u
                        if kept:  # ask for the x and y that lie `ahead` tiles further on
                            fetch_share(x, turn, x_step)
                            fetch_share(y, turn, y_step)
                            turn += start + DEPTH >= channels
                        elif point < 36:  # or for the next piece's weights, a quarter of a cell
                            at = cells[point // 4] + later + point % 4 * (DEPTH // 4) * filters
                            for i in range(DEPTH // 4):
                                keep_rolled()
                                prefetch(w, at + i * filters)
                                prefetch(w, at + i * filters + span - 1)
                        for group in range(groups):
                            u = piece + u_of[point] * u_gap
                            m = own_m + (group * points + point) * m_gap
                            v = own_v + group * v_group + (start // LANES * points + point) * v_gap
                            total = full(height, vectors, 0.0)
                            if start:
                                total = load(ms, m_rows, m, span, vectors)
                            for c in range(start, stop, LANES):
                                for k in range(max(c + LANES - stop, 0), LANES):
                                    keep_rolled()
                                    prefetch(vs, v + v_gap + k * height)
                                    values = broadcast(vs, spaced(0, height, LANES, height), v + k)
                                    total = fma(values, load(us, 0, u, span, vectors), total)
                                    u += span
                                v += points * v_gap
                            store(ms, m_rows, m, span, total)
                    piece += kept * U_POINTS * u_gap

                for t in range(min(groups * height, count - first * height)):  # y = Aᵀ m A
                    image, tile = divmod(first * height + t, tiles)
                    m = own_m + t // height * points * m_gap + t % height * span
                    mark = own_marks + t * MARKS
                    for part in range(0, min(span, filters - column), LANES):
                        keep_rolled()
                        f = min(column + part, filters - LANES)
                        at = image * y_size + f
                        z = to_outputs(load(ms, m_points, m + part, LANES, 1))
                        if finishes:
                            if len(marks) and marks[mark + 16]:
                                z = where(broadcast(marks, each_output, mark) > 0.0, 0.0, z)
                            z = fma(z, load(scale, 0, f, LANES, 1), load(shift, 0, f, LANES, 1))
                        if pooled:
                            best, winner = pool(z, beside, below, below + beside, low, high)
                            windows = take(outputs, spaced(0, 4, 1, 4), 4 * tile)
                            store_or_skip(y, windows, at, LANES, best)
                            if len(winners):
                                store_or_skip(winners, windows, at, LANES, winner)
                        else:
                            places = take(outputs, each_output, made * tile)
                            if finishes:
                                if len(other):
                                    z = z + load_or_zeros(other, places, at, LANES, 1)
                                z = clip(z, low, high) if clips else smooth(z, kind)
                            store_or_skip(y, places, at, LANES, z)

    return winograd


@lru_cache(maxsize=1024)
def _cut(count: int, points: int, channels: int, filters: int) -> tuple[int, ...]:
    """Tiles in a group, vectors in a strip, tasks down and across, groups in a band, and pieces
    of u to keep."""
    height, vectors = HEIGHT if count > 4 else 4, vectors_for(filters, 2)
    groups, strips = -(-count // height), -(-filters // (vectors * LANES))
    work = count * points * channels * filters
    # Each task transforms the kernel for itself, so a thread gets a second only for many tiles.
    tasks = max(1, min(work // GRAIN, THREADS * (2 if count * points >= 4 * BAND * THREADS else 1)))
    across = min(strips, tasks) if count < filters else 1
    down = min(groups, tasks // across)
    own = -(-strips // across)
    if U_POINTS * channels * own * vectors * LANES <= KEPT:
        return height, vectors, down, across, 1, own * -(-channels // DEPTH)
    groups = -(-groups // down)
    return height, vectors, down, across, -(-groups // -(-groups * height * points // BAND)), 0


@lru_cache(maxsize=1024)
def _cells(size: int, flipped: bool) -> Array:
    return np.arange(9, dtype=np.int64)[:: -1 if flipped else 1] * size


def convolve(
    x: Array, tiling: Tiling, w: Array, scale: Array, shift: Array, activation: Activation,
    y: Array, winners: Array = NO_WINNERS, other: Array = NOTHING, flipped: bool = False,
) -> None:  # fmt: skip
    """As `matmul.convolve`, for x without padding. `flipped` turns w half a turn, for dx."""
    count, channels, filters = len(x) * len(tiling.inputs), x.shape[3], y.shape[3]
    points = tiling.scheme.points
    height, vectors, down, across, band, pieces = _cut(count, points, channels, filters)
    tasks, span = down * across, vectors * LANES
    us = buffers.empty((tasks, max(pieces, 1), U_POINTS, DEPTH * span + PAD))
    vs = buffers.empty((tasks, band, -(-channels // LANES), points, height * LANES + PAD))
    ms = buffers.empty((tasks, band, points, height * span + PAD))
    marks = buffers.empty((tasks, 0 if flipped else band * height + 2, MARKS))
    ending = "pool" if tiling.pooled else "clip" if activation.kind == CLIP else "smooth"
    ahead = height + 3 * tiling.across // 2
    _kernel(tiling.scheme, height, vectors, ending)(
        tasks, down, across, band, int(pieces > 0), ahead, count, x, tiling.inputs, w,
        _cells(channels * filters, flipped), scale, shift, *activation, y, tiling.outputs,
        *tiling.pool_steps, winners, other, us, vs, ms, marks,
    )  # fmt: skip
