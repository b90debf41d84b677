"""Find the bug: a loss that trains well until the batch size changes.

With this loss, a learning rate that suits batches of 4 blows up on batches of 256. One line is
wrong. The loss itself is as it should be: the mean over the batch of each sample's squared error.
"""

from collections.abc import Callable

import numpy as np

from lessons.exercises.checking import Student, expect_close, expect_function, noise


def squared_error(outputs: np.ndarray, targets: np.ndarray) -> tuple[float, Callable]:
    error = outputs - targets  # (batch, values)
    loss = (error**2).sum(axis=1).mean()

    def backward(dloss: float) -> np.ndarray:
        # bug: return dloss * 2 * error
        return dloss * 2 * error / len(error)

    return loss, backward


# ---- for the checker ----

HINTS = [
    "The check says how many times too large the gradient is. Where does that number come from?",
    "A mean is a sum divided by a count, and the derivative keeps that division.",
]


def check(student: Student) -> None:
    for outputs in (noise(6, 2), noise(3, 4)):
        expect_function(lambda x: student.squared_error(x, np.ones(x.shape)), outputs)
        targets = outputs[::-1]
        loss, wanted = student.squared_error(outputs, targets), squared_error(outputs, targets)
        expect_close("The loss", loss[0], wanted[0])
