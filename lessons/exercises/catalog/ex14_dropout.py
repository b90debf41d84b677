"""Dropout: the same coin tosses in both directions.

This time, write all of `forward`, with its `backward` inside.

In training, set each entry to zero with probability self.rate, and scale up the others so that
the expected value of each stays the same. Outside training, let x through unchanged. Either way,
return the output and a backward function.

Toss the coins with self.rng().random(x.shape), which gives numbers from 0 to 1. That generator
repeats its draws during a gradient check; np.random would not.
"""

import numpy as np

from lessons.exercises.checking import Student, expect, expect_close, expect_function, noise
from minidl.layer import Backward, Layer


class Dropout(Layer):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Backward]:
        # solution
        if not training:
            return x, lambda dy: dy
        keep = self.rng().random(x.shape) >= self.rate
        mask = keep.astype(x.dtype) / (1 - self.rate)
        return x * mask, lambda dy: dy * mask
        # end


# ---- for the checker ----

HINTS = [
    "Draw one mask, and multiply both x and dy by it. Do not draw again in backward.",
    "A share of 1 - rate survives, so divide by 1 - rate.",
    "Outside training you must still return two things: x, and a backward that returns dy.",
]


def check(student: Student) -> None:
    layer, x = student.Dropout(0.2), noise(100, 100)
    expect_function(lambda x: layer.forward(x, True), x)
    expect_function(lambda x: layer.forward(x, False), x)
    expect_close("Outside training, the output", layer(x, training=False), x)
    y = layer(x, training=True)
    dropped = y == 0
    expect(abs(dropped.mean() - 0.2) < 0.02, f"With rate=0.2, it drops {dropped.mean():.0%}.")
    varied = (dropped != dropped[:1]).any() and (dropped != dropped[:, :1]).any()
    expect(varied, "Whole rows or columns share a coin. Toss one for each entry.")
    expect_close("With rate=0.2, the factor on the survivors", (y / x)[~dropped].mean(), 1.25)
