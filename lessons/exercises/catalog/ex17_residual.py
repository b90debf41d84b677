"""A residual branch: where paths meet, gradients add.

    y = x + branch(x)

The branch is another layer, or a whole model, and you do not know its derivative. You do not need
to: its `forward` hands you its own backward function. This is all that a framework does to
differentiate a graph. It is also why very deep networks can be trained: whatever the branch does to
the gradient, the other path carries it back untouched.

Pass `training` on to the branch, since it may hold a layer such as dropout.
"""

import numpy as np

from lessons.exercises.checking import Student, expect_layer, noise
from minidl import Sequential, layers
from minidl.layer import Backward, Layer, Shape


class Residual(Layer):
    def __init__(self, branch: Layer) -> None:
        super().__init__()
        self.branch = branch

    def build(self, input_shape: Shape) -> None:
        self.branch.build(input_shape)

    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        # solution
        change, branch_backward = self.branch.forward(x, training)
        return x + change, lambda dy: dy + branch_backward(dy)
        # end


def block(width: int) -> Residual:
    """An example: widen, apply a nonlinearity, drop out, and narrow again."""
    wide = layers.Dense(2 * width, activation="swish")
    return Residual(Sequential([wide, layers.Dropout(0.2, seed=1), layers.Dense(width)]))


# ---- for the checker ----

HINTS = [
    "self.branch.forward(x, training) returns its output and its backward function.",
    "Addition hands dy to both paths. x was used by both, so add up what they give back.",
]

MAY_USE = ["minidl.layers", "minidl.training"]  # for the branch


def check(student: Student) -> None:
    expect_layer(student.Residual(block(3).branch), block(3), noise(5, 3))
