"""Pooling: the maximum or the mean of each window, or of the whole image."""

from typing import Any

import numpy as np

from minidl import ops
from minidl.layer import Array, Backward, Layer, Shape, expect_rank
from minidl.layers.window import Window, crop, pad
from minidl.support.arguments import one_of, pair


class Pooling(Layer):
    """A window without weights, which by default moves by its own size."""

    def __init__(
        self,
        pool_size: int | tuple[int, int] = 2,
        strides: int | tuple[int, int] | None = None,
        padding: str = "valid",
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.pool_size = pair("pool_size", pool_size)
        self.strides = self.pool_size if strides is None else pair("strides", strides)
        self.padding = one_of("padding", str(padding).lower(), "valid", "same")

    @property
    def window(self) -> Window:
        return Window(self.pool_size, self.strides, self.padding)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], *self.window.positions(input_shape), input_shape[3])


class MaxPooling2D(Pooling):
    """y is the largest value of each window. The first such value gets the whole gradient."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        margins, taps = self.window.margins(x.shape), self.window.taps(x.shape).values()
        padded = pad(x, margins, fill=-np.inf)
        candidates = np.stack([padded[shifted] for shifted in taps])  # (cells, *y.shape)

        def backward(dy: Array) -> Array:
            winner, dpadded = candidates.argmax(axis=0), np.zeros_like(padded)
            for cell, shifted in enumerate(taps):
                dpadded[shifted] += dy * (winner == cell)
            return crop(dpadded, margins)

        return candidates.max(axis=0), backward


class AveragePooling2D(Pooling):
    """y is the mean of each window, not counting padding."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        margins, taps = self.window.margins(x.shape), self.window.taps(x.shape).values()
        padded, real = pad(x, margins), pad(np.ones_like(x[:1, :, :, :1]), margins)
        count = sum(real[shifted] for shifted in taps)

        def backward(dy: Array) -> Array:
            dpadded = np.zeros_like(padded)
            for shifted in taps:
                dpadded[shifted] += dy / count
            return crop(dpadded, margins)

        return np.sum([padded[shifted] for shifted in taps], axis=0) / count, backward


class GlobalPooling(Layer):
    """(batch, height, width, channels) to (batch, channels); `keepdims` leaves 1×1 images."""

    def __init__(self, *, keepdims: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.keepdims = keepdims

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, _, _, channels = expect_rank(input_shape, 4)
        return (batch, 1, 1, channels) if self.keepdims else (batch, channels)


class GlobalAveragePooling2D(GlobalPooling):
    """y is the mean of each channel over the image."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return ops.mean.formula(x, (1, 2), self.keepdims)


class GlobalMaxPooling2D(GlobalPooling):
    """y is the largest value of each channel. Equal largest values share the gradient."""

    per_sample = True

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return ops.max.formula(x, (1, 2), self.keepdims)
