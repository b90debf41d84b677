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
from minidl.fast.kernels.matmul import GRAIN, NO_WINNERS, pool
from minidl.fast.kernels.winograd.blanks import MARKS, mark_blanks
from minidl.fast.kernels.winograd.tiling import PAD, Tiling
from minidl.fast.kernels.winograd.transforms import (
    POINTS,
    from_inputs,
    from_kernel,
    to_outputs,
)
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import formula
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
BAND = 64  # tiles that share a piece of u, where it has to be made again for each band
KEPT = 150_000  # values of u that stay in cache from one band to the next
V_GAP = HEIGHT * LANES + PAD


@formula
def _fetch(array: Floats, done: int, turns: int, ahead: int) -> None:
    """Ask for one of `turns` equal shares of an array, moved on by `ahead`."""
    step = len(array) / turns
    for at in range(int(done * step), int((done + 1) * step), 16):
        keep_rolled()
        prefetch(array, at + ahead)


@cache
def _kernel(vectors: int, clips: bool) -> Kernel:
    span = vectors * LANES
    u_gap, m_gap = DEPTH * span + PAD, HEIGHT * span + PAD

    @Kernel
    def winograd(
        task: int, down: int, across: int, band: int, kept: int, count: int, x: Floats,
        inputs: Offsets, w: Floats, cells: Offsets, scale: Floats, shift: Floats, kind: int,
        low: float, high: float, y: Floats, outputs: Offsets, line: int, winners: Integers,
        other: Floats, us: Floats, vs: Floats, ms: Floats, marks: Floats,
    ) -> None:  # fmt: skip
        tiles, filters, tasks = len(inputs) // POINTS, len(scale), down * across
        channels, images = len(w) // 9 // filters, count // tiles
        x_size, y_size = len(x) // images, len(y) // images
        top, bottom = share(task // across, down, -(-count // HEIGHT))
        left, right = share(task % across, across, -(-filters // span))
        own_u, own_v = task * (len(us) // tasks), task * (len(vs) // tasks)
        own_m, own_marks = task * (len(ms) // tasks), task * (len(marks) // tasks)
        turns = -(-count // HEIGHT) * (right - left) * POINTS
        v_group = -(-channels // LANES) * POINTS * V_GAP
        u_points, v_points = spaced(0, POINTS, u_gap, POINTS), spaced(0, POINTS, V_GAP, POINTS)
        m_points, m_rows = spaced(0, POINTS, m_gap, POINTS), spaced(0, HEIGHT, span, HEIGHT)
        each_pixel, each_output = spaced(0, POINTS, 1, POINTS), spaced(0, 16, 1, 16)

        for first in range(top, bottom, band):
            groups, piece = min(band, bottom - first), own_u
            for t in range(groups * HEIGHT):  # v = Bᵀ d B
                image, tile = divmod(min(first * HEIGHT + t, count - 1), tiles)
                v = own_v + t // HEIGHT * v_group + t % HEIGHT * LANES
                for c in range(0, channels, LANES):
                    keep_rolled()
                    at = image * x_size + min(c, channels - LANES)
                    d = load_or_zeros(x, take(inputs, each_pixel, tile * POINTS), at, LANES, 1)
                    store(vs, v_points, v + c // LANES * POINTS * V_GAP, LANES, from_inputs(d))
                if len(marks):
                    mark = own_marks + t * MARKS
                    mark_blanks(x, image * x_size, inputs[tile * POINTS :], channels, marks[mark:])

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
                    for point in range(POINTS):  # m = v @ u
                        at = cells[point // 4] + later + point % 4 * (DEPTH // 4) * filters
                        for i in range(0 if kept else DEPTH // 4):
                            keep_rolled()  # ask for a share of the next piece's weights
                            prefetch(w, at + i * filters)
                            prefetch(w, at + i * filters + span - 1)
                        if kept:  # and a share of the x and y that lie a row of tiles further on
                            done = (first * (right - left) + column // span - left) * POINTS + point
                            _fetch(x, done, turns, 6 * line + 16 * HEIGHT * channels)
                            _fetch(y, done, turns, 4 * line // channels * filters)
                        for group in range(groups):
                            u, m = piece + point * u_gap, own_m + (group * POINTS + point) * m_gap
                            v = own_v + group * v_group + (start // LANES * POINTS + point) * V_GAP
                            total = full(HEIGHT, vectors, 0.0)
                            if start:
                                total = load(ms, m_rows, m, span, vectors)
                            for c in range(start, stop, LANES):
                                for k in range(max(c + LANES - stop, 0), LANES):
                                    keep_rolled()
                                    prefetch(vs, v + V_GAP + k * HEIGHT)
                                    values = broadcast(vs, spaced(0, HEIGHT, LANES, HEIGHT), v + k)
                                    total = fma(values, load(us, 0, u, span, vectors), total)
                                    u += span
                                v += POINTS * V_GAP
                            store(ms, m_rows, m, span, total)
                    piece += kept * POINTS * u_gap

                for t in range(min(groups * HEIGHT, count - first * HEIGHT)):  # y = Aᵀ m A
                    image, tile = divmod(first * HEIGHT + t, tiles)
                    m = own_m + t // HEIGHT * POINTS * m_gap + t % HEIGHT * span
                    mark = own_marks + t * MARKS
                    for part in range(0, min(span, filters - column), LANES):
                        keep_rolled()
                        f = min(column + part, filters - LANES)
                        z = to_outputs(load(ms, m_points, m + part, LANES, 1))
                        if len(marks) and marks[mark + 16]:
                            z = where(broadcast(marks, each_output, mark) > 0.0, 0.0, z)
                        z = fma(z, load(scale, 0, f, LANES, 1), load(shift, 0, f, LANES, 1))
                        at = image * y_size + f
                        if len(outputs) == 4 * tiles:
                            best, winner = pool(z, channels, line, line + channels, low, high)
                            windows = take(outputs, spaced(0, 4, 1, 4), 4 * tile)
                            store_or_skip(y, windows, at, LANES, best)
                            if len(winners):
                                store_or_skip(winners, windows, at, LANES, winner)
                        else:
                            pixels = take(outputs, each_output, 16 * tile)
                            if len(other):
                                z = z + load_or_zeros(other, pixels, at, LANES, 1)
                            z = clip(z, low, high) if clips else smooth(z, kind)
                            store_or_skip(y, pixels, at, LANES, z)

    return winograd


@lru_cache(maxsize=1024)
def _cut(count: int, channels: int, filters: int) -> tuple[int, ...]:
    """Vectors in a strip, tasks down and across, groups in a band, and pieces of u to keep."""
    vectors = vectors_for(filters, 2)
    groups, strips = -(-count // HEIGHT), -(-filters // (vectors * LANES))
    work = count * POINTS * channels * filters
    # Each task transforms the kernel for itself, so a thread gets a second only for many tiles.
    tasks = max(1, min(work // GRAIN, THREADS * (2 if count >= 8 * BAND * THREADS else 1)))
    across = min(strips, tasks) if count < filters else 1
    down = min(groups, tasks // across)
    own = -(-strips // across)
    if POINTS * channels * own * vectors * LANES <= KEPT:
        return vectors, down, across, 1, own * -(-channels // DEPTH)
    groups = -(-groups // down)
    return vectors, down, across, -(-groups // -(-groups * HEIGHT // BAND)), 0


@lru_cache(maxsize=1024)
def _cells(size: int, flipped: bool) -> Array:
    return np.arange(9, dtype=np.int64)[:: -1 if flipped else 1] * size


def convolve(
    x: Array, tiling: Tiling, w: Array, scale: Array, shift: Array, activation: Activation,
    y: Array, winners: Array = NO_WINNERS, other: Array = NOTHING, flipped: bool = False,
) -> None:  # fmt: skip
    """As `matmul.convolve`, for x without padding. `flipped` turns w half a turn, for dx."""
    count, channels, filters = len(x) * len(tiling.inputs), tiling.channels, tiling.filters
    vectors, down, across, band, pieces = _cut(count, channels, filters)
    tasks, span = down * across, vectors * LANES
    us = buffers.empty((tasks, max(pieces, 1), POINTS, DEPTH * span + PAD))
    vs = buffers.empty((tasks, band, -(-channels // LANES), POINTS, V_GAP))
    ms = buffers.empty((tasks, band, POINTS, HEIGHT * span + PAD))
    marks = buffers.empty((tasks, 0 if flipped else band * HEIGHT + 2, MARKS))
    _kernel(vectors, activation.kind == CLIP)(
        tasks, down, across, band, int(pieces > 0), count, x, tiling.inputs, w,
        _cells(channels * filters, flipped), scale, shift, *activation, y, tiling.outputs,
        tiling.line, winners, other, us, vs, ms, marks,
    )  # fmt: skip
