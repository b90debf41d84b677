"""Softmax: from scores to probabilities.

A classifier gives each class a score, which may be any number. These scores are called logits.
Softmax turns a row of logits into probabilities, which are positive and add up to 1:

    p[i] = exp(logits[i]) / (the sum over all j of exp(logits[j]))

For example, the logits [0, 1, 2] give the probabilities [0.090, 0.245, 0.665].

Write it for an array of any shape, working along the last axis. Logits of shape (5, 3) are 5
samples with 3 classes each: the result is (5, 3) too, and each of its 5 rows adds up to 1.

A computer cannot hold exp(1000), and rounds exp(-1000) to 0. But subtracting one number from a
whole row changes none of its probabilities, so first subtract from each row its largest logit.

Replace the `raise` line with your code. Return a new array, and leave `logits` as it is.

The two likeliest slips:
- Summing along the wrong axis, or over the whole array. Use axis=-1, with keepdims=True so that
  the sums have shape (5, 1) and divide each row by its own.
- Overflow, from subtracting no maximum, or one maximum for all the rows.
"""

import numpy as np

from lessons.exercises.checking import Slip, Student, expect, expect_close, noise, same


def softmax(logits: np.ndarray) -> np.ndarray:
    # solution
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
    # end


# ---- for the checker ----

HINTS = [
    "There are three steps: subtract each row's maximum, take np.exp, divide by each row's sum.",
    "logits.max(axis=-1, keepdims=True) has one number for each row, in a shape that can be "
    "subtracted from logits. `sum` takes the same two arguments.",
]

WRONG_AXIS = Slip(
    "wrong axis",
    "It is right for a single row, but several rows get mixed up. Take the maximum and the sum "
    "with axis=-1 and keepdims=True, so that each row has its own.",
)
OVERFLOW = Slip(
    "overflow",
    "It is right for small logits, but not for logits near 1000 or -1000. Before np.exp, subtract "
    "from each row its own maximum.",
)


def check(student: Student) -> None:
    row = np.array([[0.0, 1.0, 2.0]])
    given = row.copy()
    p = student.softmax(given)
    WRONG_AXIS.report_if(same(p, np.ones((1, 3))) or same(p, np.ones((1, 3)) / 3))
    expect_close("softmax([[0, 1, 2]])", p, softmax(row))
    expect(same(given, row), "It changed `logits`. Write `a = a - b` rather than `a -= b`.")
    with WRONG_AXIS.explains_failure():
        for logits in (noise(3, 3), noise(5, 3), noise(2, 4, 3), noise(4)):
            p = student.softmax(logits.copy())
            expect_close(f"For logits of shape {logits.shape}, p", p, softmax(logits))
    extreme = noise(3, 4) + np.array([[1000], [0], [-1000]])
    with np.errstate(all="ignore"):
        for logits in (extreme, extreme.T):
            OVERFLOW.report_if(not same(student.softmax(logits.copy()), softmax(logits)))
