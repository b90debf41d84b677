"""Convolution: a dense layer for each cell of the window.

x is (batch, height, width, channels), and the kernel is (3, 3, channels, filters). For the cell
(i, j) of the window, `forward` shifts the image by (i, j) and multiplies every pixel's channels
by the matrix kernel[i, j]. That is nine dense layers, added up.

So go round the same loop, and do for each cell what you did for Dense. Two things are new. Every
position of every image counts as a sample. And the nine slices of x overlap.
"""

import numpy as np

from lessons.exercises.checking import Student, expect_layer, noise
from minidl.layer import Backward, Layer, Shape


class Conv2D(Layer):
    def __init__(self, filters: int) -> None:
        super().__init__()
        self.filters = filters

    def build(self, input_shape: Shape) -> None:
        self.kernel = self.add_weight("kernel", (3, 3, input_shape[-1], self.filters))
        self.bias = self.add_weight("bias", (self.filters,), "zeros")

    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        batch, height, width = len(x), x.shape[1] - 2, x.shape[2] - 2
        y = np.zeros((batch, height, width, self.filters), x.dtype) + self.bias.value
        for i, j in np.ndindex(3, 3):
            y += x[:, i : i + height, j : j + width] @ self.kernel.value[i, j]

        def backward(dy: np.ndarray) -> np.ndarray:  # dy: (batch, height, width, filters)
            # solution
            dx, dy_rows = np.zeros_like(x), dy.reshape(-1, self.filters)
            for i, j in np.ndindex(3, 3):
                x_rows = x[:, i : i + height, j : j + width].reshape(-1, x.shape[3])
                self.kernel.grad[i, j] += x_rows.T @ dy_rows
                dx[:, i : i + height, j : j + width] += dy @ self.kernel.value[i, j].T
            self.bias.grad += dy_rows.sum(axis=0)
            return dx
            # end

        return y, backward


# ---- for the checker ----

HINTS = [
    "Reshape the slice of x to (-1, channels) and dy to (-1, filters). Now kernel.grad[i, j] and "
    "bias.grad are just as in Dense.",
    "Start dx from zeros. Each cell adds dy @ kernel[i, j].T to the slice that it read from.",
]


def check(student: Student) -> None:
    expect_layer(student.Conv2D(4), Conv2D(4), noise(2, 5, 7, 3))
    expect_layer(student.Conv2D(2), Conv2D(2), noise(1, 3, 4, 1))
