"""The comparison can fail, and then names the place of the fault."""

import keras
import numpy as np
import pytest

import minidl
from minidl.data import synthetic
from minidl.fast import rules
from minidl.workflow.prototype import PrototypeClassifier
from parity import architectures, layerwise, lockstep, training, updates
from parity.twins import Architecture
from parity.verdict import Check, failures_in, relative_error
from tests.parity import test_layers, test_optimizers
from tests.parity.compare import assert_same_pass

SMALL = Architecture(classes=2, size=30)
BATCHES = lockstep.batches_of(*synthetic.ball_crops((8,), size=30).arrays("train"), batch_size=4)


def blamed(tables):
    """For each precision, what is wrong in layers that are compared alone."""
    return {
        table["dtype"]: [
            (row["layer"], check.measure)
            for row in table["rows"]
            for check in failures_in(row)
            if "alone" in check.measure
        ]
        for table in tables
    }


def transposing(forward, layer_of):
    """`forward`, with the rows and columns of conv2's kernel swapped on the way forward."""

    def faulty(self, x, training):
        if (layer := layer_of(self)) is None or layer.name != "conv2":
            return forward(self, x, training)
        right = layer.kernel.value
        layer.kernel.value = right.swapaxes(0, 1).copy()
        y, _ = forward(self, x, training)
        layer.kernel.value = right
        return y, forward(self, x, training)[1]

    return faulty


@pytest.fixture
def transposed_layer(monkeypatch):
    conv = minidl.layers.Conv2D
    monkeypatch.setattr(conv, "forward", transposing(conv.forward, lambda layer: layer))


@pytest.fixture
def moved_epsilon(monkeypatch):
    """The textbook's Adam, which adds ε to the corrected √v, on both engines."""

    def update(self, w, g, m, v):
        m += (g - m) * (1 - self.beta_1)
        v += (g * g - v) * (1 - self.beta_2)
        m_hat, v_hat = (
            m / (1 - self.beta_1**self.iterations),
            v / (1 - self.beta_2**self.iterations),
        )
        return w - self.learning_rate * m_hat / (np.sqrt(v_hat) + self.epsilon)

    monkeypatch.setattr(minidl.optimizers.Adam, "update", update)
    monkeypatch.delitem(rules.UPDATES, minidl.optimizers.Adam)


def test_a_transposed_kernel_fails_the_report_at_its_layer(
    transposed_layer, quick_report, tmp_path
):
    status, results = quick_report("ball", tmp_path, "--seeds", 1)
    assert (status, results["passed"]) == (1, False)
    rows = results["studies"]["ball"]["layers"][0]["rows"]
    assert [row["layer"] for row in rows if not row["checks"]["output alone"]["passed"]] == [
        "conv2"
    ]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert '<ol id="failures"><li>layer conv2 of the ball CNN, float64, output alone' in page


def test_a_transposed_kernel_fails_the_layer_s_case(transposed_layer):
    make = test_layers.maker("Conv2D", {"filters": 2, "kernel_size": 3, "name": "conv2"})
    with pytest.raises(AssertionError, match="output, float64, numpy"):
        assert_same_pass(make, [(1, 5, 5, 2)], seed=0)


def test_a_fault_in_a_compiled_kernel_alone_fails_only_float32(monkeypatch):
    def convolution_of(step):
        layers = (site.layer for site in step.chain)
        return next((one for one in layers if isinstance(one, minidl.layers.Conv2D)), None)

    for kind, forward in {kind: kind.forward for _, kind in rules.RULES}.items():
        monkeypatch.setattr(kind, "forward", transposing(forward, convolution_of))
    found = blamed(layerwise.compare(SMALL, BATCHES))
    assert found == {"float64": [], "float32": [("conv2", "output alone")]}


def test_a_fault_in_a_backward_pass_blames_only_that_gradient(monkeypatch):
    forward = minidl.layers.Flatten.forward

    def faulty(self, x, training):
        y, backward = forward(self, x, training)
        return y, lambda dy: backward(dy) * 1.01

    monkeypatch.setattr(minidl.layers.Flatten, "forward", faulty)
    assert blamed(layerwise.compare(SMALL, BATCHES))["float64"] == [
        ("flatten", "input gradient alone")
    ]


def test_adam_s_epsilon_moved_fails_at_adam(moved_epsilon, monkeypatch):
    failed = {(check.place, check.measure) for check in failures_in(updates.compare())}
    assert {place for place, _ in failed} == {"Adam, float64", "Adam, float32"}
    assert ("Adam, float32", "gradients of 1e-09") in failed
    with pytest.raises(AssertionError, match="float64, numpy"):
        test_optimizers.test_the_steps_themselves("Adam", {}, size=1e-6, monkeypatch=monkeypatch)


def test_adam_s_epsilon_moved_fails_only_adam_s_lockstep(moved_epsilon, monkeypatch):
    monkeypatch.setattr(lockstep, "NUDGES", 1)
    monkeypatch.setattr(lockstep.verdict, "DTYPES", ["float64"])
    theirs = lockstep.take_steps("keras", SMALL, BATCHES)
    ours = lockstep.take_steps("minidl", SMALL, BATCHES, theirs.weights)
    places = {check.place for check in failures_in(lockstep.compare(SMALL, theirs, ours))}
    assert places == {"10 steps of the ball CNN, Adam, float64"}


def test_the_tutorial_s_dead_dropout_is_noticed(monkeypatch):
    def small_base(library, size, weights):
        return keras.Sequential([keras.Input((size, size, 3)), keras.layers.GlobalAvgPool2D()])

    monkeypatch.setattr(architectures, "efficientnet", small_base)
    transfer, images = Architecture(5, 30, "imagenet"), BATCHES[0][0]
    assert training.dropout_fires(transfer.build(keras, randomness=True), images)
    monkeypatch.setattr(
        architectures, "_in_inference", lambda _, base: lambda x: base(x, training=False)
    )
    assert not training.dropout_fires(transfer.build(keras, randomness=True), images)


def test_the_wrong_distance_fails_the_prototypes(monkeypatch, quick_report, tmp_path):
    def euclidean(self, x):
        return np.sqrt(((x[:, None] - self.prototypes) ** 2).sum(axis=(2, 3, 4)))

    monkeypatch.setattr(PrototypeClassifier, "distances", euclidean)
    status, results = quick_report("prototype", tmp_path)
    assert status == 1
    assert not results["studies"]["prototype"]["training"]["checks"]["distances"]["passed"]


@pytest.mark.parametrize("ours", [[1, np.nan], [1, np.inf], [[1, 2]], [1]])
def test_nan_or_another_shape_never_passes(ours):
    assert not Check("layer", "output", relative_error(ours, [1, 2]), tolerance=1e9).passed


def test_chance_explains_equal_models_but_not_a_worse_one():
    rng = np.random.default_rng(0)
    ease = rng.beta(2, 0.2, 150)  # most images are easy for any model, and a few hard

    def fails(handicap):
        first, second = ((rng.random((3, 150)) < ease * h).astype(float) for h in (1, handicap))
        return abs(first.mean() - second.mean()) > training.chance_gap(first, second)

    assert sum(fails(1) for _ in range(100)) <= 1
    assert sum(fails(0.8) for _ in range(100)) >= 90
