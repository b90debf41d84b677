"""Softmax and cross-entropy: where the backward pass starts.

`logits` is (batch, classes), and `labels` is (batch,), each a class number.

    p = softmax(logits)                     each row is positive and adds up to 1
    loss = mean over n of -log p[n, labels[n]]

Write the gradient of that one number by `logits`. Taken together, softmax and the logarithm have
a far simpler derivative than either has alone. `dloss` is a single number, 1 in training.
"""

from collections.abc import Callable

import numpy as np

from lessons.exercises.checking import Student, expect_close, expect_function, noise


def cross_entropy(logits: np.ndarray, labels: np.ndarray) -> tuple[float, Callable]:
    shifted = logits - logits.max(axis=1, keepdims=True)  # changes no p, and prevents overflow
    log_p = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    one_hot = np.eye(logits.shape[1])[labels]  # (batch, classes): 1 at each label, else 0
    loss = -(one_hot * log_p).sum() / len(logits)

    def backward(dloss: float) -> np.ndarray:
        # solution
        return dloss * (np.exp(log_p) - one_hot) / len(logits)
        # end

    return loss, backward


# ---- for the checker ----

HINTS = [
    "For one sample, the loss is -logits[label] + log(sum(exp(logits))). Differentiate each term.",
    "The first term gives -one_hot, and the second gives p, which is np.exp(log_p).",
    "The loss is a mean over the batch, so divide by its size. Then multiply by dloss.",
]


def check(student: Student) -> None:
    logits, labels = noise(5, 3), np.array([0, 2, 1, 2, 2])
    expect_function(lambda z: student.cross_entropy(z, labels), logits)
    for z in (logits, 1000 * logits):
        expect_close("The loss", student.cross_entropy(z, labels)[0], cross_entropy(z, labels)[0])
