"""Attention: each token takes a weighted mean of what the tokens offer.

A token is a vector that stands for one part of the input, such as a patch of an image. Dense
layers make three vectors of each: a query (what it looks for), a key (what it can be found by) and
a value (what it hands over). This layer gets those three, and has no weights of its own. For each
sample of the batch:

    scores = q @ k.T / sqrt(width)      how well each query fits each key
    p = softmax(scores)                 along the keys, so each query's row adds up to 1
    y = p @ v

                                            for example
    q:          (batch, queries, width)     (2, 3, 4)
    k:          (batch, keys, width)        (2, 5, 4)
    v:          (batch, keys, outputs)      (2, 5, 6)
    scores, p:  (batch, queries, keys)      (2, 3, 5)
    y:          (batch, queries, outputs)   (2, 3, 6)

With a batch axis in front, @ multiplies the matrices of each sample, and k.swapaxes(1, 2)
transposes each. (k.T would turn all three axes round.)

Write both passes. `backward` returns the tuple (dq, dk, dv). Go back through the three lines, last
first. Two are matrix products, as in Dense. For the softmax, the slope of p[j] in scores[i] within
one row is p[j] * (1 - p[j]) if i is j, and -p[j] * p[i] otherwise. Multiply each slope by the
gradient of p[j], and add up over j.

The two likeliest slips:
- Forgetting to divide by sqrt(width), in either pass.
- Going back through softmax entry by entry, as for a sigmoid. Each score changes its whole row.
"""

from typing import Any

import numpy as np

from lessons.exercises.catalog.ex20_softmax import softmax
from lessons.exercises.checking import (
    Slip,
    Student,
    expect_close,
    expect_layer,
    forward,
    noise,
    same,
)
from minidl.layer import Backward, Layer


class Attention(Layer):
    def forward(self, x: Any, training: bool) -> tuple[np.ndarray, Backward]:
        q, k, v = x
        # solution
        scale = q.shape[-1] ** -0.5
        p = softmax(q @ k.swapaxes(1, 2) * scale)

        def backward(dy: np.ndarray) -> tuple[np.ndarray, ...]:
            dp = dy @ v.swapaxes(1, 2)
            dscores = p * (dp - (dp * p).sum(axis=-1, keepdims=True))
            dproduct = dscores * scale
            return dproduct @ k, dproduct.swapaxes(1, 2) @ q, p.swapaxes(1, 2) @ dy

        return p @ v, backward
        # end


# ---- for the checker ----

HINTS = [
    "For any product c = a @ b, da = dc @ b.T and db = a.T @ dc, with swapaxes(1, 2) for .T. "
    "From y = p @ v, that gives dp and dv.",
    "Through the softmax: dscores = p * (dp - the sum of dp * p along the last axis). Keep that "
    "axis, with keepdims=True.",
    "Divide dscores by sqrt(width). Then dq is that @ k, and dk is its transpose @ q.",
]

SCALE = Slip(
    "scale",
    "The division by sqrt(width) is missing or wrong. width is q.shape[-1]. The scores are divided "
    "by its root, and so are dq and dk.",
)
ENTRY_BY_ENTRY = Slip(
    "entry by entry",
    "backward takes softmax entry by entry. Raising one score also lowers every other p in its "
    "row, so dscores needs a sum of dp * p along that row.",
)


def check(student: Student) -> None:
    (q, k), v, dy = noise(2, 2, 5, 4), noise(2, 5, 6), noise(2, 2, 5, 6)[0]
    y, backward = forward(student.Attention(), (q, k, v))
    wanted, solution_backward = forward(Attention(), (q, k, v))
    products = q @ k.swapaxes(1, 2)
    for divisor in (1, 4, 5**0.5, 6**0.5, 1 / 2):
        SCALE.report_if(same(y, softmax(products / divisor) @ v))
    expect_close("y", y, wanted, "Is the softmax taken along the keys? Does your softmax pass?")

    found, (dq, dk, _) = backward(dy.copy()), solution_backward(dy)
    if isinstance(found, tuple | list) and len(found) == 3:
        for factor in (2, 4, 1 / 2):
            SCALE.report_if(same(found[0], factor * dq) or same(found[1], factor * dk))
        p, dp = softmax(products / 2), dy @ v.swapaxes(1, 2)
        for dscores in (dp * p * (1 - p), dp * p, dp):
            ENTRY_BY_ENTRY.report_if(same(found[0], dscores @ k / 2) or same(found[0], dscores @ k))
    for x in ([q, k, v], [noise(2, 3, 2), noise(2, 5, 2), noise(2, 5, 3)]):
        expect_layer(student.Attention(), Attention(), x)
