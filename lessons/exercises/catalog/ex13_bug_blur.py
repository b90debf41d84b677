"""Find the bug: a blur that is right only at the edges.

This layer averages each pixel with its neighbour to the right. One line of `backward` is wrong.
Before you run the check, work out by hand how many outputs a pixel in the middle affects.

np.s_ keeps a slice in a variable: with columns = np.s_[1:], dx[:, :, columns] is dx[:, :, 1:].
"""

import numpy as np

from lessons.exercises.checking import Student, expect_layer, noise
from minidl.layer import Backward, Layer


class Blur(Layer):
    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        y = (x[:, :, :-1] + x[:, :, 1:]) / 2

        def backward(dy: np.ndarray) -> np.ndarray:
            dx = np.zeros_like(x)
            for columns in (np.s_[:-1], np.s_[1:]):
                # bug: dx[:, :, columns] = dy / 2
                dx[:, :, columns] += dy / 2
            return dx

        return y, backward


# ---- for the checker ----

HINTS = [
    "The two slices overlap. What does the second turn of the loop do to the work of the first?",
]


def check(student: Student) -> None:
    expect_layer(student.Blur(), Blur(), noise(2, 3, 5, 2))
