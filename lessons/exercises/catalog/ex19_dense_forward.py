"""Dense, both passes: the first layer that is all yours.

Each of the layer's outputs, called units, is a weighted sum of its inputs, plus a bias.
kernel[i, j] is the weight from input i to unit j, and bias[j] is added to unit j. Read their
numbers with `.value`, and add to their gradients with `.grad += ...`.

Write all of `forward`, with its `backward` inside, and end with `return y, backward`.

One thing is new. x may have any number of axes, and the layer works on the last one. A
transformer, for instance, holds each sample as several vectors, called tokens. With Dense(4):

    x: (5, 3)       5 samples of 3 inputs               y: (5, 4)
    x: (2, 5, 3)    2 samples of 5 tokens of 3 inputs   y: (2, 5, 4)

In both, the kernel is (3, 4) and the bias is (4,). All 10 tokens use the same weights, so they
count just as 10 samples would. x.reshape(-1, 3) lays them out as a table of 10 rows.

The two likeliest slips:
- Code that works for two axes only. With three, `x.T` and `sum(axis=0)` do something else.
- `=` in place of `+=` on a gradient. A layer that is used twice must add up both gradients.
"""

import numpy as np

from lessons.exercises.checking import Slip, Student, expect_close, expect_layer, forward, noise
from minidl.layer import Backward, Layer, Shape


class Dense(Layer):
    def __init__(self, units: int) -> None:
        super().__init__()
        self.units = units

    def build(self, input_shape: Shape) -> None:
        self.kernel = self.add_weight("kernel", (input_shape[-1], self.units))
        self.bias = self.add_weight("bias", (self.units,), "zeros")

    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        # solution
        y = x @ self.kernel.value + self.bias.value

        def backward(dy: np.ndarray) -> np.ndarray:
            x_rows, dy_rows = x.reshape(-1, x.shape[-1]), dy.reshape(-1, self.units)
            self.kernel.grad += x_rows.T @ dy_rows
            self.bias.grad += dy_rows.sum(axis=0)
            return dy @ self.kernel.value.T

        return y, backward
        # end


# ---- for the checker ----

HINTS = [
    "`x @ matrix` works on the last axis of x, however many axes come before it. So y and dx need "
    "no reshaping.",
    "For the weights, reshape x to (-1, inputs) and dy to (-1, units). Then their gradients are "
    "those of the exercise dense.",
]

TWO_AXES = Slip(
    "two axes only",
    "It is right when x has two axes, and wrong when it has more. For the weights' gradients, "
    "first reshape x to (-1, inputs) and dy to (-1, units).",
)


def check(student: Student) -> None:
    x, advice = noise(5, 3), "Multiply by the kernel, then add the bias."
    expect_close("y", forward(student.Dense(4), x)[0], forward(Dense(4), x)[0], advice)
    expect_layer(student.Dense(4), Dense(4), x)  # this recognises = in place of +=
    with TWO_AXES.explains_failure():
        for x in (noise(2, 5, 3), noise(2, 2, 3, 5)):
            expect_layer(student.Dense(4), Dense(4), x)
