"""Winograd's convolution, with the scale, shift, activation and pooling that follow it.

A band of tiles goes through all three stages while it is in cache: v = Bᵀ d B, then m = v @ u at
each point, then Aᵀ m A. The kernel's transform u is four times its size, so it is never stored
whole: each task makes the piece that it is about to use.

Every vector is whole. Where the channels do not fill the last, it overlaps the one before.
"""

from functools import cache, lru_cache

import numpy as np

from minidl.fast.kernels.activations import CLIP, Activation, clip, larger, smooth
from minidl.fast.kernels.matmul import GRAIN, NO_WINNERS
from minidl.fast.kernels.winograd.tiling import Tiling
from minidl.fast.kernels.winograd.transforms import (
    POINTS,
    by_windows,
    from_inputs,
    from_kernel,
    to_outputs,
)
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import linked
from minidl.fast.runtime.cpu import LANES, REGISTERS, THREADS, vectors_for
from minidl.fast.runtime.simd import (
    anywhere,
    broadcast,
    every,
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
# The distance between points has a cache line added, so that they do not compete for one place.
V_GAP = HEIGHT * LANES + 16
CORNERS = by_windows(np.add.outer(8 * np.arange(4), np.arange(4)))


@linked
def _find_blanks(x: Floats, image: int, pixels: Offsets, channels: int, blanks: Floats) -> None:
    """For each of a tile's outputs, by windows: 1 if its patch holds only zeros, else 0."""
    filled = 0  # a bit for each pixel, and a byte for each row
    for cell in range(POINTS):
        for c in range(0, channels, LANES):
            keep_rolled()
            values = load_or_zeros(x, pixels[cell], image + min(c, channels - LANES), LANES, 1)
            filled |= anywhere(values != 0.0) << (cell // 6 * 8 + cell % 6)
    for i in range(16):
        keep_rolled()
        blanks[i] = (filled >> CORNERS[i]) & 0x070707 == 0


@cache
def _kernel(vectors: int, clips: bool) -> Kernel:
    span = vectors * LANES
    u_gap, m_gap = DEPTH * span + 16, HEIGHT * span + 16

    @Kernel
    def winograd(
        task: int, down: int, across: int, band: int, kept: int, count: int, x: Floats,
        inputs: Offsets, w: Floats, cells: Offsets, scale: Floats, shift: Floats, kind: int,
        low: float, high: float, y: Floats, outputs: Offsets, line: int, winners: Integers,
        us: Floats, vs: Floats, ms: Floats, blanks: Floats,
    ) -> None:  # fmt: skip
        tiles, filters, tasks = len(inputs) // POINTS, len(scale), down * across
        channels, images = len(w) // 9 // filters, count // tiles
        x_size, y_size = len(x) // images, len(y) // images
        top, bottom = share(task // across, down, -(-count // HEIGHT))
        left, right = share(task % across, across, -(-filters // span))
        u0, v0, m0 = task * (len(us) // tasks), task * (len(vs) // tasks), task * (len(ms) // tasks)
        v_group, b0 = -(-channels // LANES) * POINTS * V_GAP, task * (len(blanks) // tasks)
        v_points = spaced(0, POINTS, V_GAP, POINTS)
        for first in range(top, bottom, band):
            groups = min(band, bottom - first)

            for t in range(groups * HEIGHT):
                image, tile = divmod(min(first * HEIGHT + t, count - 1), tiles)
                to = v0 + t // HEIGHT * v_group + t % HEIGHT * LANES
                for c in range(0, channels, LANES):
                    keep_rolled()
                    pixels = take(inputs, spaced(0, POINTS, 1, POINTS), tile * POINTS)
                    at = image * x_size + min(c, channels - LANES)
                    store(
                        vs, v_points, to, LANES, from_inputs(load_or_zeros(x, pixels, at, LANES, 1))
                    )
                    to += POINTS * V_GAP
                if len(blanks):  # every patch holds one of the four middle pixels
                    seen, at, to = True, image * x_size, b0 + 17 * t
                    for i in range(4):
                        pixel = inputs[np.uintp(tile * POINTS + 14 + i // 2 * 6 + i % 2)]
                        seen &= anywhere(load_or_zeros(x, pixel, at, LANES, 1) != 0.0)
                    blanks[to + 16] = not seen
                    if not seen:
                        _find_blanks(x, at, inputs[tile * POINTS :], channels, blanks[to:])

            piece = u0
            for column in range(left * span, right * span, span):
                for start in range(0, channels, DEPTH):
                    stop = min(start + DEPTH, channels)
                    if first == top or not kept:
                        for i in range((stop - start) * vectors):
                            keep_rolled()
                            f = min(column + i % vectors * LANES, filters - LANES)
                            at = (start + i // vectors) * filters + f
                            g = load(w, take(cells, spaced(0, 9, 1, 9), 0), at, LANES, 1)
                            store(
                                us,
                                spaced(0, POINTS, u_gap, POINTS),
                                piece + i * LANES,
                                LANES,
                                from_kernel(g),
                            )
                    later = stop * filters + column if stop < channels else column + span
                    for point in range(POINTS):
                        if not kept:  # a share of the weights for the next piece
                            at = cells[point // 4] + later + point % 4 * (DEPTH // 4) * filters
                            for i in range(DEPTH // 4):
                                keep_rolled()
                                prefetch(w, at + i * filters)
                                prefetch(w, at + i * filters + span - 1)
                        for group in range(groups):
                            rows, to = (
                                spaced(0, HEIGHT, span, HEIGHT),
                                m0 + (group * POINTS + point) * m_gap,
                            )
                            total = full(HEIGHT, vectors, 0.0)
                            if start:
                                total = load(ms, rows, to, span, vectors)
                            u = piece + point * u_gap
                            v = v0 + group * v_group + (start // LANES * POINTS + point) * V_GAP
                            for c in range(start, stop, LANES):
                                for k in range(max(c + LANES - stop, 0), LANES):
                                    keep_rolled()
                                    prefetch(vs, v + V_GAP + k * HEIGHT)
                                    values = broadcast(vs, spaced(0, HEIGHT, LANES, HEIGHT), v + k)
                                    total = fma(values, load(us, 0, u, span, vectors), total)
                                    u += span
                                v += POINTS * V_GAP
                            store(ms, rows, to, span, total)
                    piece += kept * POINTS * u_gap

                for t in range(min(groups * HEIGHT, count - first * HEIGHT)):
                    image, tile = divmod(first * HEIGHT + t, tiles)
                    for part in range(0, min(span, filters - column), LANES):
                        keep_rolled()
                        f = min(column + part, filters - LANES)
                        at = m0 + t // HEIGHT * POINTS * m_gap + t % HEIGHT * span + part
                        z = to_outputs(load(ms, spaced(0, POINTS, m_gap, POINTS), at, LANES, 1))
                        if len(blanks) and blanks[b0 + 17 * t + 16]:
                            z = where(
                                broadcast(blanks, spaced(0, 16, 1, 16), b0 + 17 * t) > 0.0, 0.0, z
                            )
                        z = fma(z, load(scale, 0, f, LANES, 1), load(shift, 0, f, LANES, 1))
                        at = image * y_size + f
                        if len(outputs) == 4 * tiles:
                            best, winner = larger(every(z, 0, 4), 0.0, every(z, 1, 4), channels)
                            best, winner = larger(best, winner, every(z, 2, 4), line)
                            best, winner = larger(best, winner, every(z, 3, 4), line + channels)
                            windows = take(outputs, spaced(0, 4, 1, 4), 4 * tile)
                            store_or_skip(y, windows, at, LANES, clip(best, low, high))
                            if len(winners):
                                winner = where((best > low) & (best < high), winner, -1.0)
                                store_or_skip(winners, windows, at, LANES, winner)
                        else:
                            z = clip(z, low, high) if clips else smooth(z, kind)
                            store_or_skip(
                                y, take(outputs, spaced(0, 16, 1, 16), 16 * tile), at, LANES, z
                            )

    return winograd


@lru_cache(maxsize=1024)
def _cut(count: int, channels: int, filters: int) -> tuple[int, ...]:
    """Vectors in a strip, tasks down and across, groups in a band, and pieces of u to keep."""
    vectors = vectors_for(filters, 2)
    groups, strips = -(-count // HEIGHT), -(-filters // (vectors * LANES))
    work = count * POINTS * channels * filters
    tasks = max(1, min(work // GRAIN, THREADS))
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
    y: Array, winners: Array = NO_WINNERS, flipped: bool = False,
) -> None:  # fmt: skip
    """As `matmul.convolve`, for x without padding. `flipped` turns w half a turn, for dx."""
    count, channels, filters = len(x) * len(tiling.inputs), tiling.channels, tiling.filters
    vectors, down, across, band, pieces = _cut(count, channels, filters)
    tasks, span = down * across, vectors * LANES
    us = buffers.empty((tasks, max(pieces, 1), POINTS, DEPTH * span + 16))
    vs = buffers.empty((tasks, band, -(-channels // LANES), POINTS, V_GAP))
    ms = buffers.empty((tasks, band, POINTS, HEIGHT * span + 16))
    blanks = buffers.empty((tasks, 0 if flipped else band * HEIGHT + 2, 17))
    _kernel(vectors, activation.kind == CLIP)(
        tasks, down, across, band, int(pieces > 0), count, x, tiling.inputs, w,
        _cells(channels * filters, flipped), scale, shift, *activation, y, tiling.outputs,
        tiling.line, winners, us, vs, ms, blanks,
    )  # fmt: skip
