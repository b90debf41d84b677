"""Steps for transposed, grouped and dilated convolutions, on the kernels of the plain ones."""

import copy
from dataclasses import replace

import numpy as np

from minidl.fast.kernels import depthwise, matmul
from minidl.fast.kernels.channelwise import affine
from minidl.fast.kernels.joining import cut, join
from minidl.fast.kernels.moving import crop, pad, transpose
from minidl.fast.kernels.offset_tables import OVERHANG
from minidl.fast.runtime import buffers
from minidl.fast.steps.base import Compiled, Site, from_weights, no_gradient
from minidl.fast.steps.convolution import Convolution, Linear, unfinished
from minidl.layer import Array, Backward
from minidl.layers import groups
from minidl.optimizers.clipping import gradient_of


class Transposed(Linear):
    """Conv2DTranspose: the kernels of a convolution from y to x, with its two passes swapped."""

    def _stamps(self) -> Array:
        return transpose(self.layer.kernel.value.reshape(len(self.sweep.taps), -1))

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        sweep, kernel, starts = self.sweep, self.layer.kernel, self.sweep.starts(len(x))
        stamped = buffers.empty((len(x), *sweep.padded_shape[1:]))
        matmul.input_gradient(x, from_weights(self._stamps), starts, sweep.taps, sweep.run, stamped)
        y = crop(stamped, sweep.margins)
        affine(y, *from_weights(self.finish), out=y)

        def backward(dy: Array) -> Array | None:
            dstamped = pad(self.unfinish(dy, y), sweep.margins)
            if self.learns:
                matmul.add_weight_gradient(dstamped, starts, sweep.taps, x, gradient_of(kernel))
            if not self.needs_dx:
                return None
            dx, plain = buffers.empty(x.shape), unfinished(x.shape[3])
            matmul.convolve(dstamped, starts, sweep.taps, kernel.value, *plain, dx)
            return dx

        return y, backward if self.goes_backward else no_gradient


class Grouped(Compiled):
    """Conv2D with groups, as a plain convolution's step for each of them."""

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        (site,), count = chain, self.layer.groups
        *image, channels = site.shapes[0]
        self.channels, self.filters = (
            [channels // count] * count,
            [self.layer.filters // count] * count,
        )
        narrow = replace(
            site,
            shapes=((*image, self.channels[0]),),
            output_shape=(*site.output_shape[:3], self.filters[0]),
        )
        self.plain = Convolution([narrow])  # whose tables serve every group

    def _groups(self) -> list[Convolution]:
        steps = [copy.copy(self.plain) for _ in self.filters]
        for step, group in zip(steps, groups.split(self.layer), strict=True):
            step.layer = group
        return steps

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        steps = self._groups()
        shares = zip(steps, cut(x, self.channels), strict=True)
        ys, backs = zip(*(step.forward(share, training) for step, share in shares), strict=True)

        def backward(dy: Array) -> Array | None:
            dx = [back(share) for back, share in zip(backs, cut(dy, self.filters), strict=True)]
            if self.layer.trainable:
                groups.gather_gradients(self.layer, [step.layer for step in steps])
            return join(dx) if self.needs_dx else None

        return join(ys), backward if self.goes_backward else no_gradient


class DilatedDepthwise(Linear):
    """DepthwiseConv2D with dilation. The kernel sees the window's cells as one tall column."""

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        cells, (_, height, width, channels) = self.sweep.cells, self.sweep.shape
        seen_by = np.full((height * width, cells.shape[1]), -1, np.int64)
        pixel, cell = np.nonzero(cells >= 0)
        seen_by[cells[pixel, cell] // channels, cell] = pixel * channels
        self.there, self.back = _as_grid(cells, self.output_shape[1]), _as_grid(seen_by, width)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        kernel, y = self.layer.kernel, buffers.empty((len(x), *self.output_shape))
        column = kernel.value.reshape(-1, 1, self.filters, 1)
        depthwise.convolve(x, self.there, (len(column), 1), column, *from_weights(self.finish), y)

        def backward(dy: Array) -> Array | None:
            dz = self.unfinish(dy, y)
            if self.learns:
                depthwise.add_weight_gradient(x, self.sweep.cells, dz, gradient_of(kernel))
            if not self.needs_dx:
                return None
            dx, plain = buffers.empty(x.shape), unfinished(self.filters)
            depthwise.convolve(dz, self.back, (len(column), 1), column, *plain, dx)
            return dx

        return y, backward if self.goes_backward else no_gradient


def _as_grid(table: Array, width: int) -> Array:
    """(pixels, cells) as (height · cells, width): each pixel's cells one below the other."""
    grid = table.reshape(-1, width, table.shape[1]).swapaxes(1, 2).reshape(-1, width)
    return np.pad(grid, ((0, 0), (0, OVERHANG)), constant_values=-1)
