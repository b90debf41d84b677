"""Max and average pooling over any window, through a table of the offsets that each one covers."""

import math
from functools import cache

import numpy as np

from minidl.fast.kernels.channelwise import NOTHING
from minidl.fast.kernels.offset_tables import Sweep
from minidl.fast.kernels.prefetching import fetch_ahead
from minidl.fast.kernels.winners import larger
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES, vectors_for
from minidl.fast.runtime.forking import cached_property
from minidl.fast.runtime.simd import fma, full, keep_rolled, load, load_or_zeros, store, where
from minidl.fast.runtime.threads import Floats, Kernel, Offsets, share, tasks_for
from minidl.layer import Array


@cache
def _forward_kernel(vectors: int, averaging: bool) -> Kernel:
    @Kernel
    def pool(
        task: int, tasks: int, images: int, cells: int, channels: int, bordered: int, x: Floats,
        table: Offsets, factors: Floats, y: Floats, winners: Floats,
    ) -> None:  # fmt: skip
        pixels = len(table) // cells
        first, last = share(task, tasks, images * pixels)
        for image in range(first // pixels, -(-last // pixels)):
            for pixel in range(max(first - image * pixels, 0), min(last - image * pixels, pixels)):
                out = (image * pixels + pixel) * channels
                for at in range(0, channels, vectors * LANES):
                    n, source = channels - at, image * (len(x) // images) + at
                    best, winner = full(1, vectors, -math.inf), full(1, vectors, 0.0)
                    result = winner if averaging else best
                    for cell in range(cells):
                        keep_rolled()
                        offset = table[np.uintp(pixel * cells + cell)]
                        if offset < 0 and not bordered:
                            continue
                        value = load_or_zeros(x, offset, source, n, vectors)
                        if averaging:
                            result = result + value * factors[np.uintp(pixel)]
                        elif not len(factors):
                            result, winner = larger(result, winner, value, cell)
                        else:
                            score = value * load(factors, 0, at, n, vectors)
                            result = larger(best, result, score, value)[1]
                            best, winner = larger(best, winner, score, cell)
                    fetch_ahead(y, out + at)
                    store(y, out, at, n, result)
                    if len(winners):
                        fetch_ahead(winners, out + at)
                        store(winners, out, at, n, winner)

    return pool


@cache
def _backward_kernel(vectors: int, averaging: bool) -> Kernel:
    @Kernel
    def unpool(
        task: int, tasks: int, images: int, most: int, channels: int, dy: Floats, table: Offsets,
        winners: Floats, marks: Floats, x: Floats, slope: Floats, offset: Floats, dx: Floats,
    ) -> None:  # fmt: skip
        pixels, size = len(table) // most, len(dy) // images
        first, last = share(task, tasks, images)
        for image in range(first, last):
            for pixel in range(pixels):
                for at in range(0, channels, vectors * LANES):
                    n, source = channels - at, image * size + at
                    out, total = (image * pixels + pixel) * channels + at, full(1, vectors, 0.0)
                    fetch_ahead(dx, out)
                    if len(x):
                        fetch_ahead(x, out)
                        total = fma(
                            load(x, 0, out, n, vectors),
                            load(slope, 0, at, n, vectors),
                            load(offset, 0, at, n, vectors),
                        )
                    for k in range(pixel * most, (pixel + 1) * most):
                        keep_rolled()
                        window, mark = table[np.uintp(k)], marks[np.uintp(k)]
                        g = load_or_zeros(dy, window, source, n, vectors)
                        if averaging:
                            total = fma(g, mark, total)
                        else:
                            fetch_ahead(winners, window + source)
                            won = load_or_zeros(winners, window, source, n, vectors)
                            total = total + where(won != mark, 0.0, g)
                    store(dx, 0, out, n, total)

    return unpool


class Pooler:
    """Pools images of one shape."""

    def __init__(self, sweep: Sweep, averaging: bool) -> None:
        self.sweep, self.averaging = sweep, averaging
        self.bordered = sweep.window.padding == "valid"  # then any padding is zeros, which count
        self.shares = _fixed(1 / ((sweep.cells >= 0) | self.bordered).sum(axis=1))
        self._kind = vectors_for(sweep.channels, 2), averaging

    def forward(self, x: Array, goes_backward: bool, scale: Array = NOTHING) -> tuple[Array, Array]:
        """Each window's mean; or else the x at which x · scale is largest, and its cell."""
        cells, y = self.sweep.cells, buffers.empty((len(x), *self.sweep.positions, x.shape[3]))
        winners = buffers.empty(y.shape) if goes_backward and not self.averaging else NOTHING
        tasks, factors = tasks_for(x.size, x.size), self.shares if self.averaging else scale
        _forward_kernel(*self._kind)(
            tasks, tasks, len(x), cells.shape[1], x.shape[3], int(self.bordered), x, cells, factors,
            y, winners,
        )  # fmt: skip
        return y, winners

    def backward(self, dy: Array, winners: Array, line: tuple[Array, ...] = ()) -> Array:
        """dx. Batch norm gives a `line` (x, slope, offset), to add x · slope + offset to it."""
        (windows, marks), dx = self._back, buffers.empty((len(dy), *self.sweep.shape[1:]))
        tasks = tasks_for(dx.size, len(dx), 1 << 12)
        _backward_kernel(*self._kind)(
            tasks, tasks, len(dx), windows.shape[1], dx.shape[3], dy, windows, winners, marks,
            *(line or [NOTHING] * 3), dx,
        )  # fmt: skip
        return dx

    @cached_property
    def _back(self) -> tuple[Array, Array]:
        """For each pixel, the offsets of the windows that cover it, or −1. Beside each is the
        pixel's share of that window's mean, or else its cell in the window."""
        (_, height, width, channels), cells = self.sweep.shape, self.sweep.cells
        window, cell = np.nonzero(cells >= 0)
        order = np.argsort(cells[window, cell], kind="stable")
        window, cell = window[order], cell[order]
        pixel = cells[window, cell] // channels
        rank = np.arange(len(pixel)) - np.searchsorted(pixel, pixel)  # among that pixel's windows
        windows = np.full((height * width, rank.max(initial=0) + 1), -1, np.int64)
        marks = np.zeros(windows.shape)
        windows[pixel, rank] = window * channels
        marks[pixel, rank] = self.shares[window] if self.averaging else cell
        return windows, _fixed(marks)


def _fixed(values: Array) -> Array:
    """A read-only copy, which a replay takes for a constant."""
    fixed = values.astype(np.float32, order="C")
    fixed.flags.writeable = False
    return fixed
