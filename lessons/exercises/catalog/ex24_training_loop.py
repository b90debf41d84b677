"""The training loop: what `model.fit` does.

An epoch is one pass over all the samples. In each epoch, put the samples into a new random order,
drawn from `rng`, and cut that into batches of `batch_size`. The last batch may be smaller: with x
of shape (10, 64), y of shape (10,) and batch_size=4, the batches have 4, 4 and 2 samples.

For each batch, take one step. You have met all of its parts:

    model.forward(batch of x, training=True)    returns the outputs, and the model's backward
    loss(outputs, batch of y)                   returns one number, and the loss's backward
    the loss's backward, given 1.0              returns the gradient at the outputs
    the model's backward, given that            adds to the `.grad` of every weight
    optimizer.step(model.weights)               calls `update` on each weight, and clears `.grad`

`loss` is a function like your cross_entropy. Its backward starts from 1.0 because dL/dL = 1.

Return a list with one number for each epoch: the mean of the losses of its batches. Leave the
arrays x and y as they are.

The two likeliest slips:
- Shuffling x and y separately, which parts the samples from their labels. Shuffle the numbers of
  the samples, with rng.permutation(len(x)), and index both arrays with those.
- Leaving out the last, smaller batch.
"""

from collections.abc import Callable

import numpy as np

from lessons.exercises.checking import Slip, Student, expect, expect_close, same
from minidl.layer import Layer
from minidl.optimizers import Optimizer


def fit(
    model: Layer,
    loss: Callable,
    optimizer: Optimizer,
    x: np.ndarray,
    y: np.ndarray,
    epochs: int,
    batch_size: int,
    rng: np.random.Generator,
) -> list[float]:
    # solution
    history = []
    for _ in range(epochs):
        order, losses = rng.permutation(len(x)), []
        for start in range(0, len(x), batch_size):
            batch = order[start : start + batch_size]
            outputs, model_backward = model.forward(x[batch], training=True)
            value, loss_backward = loss(outputs, y[batch])
            model_backward(loss_backward(1.0))
            optimizer.step(model.weights)
            losses.append(value)
        history.append(float(np.mean(losses)))
    return history
    # end


# ---- for the checker ----

HINTS = [
    "There are two loops. The outer one counts epochs, and draws order = rng.permutation(len(x)). "
    "The inner one is `for start in range(0, len(x), batch_size)`.",
    "batch = order[start : start + batch_size] holds the numbers of one batch's samples. A slice "
    "that runs past the end just stops there. Use x[batch] and y[batch].",
]

LABELS_PARTED = Slip(
    "labels parted",
    "The samples of a batch come with the labels of other samples. Draw one order for each epoch, "
    "and index both x and y with it.",
)
LAST_BATCH = Slip(
    "last batch",
    "Of 10 samples in batches of 4, only 8 are used in an epoch. Keep the last, smaller batch: "
    "loop with range(0, len(x), batch_size).",
)


class Witness(Layer):
    """Stands in for the model, the loss and the optimizer, and notes what is done with them."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = self.add_weight("weight", (1,))
        self.calls: list[str] = []
        self.batches: list[list[int]] = []

    def forward(self, x: np.ndarray, training: bool) -> tuple[np.ndarray, Callable]:
        def backward(dy: np.ndarray) -> np.ndarray:
            self.calls.append("backward")
            expect(
                same(dy, 2 * x), "Give the model's backward what the loss's backward(1.0) gives."
            )
            return dy

        expect(training, "Call model.forward with training=True, or dropout would do nothing.")
        expect(len(x), "A batch is empty. Loop with range(0, len(x), batch_size).")
        self.calls.append("forward")
        self.batches.append(x[:, 0].astype(int).tolist())
        return x, backward

    def loss(self, outputs: np.ndarray, labels: np.ndarray) -> tuple[float, Callable]:
        expect(np.ndim(labels) == 1, "The loss takes the outputs first, and then the labels.")
        expect(len(labels) == len(outputs), "Give the loss the labels of this batch only.")
        LABELS_PARTED.report_if(not same(outputs[:, 0], labels))
        return float(np.mean(labels**2)), lambda dloss: dloss * 2 * outputs

    def step(self, weights: list) -> None:
        expect(list(weights) == self.weights, "Give optimizer.step the list model.weights.")
        self.calls.append("step")


def check(student: Student) -> None:
    def run(count: int, seed: int) -> tuple[Witness, list[float]]:
        seen, x, y = Witness(), np.arange(float(count))[:, None], np.arange(count)
        history = student.fit(seen, seen.loss, seen, x, y, 3, 4, np.random.default_rng(seed))
        expect(same(x[:, 0], range(count)) and same(y, range(count)), "It changed x or y in place.")
        return seen, history

    seen, history = run(10, seed=0)
    sizes = [len(batch) for batch in seen.batches]
    LAST_BATCH.report_if(sizes == [4, 4] * 3)
    expect(
        sizes == [4, 4, 2] * 3, f"3 epochs of 10 samples in batches of 4 have the sizes {sizes}."
    )
    expect(
        seen.calls == ["forward", "backward", "step"] * 9,
        f"Each batch needs forward, backward, step. Yours begins: {', '.join(seen.calls[:6])}.",
    )
    epochs = [seen.batches[at : at + 3] for at in (0, 3, 6)]
    orders = [tuple(np.concatenate(batches)) for batches in epochs]
    expect(all(sorted(one) == list(range(10)) for one in orders), "Use each sample once an epoch.")
    expect(len(set(orders)) == 3, "Draw a new random order in each epoch.")
    repeats = run(10, seed=0)[0].batches == seen.batches != run(10, seed=1)[0].batches
    expect(repeats, "Draw the order from `rng`, so that one seed gives one result.")
    expect(len(run(8, seed=0)[0].batches) == 6, "8 samples make 2 batches of 4 in each epoch.")
    means = [np.mean([np.mean(np.square(batch)) for batch in batches]) for batches in epochs]
    if not same(history, [np.mean(np.square(orders[0]))] * 3):  # a mean over samples is as good
        expect_close("The list of losses", history, means, "Take the mean of each epoch's own.")
