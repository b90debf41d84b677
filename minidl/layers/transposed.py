"""Transposed convolution: a convolution's two passes, swapped, so that the image grows."""

from typing import Any

import numpy as np

from minidl import initializers
from minidl.initializers import Initializer
from minidl.layer import Array, Backward, Shape, expect_channels, expect_rank
from minidl.layers.activations import activated
from minidl.layers.convolution_base import Convolution, Size
from minidl.layers.dense import rows
from minidl.layers.window import crop, pad
from minidl.support.arguments import positive


class Conv2DTranspose(Convolution):
    """Each pixel stamps the kernel: y[n, r·stride + i, c·stride + j] += kernel[i, j] @ x[n, r, c].

    The kernel is (rows, columns, filters, channels). y has a size that Conv2D with the same window
    would turn into the size of x. With strides there are several, and `output_padding` picks one.
    """

    per_sample = True

    def __init__(
        self,
        filters: int,
        kernel_size: Size,
        strides: Size = 1,
        padding: str = "valid",
        output_padding: Size | None = None,
        *,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: str | Initializer = "glorot_uniform",
        bias_initializer: str | Initializer = "zeros",
        **options: Any,
    ) -> None:
        super().__init__(
            kernel_size, strides, padding, activation, use_bias, bias_initializer, **options
        )
        self.filters = positive("filters", filters)
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.output_padding = None
        if output_padding is not None:
            self.output_padding = np.broadcast_to(output_padding, 2).tolist()
            for extra, size, stride in self._axes():
                least = int(self.padding == "same" and size % 2 == 0)
                if not (isinstance(extra, int) and least <= extra < stride):
                    raise ValueError(
                        f"output_padding must be a whole number, at least {least} and below the "
                        f"stride of {stride}; got {output_padding!r}."
                    )

    def _axes(self) -> list[tuple[Any, int, int]]:
        extras = self.output_padding or (None, None)
        return list(zip(extras, self.window.size, self.strides, strict=True))

    def build(self, input_shape: Shape) -> None:
        channels = expect_channels(expect_rank(input_shape, 4))
        self._add_weights((self.filters, channels), self.filters, self.kernel_initializer)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        expect_channels(expect_rank(input_shape, 4), self.kernel.shape[3])
        sizes = []
        for n, (extra, size, stride) in zip(input_shape[1:3], self._axes(), strict=True):
            last = size if self.padding == "valid" else size % 2  # what the last pixel adds
            last = max(last, stride) if extra is None else last + extra
            sizes.append(n and (n - 1) * stride + last)
        return (input_shape[0], *sizes, self.filters)

    @activated
    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        shape = self.compute_output_shape(x.shape)
        margins, taps = self.window.margins(shape), self.window.taps(shape)
        padded = pad(np.zeros(shape, x.dtype), margins)
        for cell, shifted in taps.items():
            padded[shifted] += x @ self.kernel.value[cell].T
        if self.use_bias:
            padded += self.bias.value

        def backward(dy: Array) -> Array:
            dpadded, dx = pad(dy, margins), np.zeros_like(x)
            for cell, shifted in taps.items():
                self.kernel.grad[cell] += rows(dpadded[shifted]).T @ rows(x)
                dx += dpadded[shifted] @ self.kernel.value[cell]
            if self.use_bias:
                self.bias.grad += rows(dy).sum(axis=0)
            return dx

        return crop(padded, margins), backward
