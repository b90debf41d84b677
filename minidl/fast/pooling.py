"""Max and average pooling over any window, through a table like depthwise convolution's."""

import math

import numpy as np

from minidl.fast import buffers
from minidl.fast.activating import larger
from minidl.fast.cpu import LANES
from minidl.fast.moving import clear
from minidl.fast.simd import add_to, full, load, store, where
from minidl.fast.threads import Floats, Kernel, Offsets, share, tasks_for
from minidl.layer import Array


@Kernel
def _pool(
    task: int, tasks: int, images: int, cells: int, channels: int, x: Floats, table: Offsets,
    shares: Floats, y: Floats, winners: Floats,
) -> None:  # fmt: skip
    pixels = len(table) // cells
    first, last = share(task, tasks, images)
    for image in range(first, last):
        for pixel in range(pixels):
            out = (image * pixels + pixel) * channels
            for at in range(0, channels, LANES):
                n, source = channels - at, image * (len(x) // images) + at
                best, winner, total = full(1, 1, -math.inf), full(1, 1, 0.0), full(1, 1, 0.0)
                for cell in range(cells):
                    offset = table[np.uintp(pixel * cells + cell)]
                    if offset >= 0:
                        value = load(x, offset, source, n, 1)
                        if len(shares):
                            total = total + value
                        else:
                            best, winner = larger(best, winner, value, cell)
                store(y, out, at, n, total * shares[pixel] if len(shares) else best)
                if len(winners):
                    store(winners, out, at, n, winner)


def pool(x: Array, table: Array, shares: Array, y: Array, winners: Array) -> None:
    """Each window's sum times its share or, with no shares, its maximum and (if wanted) its cell."""
    tasks = tasks_for(x.size, len(x), 1 << 12)
    _pool(tasks, tasks, len(x), table.shape[1], x.shape[-1], x, table, shares, y, winners)


@Kernel
def _unpool(
    task: int, tasks: int, images: int, cells: int, channels: int, dy: Floats, table: Offsets,
    shares: Floats, winners: Floats, dx: Floats,
) -> None:  # fmt: skip
    pixels, size = len(table) // cells, len(dx) // images
    first, last = share(task, tasks, images)
    for image in range(first, last):
        clear(dx, image * size, (image + 1) * size)
        # Cells are outermost, so that one write never waits for an overlapping one just before.
        for cell in range(cells):
            for pixel in range(pixels):
                offset = table[np.uintp(pixel * cells + cell)]
                out = (image * pixels + pixel) * channels
                for at in range(0, channels if offset >= 0 else 0, LANES):
                    n = channels - at
                    g = load(dy, out, at, n, 1)
                    if len(shares):
                        g = g * shares[pixel]
                    else:
                        g = where(load(winners, out, at, n, 1) != cell, 0.0, g)
                    add_to(dx, offset, image * size + at, n, g, 1)


def unpool(dy: Array, table: Array, shares: Array, winners: Array, shape: tuple[int, ...]) -> Array:
    """The backward pass of `pool`, for an input of `shape`."""
    dx = buffers.empty(shape)
    tasks = tasks_for(dx.size, len(dx), 1 << 12)
    _unpool(tasks, tasks, len(dx), table.shape[1], shape[-1], dy, table, shares, winners, dx)
    return dx
