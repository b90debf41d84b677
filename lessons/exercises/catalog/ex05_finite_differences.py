"""Finite differences: write the checker that has been checking you.

A derivative needs no calculus. Move one entry of x a little each way, and see how f responds:

    df/dx[i] = (f(x with x[i] + step) - f(x with x[i] - step)) / (2 * step)

`f` takes an array of any shape and returns one number. Return the slope for every entry, in an
array of the shape of x, and leave x as you found it.

This takes two forward passes for each entry, where backpropagation takes one pass each way for
all of them. So it is for checking, never for training.
"""

from collections.abc import Callable

import numpy as np

from lessons.exercises.checking import Student, expect, expect_close, noise


def numerical_gradient(f: Callable, x: np.ndarray, step: float = 1e-5) -> np.ndarray:
    # solution
    gradient = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        nudge = np.zeros(x.shape)
        nudge[index] = step
        gradient[index] = (f(x + nudge) - f(x - nudge)) / (2 * step)
    return gradient
    # end


# ---- for the checker ----

HINTS = [
    "`for index in np.ndindex(x.shape)` visits every entry, whatever the shape.",
    "Make an array of zeros with `step` at that index. Then x + it and x - it are new arrays.",
]


def check(student: Student) -> None:
    def f(v: np.ndarray) -> float:
        return np.sin(v).sum() + v.mean() ** 3

    advice = "Use `step`, and go both ways: a difference to one side is far less accurate."
    for x in (noise(4), noise(2, 3, 2)):
        given = x.copy()
        slopes = student.numerical_gradient(f, given)
        expect(np.allclose(given, x, rtol=0, atol=1e-12), "x is not left as it was found.")
        expect_close("The gradient", slopes, np.cos(x) + 3 * x.mean() ** 2 / x.size, advice)
    coarse = student.numerical_gradient(f, x, 0.1)
    expect_close("With step=0.1, the gradient", coarse, numerical_gradient(f, x, 0.1), advice)
