"""Momentum: a step that remembers the steps before it.

    velocity = momentum * velocity - learning_rate * g
    w = w + velocity

Gradients that agree from step to step build up speed, and those that zigzag cancel out.

`update` is called for each weight at each step, with its value w and its gradient g. `velocity`
starts at zero, and the same array comes back at the next step, so write the new velocity into it:
`a[...] = b` fills the array a, while `a = b` only moves the name. `update` returns the new w. The
learning rate is self.learning_rate.
"""

import numpy as np

from lessons.exercises.checking import Student, expect_optimizer
from minidl.optimizers import Optimizer


class Momentum(Optimizer):
    slot_count = 1  # how many arrays to keep for each weight

    def __init__(self, learning_rate: float = 0.01, momentum: float = 0.9) -> None:
        super().__init__(learning_rate)
        self.momentum = momentum

    def update(self, w: np.ndarray, g: np.ndarray, *slots: np.ndarray) -> np.ndarray:
        velocity = slots[0]
        # solution
        velocity[...] = self.momentum * velocity - self.learning_rate * g
        # end
        return w + velocity


# ---- for the checker ----

HINTS = [
    "The two numbers are self.momentum and self.learning_rate.",
    "`velocity = ...` only gives the name to a new array. `velocity[...] = ...` fills the old one.",
]


def check(student: Student) -> None:
    expect_optimizer(student.Momentum(0.1, 0.8), Momentum(0.1, 0.8))
