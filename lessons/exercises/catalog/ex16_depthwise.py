"""Depthwise convolution: one small filter for each channel.

An ordinary convolution mixes all channels at every cell of its window. A depthwise one keeps them
apart, so the matrix product becomes a plain multiplication, and the kernel is (3, 3, channels).
With 100 channels that is a hundredth of the work, which is why EfficientNet is made of these.
"""

import numpy as np

from lessons.exercises.checking import Student, expect_layer, noise
from minidl.layer import Backward, Layer, Shape


class DepthwiseConv2D(Layer):
    def build(self, input_shape: Shape) -> None:
        self.kernel = self.add_weight("kernel", (3, 3, input_shape[-1]))

    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        batch, height, width = len(x), x.shape[1] - 2, x.shape[2] - 2
        y = np.zeros((batch, height, width, x.shape[3]), x.dtype)
        for i, j in np.ndindex(3, 3):
            y += x[:, i : i + height, j : j + width] * self.kernel.value[i, j]

        def backward(dy: np.ndarray) -> np.ndarray:
            # solution
            dx = np.zeros_like(x)
            for i, j in np.ndindex(3, 3):
                shifted = np.s_[:, i : i + height, j : j + width]
                self.kernel.grad[i, j] += (x[shifted] * dy).sum(axis=(0, 1, 2))
                dx[shifted] += dy * self.kernel.value[i, j]
            return dx
            # end

        return y, backward


# ---- for the checker ----

HINTS = [
    "Keep the loop of your Conv2D. In a product a * b, the gradient of a is dy * b.",
    "kernel[i, j] was broadcast over batch, rows and columns, so sum its gradient over those.",
]


def check(student: Student) -> None:
    for x in (noise(2, 5, 7, 3), noise(1, 4, 3, 2)):
        expect_layer(student.DepthwiseConv2D(), DepthwiseConv2D(), x)
