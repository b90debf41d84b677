"""Pooling over a sequence (batch, steps, channels), such as the patches of an image."""

import numpy as np

from minidl.layer import Array, Backward, Shape, expect_rank
from minidl.layers.pooling import GlobalPooling


class GlobalAveragePooling1D(GlobalPooling):
    """y is the mean of each channel over the steps."""

    per_sample = True

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, _, channels = expect_rank(input_shape, 3)
        return (batch, 1, channels) if self.keepdims else (batch, channels)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        batch, steps, channels = x.shape
        y = x.mean(axis=1, keepdims=self.keepdims)
        return y, lambda dy: np.repeat(dy.reshape(batch, 1, channels) / steps, steps, axis=1)
