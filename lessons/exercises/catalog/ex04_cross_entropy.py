"""Softmax and cross-entropy: where the backward pass starts.

`logits` holds a score for each sample and class, and `labels` the number of each sample's true
class. For a batch of 5 samples and 3 classes, they are (5, 3) and (5,).

    p = softmax(logits)                     each row is positive and adds up to 1
    loss = mean over n of -log p[n, labels[n]]

The function returns two things: the loss, and a function `backward`, which you write. That returns
the gradient: for each logit, how fast the loss rises as the logit rises. So it has the shape of
`logits`. `backward` is defined inside cross_entropy, so it can use log_p and one_hot.

Taken together, softmax and the logarithm have a far simpler derivative than either has alone.
Multiply it by `dloss`, a single number that says how much this loss counts. In training it is 1.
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
