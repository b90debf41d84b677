"""The kernel's gradient behind ReLU and 2×2 max pooling, for a first layer's few channels.

Such patches are too short for `sparse.py`, which would spend its time listing them. Here each lane
is a filter, and selects the values of the patch that won for it. That is a quarter of the matrix
product's multiplications.
"""

from functools import cache

import numpy as np

from minidl.fast.kernels.moving import clear
from minidl.fast.kernels.summing import table
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES, REGISTERS, THREADS
from minidl.fast.runtime.simd import (
    add_to,
    broadcast,
    fma,
    full,
    keep_rolled,
    load,
    prefetch,
    spaced,
    take,
    unrolled,
    where,
)
from minidl.fast.runtime.threads import Floats, Integers, Kernel, Offsets, share, tasks_for
from minidl.layer import Array, Shape

BAND = 128  # windows that stay in the first-level cache while every channel visits them
CUT_OFF = 2.0**31  # `load` reads a winner of −1 as more than this


def pays(kernel: Shape, strides: tuple[int, int]) -> bool:
    """Whether this is quicker than `sparse.py`. The sums and the patch must fit in registers."""
    height, width, channels, filters = kernel
    products = -(-filters // LANES) * channels * height * width
    return strides == (1, 1) and 2 * height * width < REGISTERS and products < 4 * filters


@cache
def _kernel(height: int, width: int) -> Kernel:
    """A window's four patches lie in a block of pixels that is one taller and wider than each."""
    cells, around = height * width, (height + 1) * (width + 1)
    upper = unrolled(lambda x: x.reshape(height + 1, -1)[:-1])
    lower = unrolled(lambda x: x.reshape(height + 1, -1)[1:])
    left = unrolled(lambda x: x.reshape(height, -1)[:, :-1])
    right = unrolled(lambda x: x.reshape(height, -1)[:, 1:])

    @Kernel
    def selected_gradient(
        task: int, tasks: int, filters: int, x: Floats, starts: Offsets, block: Offsets,
        winners: Integers, dy: Floats, dw: Floats, dbias: Floats,
    ) -> None:  # fmt: skip
        first, last = share(task, tasks, len(starts) // 4)
        channels, line = block[1], block[width + 1]
        size, pixels = cells * channels * filters, take(block, spaced(0, around, 1, around), 0)
        clear(dw, task * size, (task + 1) * size)
        clear(dbias, task * filters, (task + 1) * filters)
        for start in range(first, last, BAND):
            for f in range(0, filters, LANES):
                for c in range(channels):
                    n, total, bias = filters - f, full(cells, 1, 0.0), full(1, 1, 0.0)
                    for window in range(start, min(start + BAND, last)):
                        keep_rolled()
                        at, later = starts[np.uintp(4 * window)] + c, (window + BAND) * filters + f
                        prefetch(winners, later)
                        prefetch(dy, later)
                        # The next band's two new lines of x, in turn
                        prefetch(x, at + 4 * BAND * channels + (2 + (window & 1)) * line)
                        winner = load(winners, window * filters, f, n, 1)
                        g = where(winner > CUT_OFF, 0.0, load(dy, window * filters, f, n, 1))
                        seen = broadcast(x, pixels, at)
                        below = winner > line - 1
                        seen = where(below, lower(seen), upper(seen))
                        seen = where(winner > where(below, line, 0.0), right(seen), left(seen))
                        total, bias = fma(seen, g, total), bias + g
                    rows = spaced(0, cells, channels * filters, cells)
                    add_to(dw, rows, task * size + c * filters + f, n, total, cells)
                    add_to(dbias, task * filters, f, n, bias, c == 0)

    return selected_gradient


def gradients(
    x: Array, starts: Array, kernel: Shape, winners: Array, dy: Array
) -> tuple[Array, Array]:
    """Parts that add up to the gradients of a kernel of this shape, and of its bias."""
    tasks = tasks_for(dy.size, 2 * THREADS)
    dw, dbias = buffers.empty((tasks, *kernel)), buffers.empty((tasks, kernel[3]))
    height, width, channels, filters = kernel
    block = table((height + 1, x.shape[2] * channels), (width + 1, channels))
    _kernel(height, width)(tasks, tasks, filters, x, starts, block, winners, dy, dw, dbias)
    return dw, dbias
