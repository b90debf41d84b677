"""Losses and metrics against Keras's, alone and at the end of a model."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax

import minidl
from minidl.support.arguments import snake_case
from parity.twins import precision
from tests.parity.compare import TOLERANCE, WAYS, assert_close, public_classes, seeds

# The activation that each loss pairs with, and the form of its labels.
LOSSES = {
    "BinaryCrossentropy": ("sigmoid", "binary"),
    "CategoricalCrossentropy": ("softmax", "one-hot"),
    "SparseCategoricalCrossentropy": ("softmax", "numbers"),
    "MeanSquaredError": ("linear", "real"),
    "MeanAbsoluteError": ("linear", "real"),
    "Huber": ("linear", "real"),
}
thresholds = st.sampled_from([None, 0.25, [0.7, 0.2, 0.5]])
retrieving = {
    "thresholds": thresholds,
    "top_k": st.sampled_from([None, 1, 2]),
    "class_id": st.sampled_from([None, 1]),
}
METRICS = {
    "BinaryAccuracy": ("binary", {"threshold": st.sampled_from([0.25, 0.5])}),
    "CategoricalAccuracy": ("one-hot", {}),
    "SparseCategoricalAccuracy": ("numbers", {}),
    "TopKCategoricalAccuracy": ("one-hot", {"k": st.integers(1, 3)}),
    "SparseTopKCategoricalAccuracy": ("numbers", {"k": st.integers(1, 3)}),
    "MeanSquaredError": ("real", {}),
    "MeanAbsoluteError": ("real", {}),
    "RootMeanSquaredError": ("real", {}),
    "Precision": ("binary", retrieving),
    "Recall": ("one-hot", retrieving),
    "AUC": (
        "binary",
        {
            "num_thresholds": st.sampled_from([4, 200]),
            "curve": st.sampled_from(["ROC", "PR"]),
            "from_logits": st.booleans(),
            "thresholds": st.sampled_from([None, None, [0.6, 0.3]]),
        },
    ),
    "TruePositives": ("binary", {"thresholds": thresholds}),
    "FalsePositives": ("binary", {"thresholds": thresholds}),
    "TrueNegatives": ("binary", {"thresholds": thresholds}),
    "FalseNegatives": ("binary", {"thresholds": thresholds}),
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
    assert public_classes(minidl.metrics, "Metric") == {*METRICS, "Mean", "MeanIoU"}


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


@pytest.mark.parametrize("name", [name for name in LOSSES if LOSSES[name][1] == "real"])
@settings(max_examples=6)
@given(shape=shapes, activation=st.sampled_from([None, "sigmoid"]), seed=seeds)
def test_loss_of_numbers(name, shape, activation, seed):
    rng, arguments = np.random.default_rng(seed), {"delta": 0.75} if name == "Huber" else {}
    assert_same_loss(name, arguments, activation, *rng.normal(size=(2, *shape)), rng)


@pytest.mark.parametrize("name", LOSSES)
def test_loss_as_a_function_of_arrays(name):
    rng, function = np.random.default_rng(0), snake_case(name)
    labels = labels_of(LOSSES[name][1], (6, 4), rng)
    labels, outputs = (
        labels.reshape(2, 3, *labels.shape[1:]),
        softmax(rng.normal(size=(2, 3, 4)), -1),
    )
    ours, theirs = (getattr(library.losses, function) for library in (minidl, keras))
    np.testing.assert_allclose(ours(labels, outputs).numpy(), theirs(labels, outputs), rtol=1e-5)
    assert type(minidl.losses.get(ours)).__name__ == name


@pytest.mark.parametrize("name", METRICS)
@settings(max_examples=8)
@given(data=st.data(), classes=st.integers(3, 6), weighted=st.booleans(), seed=seeds)
def test_metric_over_uneven_batches_with_ties(name, data, classes, weighted, seed):
    rng, (form, strategies) = np.random.default_rng(seed), METRICS[name]
    arguments = data.draw(st.fixed_dictionaries(strategies))
    ours, theirs = (getattr(library.metrics, name)(**arguments) for library in (minidl, keras))
    for count in (16, 5, 1):
        outputs = (rng.integers(0, 5, (count, classes)) / 4).astype("float32")
        labels = labels_of(form, outputs.shape, rng)
        weights = rng.uniform(0, 2, count) if weighted else None
        ours.update_state(labels, outputs, weights)
        theirs.update_state(labels, outputs, weights)
    assert ours.name == re.sub(r"_\d+$", "", theirs.name)
    assert ours.result().numpy() == pytest.approx(np.array(theirs.result()), rel=1e-6)
    ours.reset_state()
    assert not np.any(ours.result())


def test_the_mean_of_given_values():
    ours, theirs = minidl.metrics.Mean(), keras.metrics.Mean()
    for values in ([2.0], [[1.0, 5.0, 7.0]], [[1.0, 3.0], [0.5, 2.0]]):
        assert ours(*values) == pytest.approx(float(theirs(*values)))


@pytest.mark.parametrize("options", [{}, {"ignore_class": 1}, {"sparse_y_pred": False}])
def test_intersection_over_union(options):
    rng = np.random.default_rng(0)
    ours, theirs = (library.metrics.MeanIoU(5, **options) for library in (minidl, keras))
    for weights in (None, rng.integers(0, 3, (2, 6, 7))):
        labels, scores = rng.integers(0, 4, (2, 6, 7)), rng.random((2, 6, 7, 4))
        said = scores.argmax(axis=-1) if ours.sparse_y_pred else scores
        assert ours(labels, said, weights) == pytest.approx(float(theirs(labels, said, weights)))
