"""The kernel for `layers.warp`, forward only."""

import math
from functools import cache

import numpy as np

from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import inlined
from minidl.fast.runtime.threads import Floats, Kernel, Offsets, share
from minidl.layer import Array
from minidl.layers.warp import fold

ONE = 1 << 32  # positions count 2⁻³² pixels, so that a move along a row is a whole-number sum
PARTS = 4  # tasks for each image


@inlined
def _pixel(x: Floats, row: int, column: int, at: int, fill: float, fills: bool) -> float:
    return fill if fills and row | column < 0 else x[np.uintp(at + row + column)]


@cache
def _kernel(channels: int, bilinear: bool, fills: bool) -> Kernel:
    @Kernel
    def warp(
        task: int, x: Floats, height: int, width: int, moves: Offsets, rows: Offsets,
        columns: Offsets, fill: float, y: Floats,
    ) -> None:  # fmt: skip
        image, (start, stop) = task // PARTS, share(task % PARTS, PARTS, height)
        base, m = image * height * width * channels, 6 * image
        down, across = moves[m + 1], moves[m + 4]
        for r in range(start, stop):
            u, v = moves[m] * r + moves[m + 2], moves[m + 3] * r + moves[m + 5]
            line = base + r * width * channels
            for out in range(line, line + width * channels, channels):
                top, bottom = rows[np.uintp(u >> 32)], rows[np.uintp((u >> 32) + 1)]
                near, far = columns[np.uintp(v >> 32)], columns[np.uintp((v >> 32) + 1)]
                lower = np.float32(u & ONE - 1) * np.float32(1 / ONE)
                right = np.float32(v & ONE - 1) * np.float32(1 / ONE)
                for k in range(channels):
                    value = _pixel(x, top, near, base + k, fill, fills)
                    if bilinear:
                        below = _pixel(x, bottom, near, base + k, fill, fills)
                        value += (_pixel(x, top, far, base + k, fill, fills) - value) * right
                        below += (_pixel(x, bottom, far, base + k, fill, fills) - below) * right
                        value += (below - value) * lower
                    y[np.uintp(out + k)] = value
                u, v = u + down, v + across

    return warp


class Warper:
    """The maps for one batch of `shape`, to apply to some of its images at a time."""

    def __init__(
        self, shape: tuple[int, ...], maps: Array, interpolation: str, fill_mode: str, fill: float
    ) -> None:
        _, height, width, channels = shape
        centre, bilinear = np.array([height - 1, width - 1]) / 2, interpolation == "bilinear"
        # No source lies further outside than this, so tables can say what stands in for each.
        reach = math.ceil((np.abs(maps) @ [*centre, 1]).max()) + 3
        self._rows = fold(np.arange(-reach, height + reach), height, fill_mode) * (width * channels)
        self._columns = fold(np.arange(-reach, width + reach), width, fill_mode) * channels
        corner = maps @ [*-centre, 1] + centre + reach + (0 if bilinear else 0.5)
        self._moves = np.rint(np.dstack([maps[:, :, :2], corner]) * ONE).astype(np.int64)
        self._kernel, self._fill = _kernel(channels, bilinear, fill_mode == "constant"), fill

    def __call__(self, x: Array, which: slice) -> Array:
        y, tables = buffers.empty(x.shape), (self._moves[which], self._rows, self._columns)
        self._kernel(len(x) * PARTS, x, *x.shape[1:3], *tables, self._fill, y)
        return y
