"""ReLU: your first backward pass.

A layer's `forward` returns two things: its output y, and a function `backward`. Later, once the
loss L is known, `backward` is called with dy = dL/dy: for each entry of y, how fast the loss
rises as that entry rises. It must return dx = dL/dx, which has the shape of x.

The chain rule links the two: dL/dx = dL/dy * (the slope of y in x).

Here y = max(x, 0), entry by entry. Replace the `raise` line. `backward` can use x and y, since it
is defined inside `forward`. Never change x or dy in place: make a new array.
"""

import numpy as np

from lessons.exercises.checking import Student, expect_layer, noise
from minidl.layer import Backward, Layer


class ReLU(Layer):
    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        y = np.maximum(x, 0)

        def backward(dy: np.ndarray) -> np.ndarray:
            # solution
            return dy * (x > 0)
            # end

        return y, backward


# ---- for the checker ----

HINTS = [
    "Sketch max(x, 0). What is its slope where x is negative? Where x is positive?",
    "`x > 0` is an array of True and False, which multiply as 1 and 0.",
]


def check(student: Student) -> None:
    expect_layer(student.ReLU(), ReLU(), noise(4, 5))
    expect_layer(student.ReLU(), ReLU(), noise(2, 3, 3, 2).round())
