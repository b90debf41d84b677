"""Which convolutions are cut into Winograd's tiles, and where those tiles lie."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minidl.fast.kernels.offset_tables import Sweep
from minidl.fast.kernels.winograd.transforms import (
    STRIDE_1,
    STRIDE_2,
    STRIDE_2_BACKWARD,
    Scheme,
    by_windows,
)
from minidl.layer import Array, Shape
from minidl.layers.window import Window

NARROWEST = 16  # channels or filters; this also fills a vector on every processor
PAD = 16  # a cache line between points, or they would all compete for one place in the cache


def pays(sweep: Sweep, filters: int) -> bool:
    """Whether tiles are quicker. The batch's size is left out, so that no result depends on it.

    With few channels the transforms cost more than the products save. A small or thin image leaves
    its tiles part empty, and has too few of them to be worth transforming the kernel for.
    """
    (height, width), stride = sweep.positions, sweep.window.strides[0]
    tiles = -(-height // 4) * -(-width // 4)
    return (
        stride <= 2
        and sweep.window == Window((3, 3), (stride, stride), sweep.window.padding)
        and np.max(sweep.margins) <= 2  # more would call for negative margins going backward
        and min(sweep.channels, filters) >= NARROWEST
        and height * width >= max(49, (8 if stride == 1 else 12) * tiles)
    )


class Tiling:
    """Each tile's offsets in one image, of its `inputs` and, by windows, of its `outputs`.

    They are cut from grids of offsets, in which −1 lies outside the image. With pooling, the grid
    of outputs has one offset for each window, and `pool_steps` lead from a window's first patch to
    the one beside it and the one below it, in a padded image.
    """

    def __init__(
        self, scheme: Scheme, inputs: Array, outputs: Array, pool_steps: tuple[int, int] = (0, 0)
    ) -> None:
        self.scheme, self.pool_steps, self.pooled = scheme, pool_steps, any(pool_steps)
        side = math.isqrt(scheme.outputs) // (2 if self.pooled else 1)
        counts = [-(-size // side) for size in outputs.shape]
        self.inputs = _tiles(inputs, counts, scheme.side, scheme.step)
        self.outputs = _tiles(outputs, counts, side, side)
        if not self.pooled:
            self.outputs = self.outputs.take(by_windows(np.arange(scheme.outputs)), axis=1)
        self.across = counts[1]


def forward_tiling(sweep: Sweep, filters: int, pooled: bool = False) -> Tiling:
    """From x to y. Pixels that no output needs are left out, and so cannot spread a NaN."""
    stride, pool = sweep.window.strides[0], 2 if pooled else 1
    height, width = (size // pool for size in sweep.positions)
    inputs = sweep.grid[: stride * (pool * height - 1) + 3, : stride * (pool * width - 1) + 3]
    scheme, beside = STRIDE_1 if stride == 1 else STRIDE_2, pooled * stride * sweep.channels
    steps = beside, beside * sweep.padded_shape[2]
    return Tiling(scheme, inputs, _grid((height, width), filters), steps)


def backward_tiling(sweep: Sweep, filters: int) -> Tiling:
    """From dy to dx, for the flipped kernel."""
    dy, dx = _grid(sweep.positions, filters), _grid(sweep.shape[1:3], sweep.channels)
    (top, _), (left, _) = sweep.margins
    if sweep.window.strides[0] == 1:
        return Tiling(STRIDE_1, _moved(dy, 2 - top, 2 - left), dx)
    return Tiling(STRIDE_2_BACKWARD, _moved(dy, 1, 1), _moved(dx, top, left))


def _grid(size: Shape, channels: int) -> Array:
    return np.arange(math.prod(size), dtype=np.int64).reshape(size) * channels


def _moved(grid: Array, down: int, right: int) -> Array:
    return np.pad(grid, ((down, 0), (right, 0)), constant_values=-1)


def _tiles(grid: Array, counts: list[int], side: int, step: int) -> Array:
    grid = np.pad(grid, (0, 2 * side), constant_values=-1)
    windows = sliding_window_view(grid, (side, side))[::step, ::step]
    return windows[: counts[0], : counts[1]].reshape(-1, side * side).copy()
