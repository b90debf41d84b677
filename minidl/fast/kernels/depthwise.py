"""Depthwise convolution, with vectors along the channels.

The kernels read images through a table of each pixel's offset, in which −1 stands for padding, so
no padded copy is made. The input's gradient is the same sum, over a table of the output's pixels.
"""

from functools import cache

from minidl.fast.kernels.activations import CLIP, Activation, clip, smooth_in_place
from minidl.fast.kernels.moving import clear
from minidl.fast.kernels.offset_tables import OVERHANG
from minidl.fast.kernels.prefetching import fetch_share
from minidl.fast.kernels.summing import accumulate
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES, REGISTERS, THREADS, vectors_for
from minidl.fast.runtime.simd import (
    add_to,
    fma,
    full,
    keep_rolled,
    load,
    load_or_zeros,
    sliding_fma,
    spaced,
    store,
    take,
)
from minidl.fast.runtime.threads import Floats, Kernel, Offsets, share, tasks_for
from minidl.layer import Array

TALLEST = 4  # lines of output that are made together, while their inputs are in the nearest cache
CACHED = 1 << 16  # values of input that those lines may read
BAND = 32  # pixels that stay in cache while each cell of the window visits them


@cache
def _sweep_kernel(pixels: int, vectors: int, size: int, stride: int) -> Kernel:
    """For tiles of `pixels` side by side, and a window `size` wide that moves by `stride`."""
    span, reach = vectors * LANES, (pixels - 1) * stride + size

    @Kernel
    def sweep(
        task: int, tasks: int, images: int, x: Floats, grid: Offsets, across: int, down: int,
        w: Floats, scale: Floats, shift: Floats, kind: int, low: float, high: float, y: Floats,
        height: int, width: int, tall: int,
    ) -> None:  # fmt: skip
        channels = len(scale)
        weights, entries = spaced(0, size, channels, size), spaced(0, reach, 1, reach)
        bands, x_size = -(-height // tall), len(x) // images
        turns = -(-width // pixels) * -(-channels // span)  # for each line
        step = x_size / (height * turns)
        first, last = share(task, tasks, images * bands)
        for band in range(first, last):
            image, top = band // bands, band % bands * tall
            bottom, turn = min(top + tall, height), (image * height + top + tall + 1) * turns
            for left in range(0, width, pixels):
                out = spaced(left, width, channels, pixels)
                for at in range(0, channels, span):
                    n, source = channels - at, image * x_size + at
                    for line in range(top, bottom):
                        fetch_share(x, turn, step)
                        turn, row = turn + 1, line * down * across + left * stride
                        total = full(pixels, vectors, 0.0)
                        for own in range(at, len(w), size * channels):
                            keep_rolled()
                            taps = load(w, weights, own, n, vectors)
                            seen = load_or_zeros(x, take(grid, entries, row), source, n, vectors)
                            total, row = sliding_fma(seen, taps, stride, total), row + across
                        factor = load(scale, 0, at, n, vectors)
                        z = fma(total, factor, load(shift, 0, at, n, vectors))
                        target = (image * height + line) * width * channels + at
                        store(y, out, target, n, clip(z, low, high) if kind == CLIP else z)
            if kind != CLIP:
                start = (image * height + top) * width * channels
                smooth_in_place(y, start, start + (bottom - top) * width * channels, kind)

    return sweep


def convolve(
    x: Array, grid: Array, strides: tuple[int, int], w: Array, scale: Array, shift: Array,
    activation: Activation, y: Array,
) -> None:  # fmt: skip
    """y[n, r, c] = f(Σᵢⱼ x[n, grid[r·stride + i, c·stride + j]] · w[i, j] · scale + shift)."""
    images, height, width, channels = y.shape
    pixels, size = (7 if width % 7 == 0 else OVERHANG), w.shape[1]
    vectors = vectors_for(channels, 2 if 2 * (pixels + size + 1) <= REGISTERS else 1)
    bands = -(-height // min(max(CACHED * height // x[0].size, 1), TALLEST))
    tasks = tasks_for(y.size, images * bands, 1 << 12)
    _sweep_kernel(pixels, vectors, size, strides[1])(
        tasks, tasks, images, x, grid, grid.shape[1], strides[0], w, scale, shift, *activation, y,
        height, width, -(-height // bands),
    )  # fmt: skip


@cache
def _weight_gradient_kernel(vectors: int) -> Kernel:
    span = vectors * LANES

    @Kernel
    def depthwise_weight_gradient(
        task: int, tasks: int, images: int, channels: int, x: Floats, table: Offsets, dy: Floats,
        dw: Floats,
    ) -> None:  # fmt: skip
        size = len(dw) // tasks
        cells = size // channels
        pixels = len(table) // cells
        bands = -(-pixels // BAND)
        first, last = share(task, tasks, images * bands)
        clear(dw, task * size, (task + 1) * size)
        for band in range(first, last):
            image, start = band // bands, band % bands * BAND
            for at in range(0, channels, span):
                n, source = channels - at, image * (len(x) // images) + at
                for cell in range(0, cells, 3):
                    some, total = spaced(cell, cells, 1, 3), full(3, vectors, 0.0)
                    for p in range(start, min(start + BAND, pixels)):
                        keep_rolled()
                        seen = load_or_zeros(x, take(table, some, p * cells), source, n, vectors)
                        slope = load(dy, (image * pixels + p) * channels, at, n, vectors)
                        total = fma(seen, slope, total)
                    out = spaced(cell, cells, channels, 3)
                    add_to(dw, out, task * size + at, n, total, cells - cell)

    return depthwise_weight_gradient


def add_weight_gradient(x: Array, table: Array, dy: Array, grad: Array) -> None:
    """grad[cell] += Σ x[n, table[p, cell]] · dy[n, p], over images n and pixels p."""
    tasks, channels = tasks_for(dy.size, 2 * THREADS), x.shape[-1]
    dw = buffers.empty((tasks, *grad.shape))
    _weight_gradient_kernel(vectors_for(channels))(tasks, tasks, len(x), channels, x, table, dy, dw)
    accumulate(grad, dw)
