"""The backward pass of convolution followed by 2×2 max pooling.

Of each window's four patches only the winner has a gradient, and the winner differs from filter to
filter. So this goes one filter at a time, and does a quarter of the matrix product's arithmetic.
"""

from functools import cache

import numpy as np

from minidl.fast import buffers
from minidl.fast.cpu import LANES, REGISTERS, THREADS, vectors_for
from minidl.fast.moving import clear, transpose
from minidl.fast.simd import add_to, broadcast, fma, full, load, spaced, store
from minidl.fast.threads import Floats, Integers, Kernel, Offsets, share
from minidl.layer import Array

TALLEST = 5  # a kernel's rows must fit in registers twice: its weights, and their gradient
BAND = 36  # windows whose patches stay in the first-level cache while every filter visits them


@cache
def _kernel(height: int, vectors: int, needs_dx: bool) -> Kernel:
    span = vectors * LANES

    @Kernel
    def sparse_backward(
        task: int, tasks: int, images: int, band: int, x: Floats, starts: Offsets, line: int,
        run: int, wt: Floats, winners: Integers, dy: Floats, dwt: Floats, dx: Floats,
    ) -> None:  # fmt: skip
        first, last = share(task, tasks, images)
        windows, size = len(starts) // 4 // images, len(x) // images
        filters = len(wt) // (height * run)
        lines, runs = spaced(0, height, line, height), spaced(0, height, run, height)
        clear(dwt, task * len(wt), (task + 1) * len(wt))
        if needs_dx:
            clear(dx, first * size, last * size)
        for start in range(first * windows, last * windows, band):
            stop = min(start + band, last * windows)
            for f in range(filters):
                for at in range(0, run, span):
                    n, own = run - at, f * height * run + at
                    w, total = load(wt, runs, own, n, vectors), full(height, vectors, 0.0)
                    for window in range(start, stop):
                        i = window * filters + f
                        patch = starts[np.uintp(4 * window)] + winners[np.uintp(i)] + at
                        g = broadcast(dy, 0, i)
                        total = fma(g, load(x, lines, patch, n, vectors), total)
                        if needs_dx:
                            store(
                                dx, lines, patch, n, fma(g, w, load(dx, lines, patch, n, vectors))
                            )
                    add_to(dwt, runs, task * len(wt) + own, n, total, height)

    return sparse_backward


def pooled_backward(
    x: Array, starts: Array, w: Array, winners: Array, dy: Array, needs_dx: bool
) -> tuple[Array, Array]:
    """The gradients of the kernel w, and of x if it is needed."""
    height, width, channels, filters = w.shape
    run, tasks = width * channels, min(len(x), 2 * THREADS)
    wt = transpose(w.reshape(-1, filters))
    dwt, dx = buffers.empty((tasks, *wt.shape)), buffers.empty(x.shape if needs_dx else (0,))
    vectors = vectors_for(run, min(3, (REGISTERS - 2) // (2 * height)))
    _kernel(height, vectors, needs_dx)(
        tasks, tasks, len(x), BAND, x, starts, x.shape[2] * channels, run, wt, winners, dy, dwt, dx
    )
    return transpose(np.add.reduce(dwt)).reshape(w.shape), dx
