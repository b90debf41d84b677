"""He initialization: weights that keep a signal's size through many layers.

Each output of a layer adds up fan_in products of an input and a weight, so its variance is

    fan_in * variance(weight) * mean(input ** 2)

ReLU then zeroes half of the outputs, which halves their mean square. Choose variance(weight) so
that the mean square stays the same from layer to layer, and draw normal weights from `rng`.

`shape` is (inputs, units) for a dense layer and (rows, columns, channels, filters) for a
convolution. Either way, fan_in is the number of weights that feed one output.
"""

import numpy as np

from lessons.exercises.checking import Student, expect


def he_normal(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    # solution
    fan_in = np.prod(shape[:-1])
    return rng.normal(0, np.sqrt(2 / fan_in), shape)
    # end


# ---- for the checker ----

HINTS = [
    "You need fan_in * variance / 2 = 1. The last axis counts outputs; all others feed one.",
    "rng.normal(mean, deviation, shape) takes the standard deviation: the root of the variance.",
]


def check(student: Student) -> None:
    for shape in [(400, 100), (3, 3, 50, 90)]:
        w, again = (student.he_normal(shape, np.random.default_rng(0)) for _ in range(2))
        expect(np.shape(w) == shape, f"Asked for shape {shape}, it gives {np.shape(w)}.")
        expect(np.array_equal(w, again), "Draw from `rng`, so that one seed gives one result.")
        wanted = he_normal(shape, np.random.default_rng(1)).std()
        expect(abs(w.mean()) < wanted / 20, f"The mean is {w.mean():.3g}; it should be 0.")
        gain = (w.std() / wanted) ** 2
        expect(
            abs(gain - 1) < 0.05,
            f"With shape {shape}, each layer would multiply the signal's mean square by "
            f"{gain:.2g}. It should stay the same.",
        )
