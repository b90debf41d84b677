"""Find the bug: a layer whose shapes all fit.

This layer mixes its features through a square matrix, and adds the result to its input. It runs
without complaint, and a network that uses it even learns a little. One line of `backward` is
wrong. Run the check, read what it says, and mend the line.
"""

import numpy as np

from lessons.exercises.checking import Student, expect_layer, noise
from minidl.layer import Backward, Layer, Shape


class Mixing(Layer):
    def build(self, input_shape: Shape) -> None:
        self.matrix = self.add_weight("matrix", (input_shape[-1], input_shape[-1]))

    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        y = x + x @ self.matrix.value

        def backward(dy: np.ndarray) -> np.ndarray:
            # bug: self.matrix.grad += dy.T @ x
            self.matrix.grad += x.T @ dy
            return dy + dy @ self.matrix.value.T

        return y, backward


# ---- for the checker ----

HINTS = [
    "The check names the tensor whose gradient is wrong. Which line computes that one?",
    "If the matrix were (3, 4) rather than square, which shape would that line give?",
]


def check(student: Student) -> None:
    expect_layer(student.Mixing(), Mixing(), noise(5, 3))
