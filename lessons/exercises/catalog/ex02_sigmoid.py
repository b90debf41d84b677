"""Sigmoid: a slope that is easiest to write in terms of the output.

y = 1 / (1 + exp(-x)) squeezes any number into (0, 1). Differentiate it on paper, then look for y
in your answer. `forward` has computed y already, so `backward` needs no exponential.
"""

import numpy as np

from lessons.exercises.checking import Student, expect_layer, noise
from minidl.layer import Backward, Layer


class Sigmoid(Layer):
    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        y = 0.5 * (1 + np.tanh(x / 2))  # the same function, in a form that cannot overflow

        def backward(dy: np.ndarray) -> np.ndarray:
            # solution
            return dy * y * (1 - y)
            # end

        return y, backward


# ---- for the checker ----

HINTS = [
    "The slope is exp(-x) / (1 + exp(-x))**2. Split that into two fractions.",
    "One fraction is y, and the other is 1 - y. Remember to multiply by dy.",
]


def check(student: Student) -> None:
    expect_layer(student.Sigmoid(), Sigmoid(), 2 * noise(4, 5))
