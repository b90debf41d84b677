"""Losses and metrics against Keras's, alone and at the end of a model."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax

import minidl
from parity.twins import precision
from tests.parity.compare import TOLERANCE, WAYS, assert_close, public_classes, seeds

# The activation that each loss pairs with, and the form of its labels.
LOSSES = {
    "BinaryCrossentropy": ("sigmoid", "binary"),
    "CategoricalCrossentropy": ("softmax", "one-hot"),
    "SparseCategoricalCrossentropy": ("softmax", "numbers"),
    "MeanSquaredError": ("linear", "real"),
}
METRICS = {
    "BinaryAccuracy": ("binary", {"threshold": st.sampled_from([0.25, 0.5])}),
    "CategoricalAccuracy": ("one-hot", {}),
    "SparseCategoricalAccuracy": ("numbers", {}),
    "TopKCategoricalAccuracy": ("one-hot", {"k": st.integers(1, 3)}),
    "SparseTopKCategoricalAccuracy": ("numbers", {"k": st.integers(1, 3)}),
    "MeanSquaredError": ("real", {}),
    "MeanAbsoluteError": ("real", {}),
}
shapes = st.tuples(st.integers(1, 9), st.integers(2, 7))


def labels_of(form, shape, rng):
    numbers = rng.integers(0, shape[1], shape[0])
    return {
        "binary": rng.integers(0, 2, shape).astype(float),
        "one-hot": np.eye(shape[1])[numbers],
        "numbers": numbers,
        "real": rng.normal(size=shape),
    }[form]


def test_every_loss_and_metric_has_a_case():
    assert public_classes(minidl.losses, "Loss") == set(LOSSES)
    assert public_classes(minidl.metrics, "Metric") == set(METRICS)


def assert_same_loss(name, arguments, activation, x, labels, rng):
    """The loss and its gradient by `x`, in a model that only applies `activation`, if any."""
    sample_weight = rng.uniform(0, 2, len(x))

    def build(library, dtype):
        layers = library.layers
        last = layers.Activation(activation) if activation else layers.Rescaling(1.0)
        start = library.Input(x.shape[1:], dtype=dtype, name="x")
        return library.Model(start, last(start)), getattr(library.losses, name)(**arguments)

    for dtype, engines in WAYS.items():
        given = tf.constant(x.astype(dtype))
        with precision(keras, dtype), tf.GradientTape() as tape:
            tape.watch(given)
            theirs, their_loss = build(keras, dtype)
            expected = their_loss(labels, theirs(given))
            weighted = their_loss(labels, theirs(given), sample_weight)
        gradient = tape.gradient(expected, given)
        for engine in engines:
            ours, loss = build(minidl, dtype)
            ours.astype(dtype).compile(loss=loss, engine=engine)
            found = ours.gradients(x, labels, at=["x"])
            scored = ours.evaluate(x, labels, verbose=0, sample_weight=sample_weight)
            pairs = [found.loss, scored, *found.at], [expected, weighted, gradient]
            assert_close(f"{dtype}, {engine}", *pairs, TOLERANCE[dtype], floor=0.1)


@pytest.mark.parametrize("ending", ["activation", "logits", "probabilities"])
@pytest.mark.parametrize("name", [name for name in LOSSES if name.endswith("Crossentropy")])
@settings(max_examples=6)
@given(shape=shapes, smoothing=st.sampled_from([0, 0.125]), seed=seeds)
def test_crossentropy(name, ending, shape, smoothing, seed):
    rng, (activation, form) = np.random.default_rng(seed), LOSSES[name]
    shape = (shape[0], shape[1] - 1) if form == "binary" else shape
    x, labels = rng.normal(0, 1.5, shape), labels_of(form, shape, rng)
    arguments = {"from_logits": ending == "logits"}
    if form != "numbers":
        arguments["label_smoothing"] = smoothing
    if ending == "probabilities":  # the rows need not add up to 1
        x = expit(x) if form == "binary" else softmax(x, axis=1) * rng.uniform(0.5, 1)
    assert_same_loss(
        name, arguments, activation if ending == "activation" else None, x, labels, rng
    )


@pytest.mark.parametrize("name", [name for name in LOSSES if name.endswith("Crossentropy")])
def test_crossentropy_when_the_model_is_certain(name):
    """From logits the loss goes on growing; from probabilities it is clipped, and flat."""
    rng, (activation, form) = np.random.default_rng(0), LOSSES[name]
    labels, sure = labels_of(form, (12, 3), rng), labels_of("one-hot", (12, 3), rng)
    assert_same_loss(name, {}, activation, sure * 60 - 30, labels, rng)
    assert_same_loss(name, {}, activation, sure * 2e4 - 1e4, labels, rng)
    assert_same_loss(name, {}, None, sure, labels, rng)


@settings(max_examples=6)
@given(shape=shapes, activation=st.sampled_from([None, "sigmoid"]), seed=seeds)
def test_mean_squared_error(shape, activation, seed):
    rng = np.random.default_rng(seed)
    assert_same_loss("MeanSquaredError", {}, activation, *rng.normal(size=(2, *shape)), rng)


@pytest.mark.parametrize("name", METRICS)
@settings(max_examples=8)
@given(data=st.data(), classes=st.integers(3, 6), seed=seeds)
def test_metric_over_uneven_batches_with_ties(name, data, classes, seed):
    rng, (form, strategies) = np.random.default_rng(seed), METRICS[name]
    arguments = data.draw(st.fixed_dictionaries(strategies))
    ours, theirs = (getattr(library.metrics, name)(**arguments) for library in (minidl, keras))
    for count in (16, 5, 1):
        outputs = (rng.integers(0, 5, (count, classes)) / 4).astype("float32")
        labels = labels_of(form, outputs.shape, rng)
        ours.update_state(labels, outputs)
        theirs.update_state(labels, outputs)
    assert ours.name == theirs.name
    assert ours.result() == pytest.approx(float(theirs.result()), rel=1e-6)
