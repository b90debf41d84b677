"""Steps for dense layers and convolutions, with the layers around them fused in."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from minidl import layers
from minidl.fast.kernels import depthwise, matmul, selecting, sparse
from minidl.fast.kernels.activations import ACTIVATING, IDENTITY, Activation, activation_of
from minidl.fast.kernels.channelwise import (
    NOTHING,
    activation_backward,
    check_addable,
    constant,
    sums,
)
from minidl.fast.kernels.moving import crop, pad, transpose
from minidl.fast.kernels.offset_tables import NO_MARGINS, Sweep
from minidl.fast.kernels.summing import accumulate
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.forking import cached_property
from minidl.fast.steps.base import Compiled, Site, from_weights, no_gradient
from minidl.fast.steps.normalization import folded
from minidl.layer import Array, Backward
from minidl.layers import (
    BatchNormalization,
    Conv2D,
    Dense,
    DepthwiseConv2D,
    ZeroPadding2D,
)
from minidl.layers.window import Window
from minidl.optimizers.clipping import gradient_of

DENSE = Dense, layers.EinsumDense
ONE_PIXEL = Window((1, 1), (1, 1), "valid")


def unfinished(channels: int) -> tuple[Array, Array, Activation]:
    """The scale, shift and activation that leave a sum as it is."""
    return constant(1.0, channels), constant(0.0, channels), IDENTITY


class Linear(Compiled):
    """y = activation(norm(the layer's sum + bias)), all done before y is stored."""

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        self.layer = self.find(*DENSE, Conv2D, DepthwiseConv2D, layers.Conv2DTranspose)
        self.has_bias, self.learns = hasattr(self.layer, "bias"), self.layer.trainable
        self.norm, self.activation_layer = self.find(BatchNormalization), self.find(*ACTIVATING)
        self.filters = self.output_shape[-1]
        shape, border = chain[0].shapes[0], self.find(ZeroPadding2D)
        if type(self.layer) in DENSE:
            self.sweep = Sweep(ONE_PIXEL, (None, 1, math.prod(shape[1:-1]), shape[-1]))
        elif type(self.layer) is layers.Conv2DTranspose:  # its window moves over the output
            self.sweep = Sweep(self.layer.window, chain[0].output_shape)
        else:
            self.sweep = Sweep(self.layer.window, shape, border.padding if border else NO_MARGINS)
        self.ones, self.zeros = constant(1.0, self.filters), constant(0.0, self.filters)

    def finish(self) -> tuple[Array, Array, Activation]:
        """The scale, shift and activation that follow the sum."""
        activation = activation_of(self.activation_layer) or IDENTITY
        if self.norm is None:
            return (
                self.ones,
                self.layer.bias.value if self.has_bias else self.zeros,
                activation,
            )
        norm, bias = self.norm, self.layer.bias.value if self.has_bias else NOTHING
        numbers = folded(norm, norm.moving_mean.value, norm.moving_variance.value, bias)
        return numbers[0], numbers[1], activation

    def unfinish(self, dy: Array, y: Array) -> Array:
        """Go back through the bias and the activation: a clip, whose slope y itself shows."""
        learns_bias = self.has_bias and self.learns
        if activation := activation_of(self.activation_layer):
            dy, total = activation_backward(dy, y, activation)
        elif learns_bias:
            total = sums(dy, dy)[0, 0]
        if learns_bias:
            accumulate(gradient_of(self.layer.bias), total)
        return dy


class Convolution(Linear):
    """Dense or Conv2D. If nothing goes backward, it may add a shortcut before the activation."""

    def operands(self, given: Any) -> tuple[Array, Array]:
        """x, and the shortcut or nothing."""
        if not isinstance(given, tuple):
            return given, NOTHING
        x, shortcut = given
        check_addable((len(x), *self.output_shape), shortcut.shape)
        return x, shortcut

    def forward(self, given: Any, training: bool) -> tuple[Array, Backward]:
        x, shortcut = self.operands(given)
        padded, y = self.padded(x), buffers.empty((len(x), *self.output_shape))
        self.convolve(padded, y, shortcut)

        def backward(dy: Array) -> Array | None:
            dz = self.unfinish(dy, y)
            if self.learns:
                self.add_weight_gradient(padded, dz)
            return self.input_gradient(dz) if self.needs_dx else None

        return y, backward if self.goes_backward else no_gradient

    def padded(self, x: Array) -> Array:
        return pad(x, self.sweep.margins)

    def convolve(self, padded: Array, y: Array, shortcut: Array) -> None:
        starts, taps, w = self.sweep.starts(len(y)), self.sweep.taps, self.layer.kernel.value
        matmul.convolve(padded, starts, taps, w, *from_weights(self.finish), y, other=shortcut)

    def add_weight_gradient(self, padded: Array, dz: Array) -> None:
        patches = self.sweep.starts(len(dz)), self.sweep.taps
        matmul.add_weight_gradient(padded, *patches, dz, gradient_of(self.layer.kernel))

    def input_gradient(self, dz: Array) -> Array:
        sweep, wt = self.sweep, transpose(self.layer.kernel.value.reshape(-1, self.filters))
        if self._reverse is None:
            dx = buffers.empty((len(dz), *sweep.padded_shape[1:]))
            matmul.input_gradient(dz, wt, sweep.starts(len(dz)), sweep.taps, sweep.run, dx)
            return crop(dx, sweep.margins)
        (back, taps), dx = self._reverse, buffers.empty((len(dz), *self.chain[0].shapes[0][1:]))
        plain = unfinished(sweep.channels)
        matmul.convolve(pad(dz, back.margins), back.starts(len(dz)), taps, wt, *plain, dx)
        return dx

    @cached_property
    def _reverse(self) -> tuple[Sweep, Array] | None:
        """Where the layer keeps the image's size, dx is dz convolved with the flipped kernel.

        That is quicker than adding up overlapping patches, if the channels fill a vector.
        """
        sweep, size = self.sweep, self.sweep.window.size
        keeps_size = sweep.window.strides == (1, 1) and sweep.positions == sweep.shape[1:3]
        if not keeps_size or (size != (1, 1) and sweep.channels < LANES):
            return None
        border = tuple((after, before) for before, after in sweep.margins)
        back = Sweep(
            replace(sweep.window, padding="valid"), (None, *sweep.positions, self.filters), border
        )
        # The rows of the transposed kernel go filter by filter, and within each, cell by cell.
        return back, back.taps.reshape(-1, self.filters)[::-1].T.ravel()


class PooledConvolution(Linear):
    """Conv2D and then 2×2 max pooling. The full-size image between them is never stored."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        padded, (y, winners) = pad(x, self.sweep.margins), self.results(len(x))
        matmul.convolve(
            padded, self._starts(len(x)), self.sweep.taps, self.layer.kernel.value,
            *from_weights(self.finish), y, winners,
        )  # fmt: skip
        return y, partial(self.backward, padded, winners) if self.goes_backward else no_gradient

    def results(self, batch: int) -> tuple[Array, Array]:
        """Room for y, and for the winner of each window if a backward pass will want them."""
        y = buffers.empty((batch, *self.output_shape))
        return y, buffers.empty(y.shape if self.goes_backward else (0,), np.int32)

    def backward(self, padded: Array, winners: Array, dy: Array) -> Array | None:
        kernel, starts = self.layer.kernel, self._starts(len(dy))
        if self.needs_dx or not selecting.pays(kernel.shape, self.sweep.window.strides):
            dw, dbias, dx = sparse.pooled_backward(
                padded, starts, kernel.value, winners, dy, self.needs_dx
            )
        else:
            dw, dbias = selecting.gradients(padded, starts, kernel.shape, winners, dy)
        if self.learns:
            accumulate(gradient_of(kernel), dw)
            if self.has_bias:
                accumulate(gradient_of(self.layer.bias), dbias)
        return crop(dx, self.sweep.margins) if self.needs_dx else None

    def _starts(self, batch: int) -> Array:
        return self.sweep.starts(batch, self.chain[-1].layer.window)


class Depthwise(Linear):
    """DepthwiseConv2D with one filter for each channel."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        sweep, kernel = self.sweep, self.layer.kernel
        y = buffers.empty((len(x), *self.output_shape))
        depthwise.convolve(
            x, sweep.grid, sweep.window.strides, kernel.value, *from_weights(self.finish), y
        )

        def backward(dy: Array) -> Array | None:
            dz = self.unfinish(dy, y)
            if self.learns:
                depthwise.add_weight_gradient(x, sweep.cells, dz, gradient_of(kernel))
            if not self.needs_dx:
                return None
            dx, flipped = buffers.empty(x.shape), kernel.value[::-1, ::-1]
            plain = unfinished(self.filters)
            depthwise.convolve(dz, sweep.inverse_grid, (1, 1), flipped, *plain, dx)
            return dx

        return y, backward if self.goes_backward else no_gradient
