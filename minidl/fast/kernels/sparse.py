"""The backward pass of convolution followed by ReLU and 2×2 max pooling.

Of each window's four patches only the winner has a gradient, and not even that if ReLU cut it off.
The winner differs from filter to filter, so this goes one filter at a time: it lists the patches
that count and visits those alone, about an eighth of the matrix product's arithmetic.
"""

from functools import cache

import numpy as np

from minidl.fast.kernels.moving import clear, transpose
from minidl.fast.kernels.prefetching import fetch_share
from minidl.fast.kernels.summing import add_up, table, zeros
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES, REGISTERS, THREADS, vectors_for
from minidl.fast.runtime.simd import add_to, broadcast, fma, full, keep_rolled, load, spaced, store
from minidl.fast.runtime.threads import Floats, Integers, Kernel, Offsets, share
from minidl.layer import Array

TALLEST = 5  # a kernel's rows must fit in registers twice: its weights, and their gradient
LONGEST = 128  # windows in a band
CACHED = 5120  # values that stay in the first-level cache while every filter visits them


@cache
def _kernel(height: int, vectors: int, needs_dx: bool) -> Kernel:
    span = vectors * LANES

    @Kernel
    def sparse_backward(
        task: int, tasks: int, images: int, band: int, x: Floats, starts: Offsets, line: int,
        run: int, wt: Floats, winners: Integers, dy: Floats, patches: Offsets, slopes: Floats,
        dwt: Floats, dbias: Floats, dx: Floats,
    ) -> None:  # fmt: skip
        first, last = share(task, tasks, images)
        windows, size = len(starts) // 4 // images, len(x) // images
        filters, head = len(wt) // (height * run), task * (len(slopes) // tasks)
        lines, runs = spaced(0, height, line, height), spaced(0, height, run, height)
        x_step = size / windows * band / filters
        clear(dwt, task * len(wt), (task + 1) * len(wt))
        if needs_dx:
            clear(dx, first * size, last * size)
        for start in range(first * windows, last * windows, band):
            stop = min(start + band, last * windows)
            for f in range(filters):
                end, turn = head, stop * filters // band + f
                fetch_share(x, turn + windows // 2 * filters // band, x_step)  # half an image on
                fetch_share(winners, turn, band)
                # Neighbours overlap in dx. Taking every other spares each the wait for the last.
                for phase in range(2 if needs_dx else 1):
                    window = start + phase
                    while window < stop:
                        keep_rolled()
                        i = np.uintp(window * filters + f)
                        winner = winners[i]
                        patches[np.uintp(end)] = starts[np.uintp(4 * window)] + winner
                        slopes[np.uintp(end)] = dy[i]
                        end += winner >= 0
                        window += 2 if needs_dx else 1
                for at in range(0, run, span):
                    n, own = run - at, f * height * run + at
                    w = load(wt, runs, own, n, vectors)
                    dw, db = full(height, vectors, 0.0), full(1, 1, 0.0)
                    for j in range(head, end):
                        keep_rolled()
                        g, patch = broadcast(slopes, 0, j), patches[np.uintp(j)] + at
                        dw, db = fma(g, load(x, lines, patch, n, vectors), dw), db + g
                        if needs_dx:
                            store(
                                dx, lines, patch, n, fma(g, w, load(dx, lines, patch, n, vectors))
                            )
                    add_to(dwt, runs, task * len(wt) + own, n, dw, height)
                    add_to(dbias, (task * filters + f) * LANES, 0, LANES, db, at == 0)

    return sparse_backward


def pooled_backward(
    x: Array, starts: Array, w: Array, winners: Array, dy: Array, needs_dx: bool
) -> tuple[Array, Array, Array]:
    """The gradients of the kernel w, of the bias, and of x if it is needed."""
    height, width, channels, filters = w.shape
    run, tasks = width * channels, min(len(x), 2 * THREADS)
    band = min(max(CACHED // (4 * channels * (1 + needs_dx) + 2 * filters), 32), LONGEST)
    wt = transpose(w.reshape(-1, filters))
    dwt, dx = buffers.empty((tasks, *wt.shape)), buffers.empty(x.shape if needs_dx else (0,))
    dbias = zeros((tasks, filters, LANES))
    room = tasks, LONGEST + 64  # the gap keeps two threads' lists out of one cache line
    patches, slopes = buffers.empty((*room, 2)).view(np.int64), buffers.empty(room)
    vectors = vectors_for(run, min(3, (REGISTERS - 3) // (2 * height)))
    _kernel(height, vectors, needs_dx)(
        tasks, tasks, len(x), band, x, starts, x.shape[2] * channels, run, wt, winners, dy,
        patches, slopes, dwt, dbias, dx,
    )  # fmt: skip
    dw = transpose(add_up(dwt, table(), table((tasks, wt.size)), wt.shape)).reshape(w.shape)
    each = table((filters, LANES)), table((tasks, filters * LANES))
    return dw, add_up(dbias, *each, (filters,)), dx
