"""Milestone 1: your own framework reads handwritten digits.

Every piece below is imported from a file that you wrote, so those exercises must pass first. From
here on, minidl only keeps the lists of weights. All the mathematics is yours.

The images have 8x8 pixels, laid out as rows of 64. Write two functions.

`build_model` returns a chain of three layers. chain([...]) makes a Graph from a list of layers.

    (batch, 64) -> Dense(32) -> ReLU -> Dense(10) -> (batch, 10), one logit for each digit

`train` serves all three milestones. After `model.build`, the list model.weights is complete. Set
the `.value` of each weight whose `.name` is "kernel" to numbers from your he_normal, for its
`.shape`, and leave the other weights as they are. Then call your `fit`, with cross_entropy,
Adam(0.003) and batches of 32, and return what that returns.

Once the check passes, run the file itself:

    python ex27_milestone_digits.py

The two likeliest slips:
- No ReLU between the dense layers. Two of them in a row can do no more than one.
- A layer after the last Dense. cross_entropy takes plain logits, and applies softmax itself.
"""

import numpy as np
from sklearn.datasets import load_digits

from lessons.exercises.catalog.ex01_relu import ReLU
from lessons.exercises.catalog.ex04_cross_entropy import cross_entropy
from lessons.exercises.catalog.ex08_he_initialization import he_normal
from lessons.exercises.catalog.ex10_adam import Adam
from lessons.exercises.catalog.ex19_dense_forward import Dense
from lessons.exercises.catalog.ex23_graph_walk import Graph, chain
from lessons.exercises.catalog.ex24_training_loop import fit
from lessons.exercises.checking import (
    Slip,
    Student,
    expect,
    expect_accuracy,
    expect_network,
    forward,
    noise,
    same,
)


def build_model() -> Graph:
    # solution
    return chain([Dense(32), ReLU(), Dense(10)])
    # end


def train(
    model: Graph, x: np.ndarray, y: np.ndarray, epochs: int, rng: np.random.Generator
) -> list[float]:
    model.build(x[:1].shape)
    # solution
    for weight in model.weights:
        if weight.name == "kernel":
            weight.value = he_normal(weight.shape, rng)
    return fit(model, cross_entropy, Adam(0.003), x, y, epochs, 32, rng)
    # end


def digits() -> tuple[np.ndarray, ...]:
    """1,437 images and labels to train on, then 360 to test on. Pixels are from 0 to 1."""
    pixels, labels = load_digits(return_X_y=True)
    x, test = (pixels / 16).astype("float32"), np.arange(len(labels)) % 5 == 0
    return x[~test], labels[~test], x[test], labels[test]


def trained() -> tuple[Graph, np.ndarray, np.ndarray]:
    """Your network after training, with the test images and their labels."""
    model, (x, y, x_test, y_test) = build_model(), digits()
    train(model, x, y, 20, np.random.default_rng(0))
    return model, x_test, y_test


def report(model: Graph, x: np.ndarray, labels: np.ndarray) -> str:
    right = model.forward(x, False)[0].argmax(axis=1) == labels
    return f"Your framework gets {right.mean():.1%} of {len(x)} unseen images right."


if __name__ == "__main__":
    print(report(*trained()))


# ---- for the checker ----

HINTS = [
    "build_model is one line: return chain([...]), with a new object for each of the three layers.",
    'In train: `for weight in model.weights`, and if weight.name == "kernel", set weight.value = '
    "he_normal(weight.shape, rng). Then return fit(...), with its eight arguments in order.",
]

NO_ACTIVATION = Slip(
    "no activation",
    "The network is linear: it can do no more than one Dense. Put a ReLU between the two.",
)
NOT_LOGITS = Slip(
    "not logits",
    "The outputs are never negative, so something follows the last Dense. End with Dense(10): "
    "cross_entropy applies softmax itself.",
)


def check(student: Student) -> str:
    model, x = student.build_model(), noise(6, 64)
    expect(hasattr(model, "steps"), "build_model must return a Graph.")
    y, opposite, middle = (forward(model, one)[0] for one in (x, -x, 0 * x))
    NOT_LOGITS.report_if(y.min() >= 0)
    NO_ACTIVATION.report_if(same(y + opposite, 2 * middle))
    expect_network(model, build_model(), x, "It should be Dense, ReLU, Dense.")

    model = student.build_model()
    history = student.train(model, x, np.arange(6), 1, np.random.default_rng(0))
    expect(np.shape(history) == (1,), "train must return what fit returns: a loss for each epoch.")
    kernel, bias = model.get_weights()[2:]
    is_he = 0.75 < kernel.std() / np.sqrt(2 / 32) < 1.25 and kernel.max() > np.sqrt(6 / 42) + 0.01
    expect(is_he, "The kernels do not start from he_normal. Set the `.value` of each.")
    expect(np.abs(bias).max() < 0.1, "The biases should start from zero. Set only the kernels.")
    model, (_, _, x, labels) = student.trained()[0], digits()
    expect_accuracy(model, x, labels, least=0.93)
    return report(model, x, labels)
