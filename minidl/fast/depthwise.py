"""Depthwise convolution, with vectors along the channels.

A table gives, for each output pixel and each cell of the window, the offset of the input pixel, or
−1 for padding. The input's gradient is the same sum, through the inverse table.
"""

from functools import cache

import numpy as np

from minidl.fast import buffers
from minidl.fast.activating import Curve, activate
from minidl.fast.cpu import LANES, THREADS, vectors_for
from minidl.fast.moving import clear
from minidl.fast.simd import add_to, fma, full, load, load_or_zeros, spaced, store, take
from minidl.fast.threads import Floats, Kernel, Offsets, share, tasks_for
from minidl.layer import Array

HEIGHT = 4  # pixels in a tile


@cache
def _gather_kernel(vectors: int) -> Kernel:
    span = vectors * LANES

    @Kernel
    def gather(
        task: int, parts: int, images: int, x: Floats, table: Offsets, w: Floats, scale: Floats,
        shift: Floats, kind: int, low: float, high: float, y: Floats,
    ) -> None:  # fmt: skip
        channels, image = len(scale), task // parts
        cells = len(w) // channels
        pixels, source = len(table) // cells, image * (len(x) // images)
        start, stop = share(task % parts, parts, -(-pixels // HEIGHT))
        for pixel in range(start * HEIGHT, stop * HEIGHT, HEIGHT):
            entries, out = (
                spaced(pixel, pixels, cells, HEIGHT),
                spaced(pixel, pixels, channels, HEIGHT),
            )
            for at in range(0, channels, span):
                n, total = channels - at, full(HEIGHT, vectors, 0.0)
                for cell in range(cells):
                    seen = load_or_zeros(x, take(table, entries, cell), source + at, n, vectors)
                    total = fma(seen, load(w, cell * channels, at, n, vectors), total)
                z = fma(total, load(scale, 0, at, n, vectors), load(shift, 0, at, n, vectors))
                store(y, out, image * pixels * channels + at, n, activate(z, kind, low, high))

    return gather


def gather(
    x: Array, table: Array, w: Array, scale: Array, shift: Array, curve: Curve, y: Array
) -> None:
    """y[n, p] = curve(Σ x[n, table[p, cell]] · w[cell] · scale + shift)."""
    parts = -(-tasks_for(y.size, y.size, 1 << 12) // len(x))
    _gather_kernel(vectors_for(len(scale)))(
        len(x) * parts, parts, len(x), x, table, w, scale, shift, *curve, y
    )


@cache
def _weight_gradient_kernel(vectors: int) -> Kernel:
    span = vectors * LANES

    @Kernel
    def weight_gradient(
        task: int, tasks: int, images: int, channels: int, x: Floats, table: Offsets, dy: Floats,
        dw: Floats,
    ) -> None:  # fmt: skip
        size = len(dw) // tasks
        cells = size // channels
        pixels = len(table) // cells
        first, last = share(task, tasks, images)
        clear(dw, task * size, (task + 1) * size)
        for image in range(first, last):
            for band in range(0, pixels, 32):
                for at in range(0, channels, span):
                    n, source = channels - at, image * (len(x) // images) + at
                    for cell in range(0, cells, 3):
                        entries, total = spaced(cell, cells, 1, 3), full(3, vectors, 0.0)
                        for p in range(band, min(band + 32, pixels)):
                            seen = load_or_zeros(
                                x, take(table, entries, p * cells), source, n, vectors
                            )
                            total = fma(
                                seen,
                                load(dy, (image * pixels + p) * channels, at, n, vectors),
                                total,
                            )
                        add_to(
                            dw,
                            spaced(cell, cells, channels, 3),
                            task * size + at,
                            n,
                            total,
                            cells - cell,
                        )

    return weight_gradient


def add_weight_gradient(x: Array, table: Array, dy: Array, grad: Array) -> None:
    """grad[cell] += Σ x[n, table[p, cell]] · dy[n, p], over images n and pixels p."""
    tasks, channels = min(len(x), 4 * THREADS), x.shape[-1]
    dw = buffers.empty((tasks, *grad.shape))
    _weight_gradient_kernel(vectors_for(channels))(tasks, tasks, len(x), channels, x, table, dy, dw)
    grad += np.add.reduce(dw)
