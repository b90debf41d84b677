"""Convolution: for each cell of the window, one shifted slice of the input times its weights."""

from typing import Any

import numpy as np

from minidl import initializers
from minidl.initializers import Initializer
from minidl.layer import Array, Backward, Shape, expect_channels, expect_rank
from minidl.layers.activations import activated
from minidl.layers.convolution_base import Convolution, Size
from minidl.layers.dense import rows
from minidl.layers.groups import in_groups, per_group
from minidl.layers.window import crop, pad
from minidl.support.arguments import positive


class Conv2D(Convolution):
    """y[n, r, c] = Σᵢⱼ x[n, r·stride + i, c·stride + j] @ kernel[i, j] + bias.

    x is (batch, height, width, channels), and the kernel (rows, columns, channels, filters).
    """

    def __init__(
        self,
        filters: int,
        kernel_size: Size,
        strides: Size = 1,
        padding: str = "valid",
        *,
        groups: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: str | Initializer = "glorot_uniform",
        bias_initializer: str | Initializer = "zeros",
        **options: Any,
    ) -> None:
        super().__init__(
            kernel_size, strides, padding, activation, use_bias, bias_initializer, **options
        )
        self.filters, self.groups = positive("filters", filters), positive("groups", groups)
        self.kernel_initializer = initializers.get(kernel_initializer)

    def build(self, input_shape: Shape) -> None:
        channels = per_group(expect_channels(expect_rank(input_shape, 4)), self)
        self._add_weights((channels, self.filters), self.filters, self.kernel_initializer)

    @activated
    @in_groups
    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        margins, taps = self.window.margins(x.shape), self.window.taps(x.shape)
        padded = pad(x, margins)
        y = np.zeros(self.compute_output_shape(x.shape), x.dtype)
        for cell, shifted in taps.items():
            y += padded[shifted] @ self.kernel.value[cell]
        if self.use_bias:
            y += self.bias.value

        def backward(dy: Array) -> Array:
            dpadded = np.zeros_like(padded)
            for cell, shifted in taps.items():
                self.kernel.grad[cell] += rows(padded[shifted]).T @ rows(dy)
                dpadded[shifted] += dy @ self.kernel.value[cell].T
            if self.use_bias:
                self.bias.grad += rows(dy).sum(axis=0)
            return crop(dpadded, margins)

        return y, backward


class DepthwiseConv2D(Convolution):
    """Filters each channel by itself: y[n, r, c, k] = Σᵢⱼ x[n, r + i, c + j, k] · kernel[i, j, k].

    The kernel is (rows, columns, channels, depth_multiplier). Filter m of channel k becomes output
    channel k · depth_multiplier + m.
    """

    per_sample = True

    def __init__(
        self,
        kernel_size: Size,
        strides: Size = 1,
        padding: str = "valid",
        depth_multiplier: int = 1,
        *,
        activation: Any = None,
        use_bias: bool = True,
        depthwise_initializer: str | Initializer = "glorot_uniform",
        bias_initializer: str | Initializer = "zeros",
        **options: Any,
    ) -> None:
        super().__init__(
            kernel_size, strides, padding, activation, use_bias, bias_initializer, **options
        )
        self.depth_multiplier = positive("depth_multiplier", depth_multiplier)
        self.depthwise_initializer = initializers.get(depthwise_initializer)

    def build(self, input_shape: Shape) -> None:
        channels, copies = expect_channels(expect_rank(input_shape, 4)), self.depth_multiplier
        self._add_weights((channels, copies), channels * copies, self.depthwise_initializer)

    @activated
    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        margins, taps = self.window.margins(x.shape), self.window.taps(x.shape)
        padded = pad(x, margins)
        y = np.zeros(self.compute_output_shape(x.shape), x.dtype)
        split = (*y.shape[:3], x.shape[3], self.depth_multiplier)
        for cell, shifted in taps.items():
            y += (padded[shifted][..., None] * self.kernel.value[cell]).reshape(y.shape)
        if self.use_bias:
            y += self.bias.value

        def backward(dy: Array) -> Array:
            dpadded, dsplit = np.zeros_like(padded), dy.reshape(split)
            for cell, shifted in taps.items():
                self.kernel.grad[cell] += (padded[shifted][..., None] * dsplit).sum(axis=(0, 1, 2))
                dpadded[shifted] += (dsplit * self.kernel.value[cell]).sum(axis=-1)
            if self.use_bias:
                self.bias.grad += rows(dy).sum(axis=0)
            return crop(dpadded, margins)

        return y, backward
