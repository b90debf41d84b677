"""Max and average pooling over any window, through a table of the offsets that each one covers."""

import math
from functools import cache

import numpy as np

from minidl.fast.kernels.activations import larger
from minidl.fast.kernels.channelwise import NOTHING
from minidl.fast.kernels.moving import clear
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES, vectors_for
from minidl.fast.runtime.simd import add_to, full, keep_rolled, load, store, where
from minidl.fast.runtime.threads import Floats, Kernel, Offsets, share, tasks_for
from minidl.layer import Array, Shape


@cache
def _forward_kernel(vectors: int, averaging: bool) -> Kernel:
    @Kernel
    def pool(
        task: int, tasks: int, images: int, cells: int, channels: int, x: Floats, table: Offsets,
        factors: Floats, y: Floats, winners: Floats,
    ) -> None:  # fmt: skip
        pixels = len(table) // cells
        first, last = share(task, tasks, images)
        for image in range(first, last):
            for pixel in range(pixels):
                out = (image * pixels + pixel) * channels
                for at in range(0, channels, vectors * LANES):
                    n, source = channels - at, image * (len(x) // images) + at
                    best, winner = full(1, vectors, -math.inf), full(1, vectors, 0.0)
                    result = winner if averaging else best
                    for cell in range(cells):
                        keep_rolled()
                        offset = table[np.uintp(pixel * cells + cell)]
                        if offset < 0:
                            continue
                        value = load(x, offset, source, n, vectors)
                        if averaging:
                            result = result + value * factors[np.uintp(pixel)]
                        else:
                            score = value * load(factors, 0, at, n, vectors)
                            result = larger(best, result, score, value)[1]
                            best, winner = larger(best, winner, score, cell)
                    store(y, out, at, n, result)
                    if len(winners):
                        store(winners, out, at, n, winner)

    return pool


@cache
def _backward_kernel(vectors: int, averaging: bool) -> Kernel:
    @Kernel
    def unpool(
        task: int, tasks: int, images: int, cells: int, channels: int, dy: Floats, table: Offsets,
        factors: Floats, fresh: int, dx: Floats,
    ) -> None:  # fmt: skip
        pixels, size = len(table) // cells, len(dx) // images
        first, last = share(task, tasks, images)
        for image in range(first, last):
            clear(dx, image * size, (image + fresh) * size)
            # Cells are outermost, so that a write does not wait for an overlapping one before it.
            for cell in range(cells):
                for at in range(0, channels, vectors * LANES):
                    n = channels - at
                    for pixel in range(pixels):
                        keep_rolled()
                        offset = table[np.uintp(pixel * cells + cell)]
                        out = (image * pixels + pixel) * channels
                        g = load(dy, out, at, n, vectors)
                        if averaging:
                            g = g * factors[np.uintp(pixel)]
                        else:
                            g = where(load(factors, out, at, n, vectors) != cell, 0.0, g)
                        add_to(dx, offset, image * size + at, n, g, offset >= 0)

    return unpool


class Pooler:
    """Pools images of one shape. `cells` is the table, and `output_shape` that of one sample."""

    def __init__(self, cells: Array, output_shape: Shape, averaging: bool) -> None:
        self.cells, self.output_shape, self.averaging = cells, output_shape, averaging
        self.shares = (1 / (cells >= 0).sum(axis=1)).astype(np.float32)
        self.shares.flags.writeable = False
        self._kind = vectors_for(output_shape[-1], 2), averaging

    def _common(self, images: Array) -> tuple[int, ...]:
        tasks = tasks_for(images.size, len(images), 1 << 12)
        return tasks, tasks, len(images), self.cells.shape[1], images.shape[-1]

    def forward(self, x: Array, scale: Array, goes_backward: bool) -> tuple[Array, Array]:
        """Each window's mean; or else the x at which x · scale is largest, and its cell."""
        y = buffers.empty((len(x), *self.output_shape))
        winners = buffers.empty(y.shape) if goes_backward and not self.averaging else NOTHING
        factors = self.shares if self.averaging else scale
        _forward_kernel(*self._kind)(*self._common(x), x, self.cells, factors, y, winners)
        return y, winners

    def backward(self, dy: Array, winners: Array, dx: Array, fresh: bool = True) -> Array:
        """Write the gradient to dx or, unless that is `fresh`, add it to what is there."""
        factors = self.shares if self.averaging else winners
        _backward_kernel(*self._kind)(*self._common(dx), dy, self.cells, factors, int(fresh), dx)
        return dx
