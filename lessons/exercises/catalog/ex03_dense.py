"""Dense: gradients for the weights as well as for the input.

    y = x @ kernel + bias       x: (batch, inputs)   kernel: (inputs, units)   bias: (units,)

A weight has a `.value` and a `.grad` of the same shape. `backward` now has three jobs:

1. add dL/dkernel to self.kernel.grad,
2. add dL/dbias to self.bias.grad,
3. return dL/dx.

Add with +=, because a layer may be used more than once before the weights are updated.
"""

import numpy as np

from lessons.exercises.checking import Student, expect_layer, noise
from minidl.layer import Backward, Layer, Shape


class Dense(Layer):
    def __init__(self, units: int) -> None:
        super().__init__()
        self.units = units

    def build(self, input_shape: Shape) -> None:
        self.kernel = self.add_weight("kernel", (input_shape[-1], self.units))
        self.bias = self.add_weight("bias", (self.units,), "zeros")

    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        y = x @ self.kernel.value + self.bias.value

        def backward(dy: np.ndarray) -> np.ndarray:  # dy: (batch, units)
            # solution
            self.kernel.grad += x.T @ dy
            self.bias.grad += dy.sum(axis=0)
            return dy @ self.kernel.value.T
            # end

        return y, backward


# ---- for the checker ----

HINTS = [
    "One entry is y[n, j] = sum over i of x[n, i] * kernel[i, j], plus bias[j]. Which entries "
    "of y does kernel[i, j] touch? Which does bias[j] touch?",
    "Let the shapes guide you. Only one product of x and dy, with a transpose, has the kernel's "
    "shape. Only one product of dy and the kernel has the shape of x.",
    "Every sample in the batch uses the bias, so its gradient is dy summed over axis 0.",
]


def check(student: Student) -> None:
    expect_layer(student.Dense(4), Dense(4), noise(5, 3))
    expect_layer(student.Dense(3), Dense(3), noise(1, 3))
