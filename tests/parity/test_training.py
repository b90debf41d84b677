"""`fit` and `evaluate` against Keras's: the same logs and weights from the same unshuffled data."""

import keras
import numpy as np
import pytest

import minidl
from minidl.support.arguments import ENGINES
from tests.parity.compare import assert_close

RNG = np.random.default_rng(0)
X, NUMBERS = RNG.normal(size=(27, 6)).astype("float32"), RNG.integers(0, 3, 27)
BINARY, ONE_HOT = (NUMBERS == 1).astype("float32"), np.eye(3, dtype="float32")[NUMBERS]
WEIGHTS = RNG.uniform(0, 2, 27).astype("float32")

# The last layer, the loss, the labels, and the arguments of `fit`. Every last batch is short.
CASES = {
    "class weights": (
        (3, "softmax"),
        "sparse_categorical_crossentropy",
        NUMBERS,
        {"class_weight": {0: 0.2, 1: 3.0, 2: 1.0}, "validation_data": (X[:11], NUMBERS[:11])},
    ),
    "a validation split": (
        (1, "sigmoid"),
        "binary_crossentropy",
        BINARY,
        {"validation_split": 0.3},
    ),
    "sample weights": (
        (3, "softmax"),
        "categorical_crossentropy",
        ONE_HOT,
        {"sample_weight": WEIGHTS, "validation_data": (X, ONE_HOT, WEIGHTS), "initial_epoch": 1},
    ),
}


def build(library, ending):
    layers = library.layers
    hidden = [
        layers.Dense(5, use_bias=False),
        layers.BatchNormalization(),
        layers.Activation("tanh"),
    ]
    return library.Sequential([library.Input((6,)), *hidden, layers.Dense(*ending)])


@pytest.mark.parametrize("case", CASES)
def test_fit(case):
    ending, loss, labels, arguments = CASES[case]
    start = build(minidl, ending).get_weights()

    def fit(library, **options):
        model = build(library, ending)
        model.set_weights(start)
        model.compile(library.optimizers.SGD(0.1, 0.9), loss, metrics=["accuracy"], **options)
        slower = library.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
        fitted = model.fit(X, labels, 8, 3, 0, [slower], shuffle=False, **arguments)
        return fitted, model.evaluate(X, labels, 8, verbose=0), model.get_weights()

    theirs, scores, weights = fit(keras)
    for engine in ENGINES:
        ours, our_scores, our_weights = fit(minidl, engine=engine)
        assert ours.epoch == theirs.epoch
        assert ours.history == {k: pytest.approx(v, rel=1e-5) for k, v in theirs.history.items()}
        assert our_scores == pytest.approx(scores, rel=1e-5)
        assert_close(f"weights, {engine}", our_weights, weights, 1e-5)
