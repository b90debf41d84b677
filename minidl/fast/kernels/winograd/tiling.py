"""Which convolutions are cut into Winograd's tiles, and where those tiles lie."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minidl.fast.kernels.offset_tables import Sweep
from minidl.fast.kernels.winograd.transforms import by_windows
from minidl.layer import Array
from minidl.layers.window import Window

NARROWEST = 16  # channels or filters; this also fills a vector on every processor
PAD = 16  # a cache line between points, or all 36 would compete for one place in the cache


def pays(sweep: Sweep, filters: int) -> bool:
    """The one rule. It leaves out the batch's size, so a sample's result does not depend on it.

    With few channels the transforms cost more than the products save. A small or thin image leaves
    its tiles part empty, and has too few of them to be worth transforming the kernel for.
    """
    height, width = sweep.positions
    tiles = -(-height // 4) * -(-width // 4)
    return (
        sweep.window == Window((3, 3), (1, 1), sweep.window.padding)
        and np.max(sweep.margins) <= 2  # more would call for negative margins going backward
        and min(sweep.channels, filters) >= NARROWEST
        and height * width >= max(49, 8 * tiles)
    )


class Tiling:
    """Each tile's offsets in one image: `inputs` (tiles, 36), and `outputs` (tiles, 16) by windows.

    An offset of −1 lies outside the image. If `pooled`, `outputs` has one offset for each window.
    """

    def __init__(self, sweep: Sweep, filters: int, pooled: bool = False) -> None:
        self.channels, self.filters, self.pooled = sweep.channels, filters, pooled
        pool = 2 if pooled else 1
        height, width = (size // pool for size in sweep.positions)
        outputs = np.arange(height * width, dtype=np.int64).reshape(height, width) * filters
        self.inputs = _tiles(sweep.grid[: pool * height + 2, : pool * width + 2], 6, 4)
        self.outputs = _tiles(outputs, 4 // pool, 4 // pool)
        if not pooled:
            self.outputs = self.outputs.take(by_windows(np.arange(16)), axis=1)
        self.line = sweep.padded_shape[2] * sweep.channels  # from a padded row to the next


def _tiles(grid: Array, side: int, step: int) -> Array:
    overhang = [(0, (side - size) % step) for size in grid.shape]
    windows = sliding_window_view(np.pad(grid, overhang, constant_values=-1), (side, side))
    return windows[::step, ::step].reshape(-1, side * side).copy()
