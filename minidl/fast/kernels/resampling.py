"""Resizing images: each new pixel is a weighted sum over a few rows and columns of the old."""

from typing import NamedTuple

import numpy as np

from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import fma, full, keep_rolled, load, store
from minidl.fast.runtime.threads import Floats, Kernel, Offsets, share, tasks_for
from minidl.layer import Array
from minidl.layers.interpolation import Sparse


class Taps(NamedTuple):
    """New row or column i adds up the old ones in entries starts[i] to starts[i + 1]."""

    starts: Array
    offsets: Array
    shares: Array


def taps_of(down: Sparse, across: Sparse, channels: int) -> tuple[Taps, Taps]:
    """The tables for a layer's two matrices."""

    def taps(matrix: Sparse, stride: int) -> Taps:
        starts, pixels = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        return Taps(starts, pixels * stride, matrix.data.astype(np.float32))

    return taps(down.tocsr(), across.shape[1] * channels), taps(across.tocsr(), channels)


@Kernel
def _resample(
    task: int, tasks: int, images: int, x: Floats, row_starts: Offsets, rows: Offsets,
    row_shares: Floats, column_starts: Offsets, columns: Offsets, column_shares: Floats, y: Floats,
) -> None:  # fmt: skip
    height, width = len(row_starts) - 1, len(column_starts) - 1
    channels = len(y) // (images * height * width)
    first, last = share(task, tasks, images * height)
    for line in range(first, last):
        source, row = line // height * (len(x) // images), line % height
        for column in range(width):
            for at in range(0, channels, 2 * LANES):
                total = full(1, 2, 0.0)
                for i in range(row_starts[row], row_starts[row + 1]):
                    for j in range(column_starts[column], column_starts[column + 1]):
                        keep_rolled()
                        seen = load(x, source + rows[i] + columns[j], at, channels - at, 2)
                        total = fma(seen, row_shares[i] * column_shares[j], total)
                store(y, (line * width + column) * channels, at, channels - at, total)


def resample(x: Array, down: Taps, across: Taps) -> Array:
    """x, resized by the two tables."""
    y = buffers.empty((len(x), len(down.starts) - 1, len(across.starts) - 1, x.shape[3]))
    tasks = tasks_for(x.size + y.size, len(x) * y.shape[1])
    _resample(tasks, tasks, len(x), x, *down, *across, y)
    return y
