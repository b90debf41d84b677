"""Resizing images: each new pixel is a weighted sum over a few rows and columns of the old."""

from typing import NamedTuple

import numpy as np

from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import fma, full, keep_rolled, load, store
from minidl.fast.runtime.threads import Floats, Kernel, Offsets, share, tasks_for
from minidl.layer import Array
from minidl.layers.interpolation import without_zeros


class Taps(NamedTuple):
    """For each new row or column: the offsets of the old ones that it reads, and their shares."""

    offsets: Array
    shares: Array


def taps_of(down: Array, across: Array, channels: int) -> tuple[Taps, Taps]:
    """The tables for a layer's two matrices."""
    (rows, row_shares), (columns, column_shares) = without_zeros(down), without_zeros(across)
    return (
        Taps(rows.astype(np.int64) * across.shape[1] * channels, row_shares.astype(np.float32)),
        Taps(columns.astype(np.int64) * channels, column_shares.astype(np.float32)),
    )


@Kernel
def _resample(
    task: int, tasks: int, images: int, x: Floats, rows: Offsets, row_shares: Floats,
    columns: Offsets, column_shares: Floats, y: Floats, height: int, width: int,
) -> None:  # fmt: skip
    channels = len(y) // (images * height * width)
    tall, wide = len(rows) // height, len(columns) // width
    first, last = share(task, tasks, images * height)
    for line in range(first, last):
        source, top = line // height * (len(x) // images), line % height * tall
        for column in range(width):
            for at in range(0, channels, 2 * LANES):
                total = full(1, 2, 0.0)
                for i in range(top, top + tall):
                    for j in range(column * wide, (column + 1) * wide):
                        keep_rolled()
                        seen = load(x, source + rows[i] + columns[j], at, channels - at, 2)
                        total = fma(seen, row_shares[i] * column_shares[j], total)
                store(y, (line * width + column) * channels, at, channels - at, total)


def resample(x: Array, down: Taps, across: Taps) -> Array:
    """Images with a row for each entry of `down`, and a column for each of `across`."""
    height, width = len(down.offsets), len(across.offsets)
    y = buffers.empty((len(x), height, width, x.shape[3]))
    tasks = tasks_for(x.size + y.size, len(x) * height)
    _resample(tasks, tasks, len(x), x, *down, *across, y, height, width)
    return y
