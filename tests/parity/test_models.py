"""The lessons' two models against Keras's, at every layer and step by step."""

from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

import minidl
from minidl.data import synthetic
from parity import architectures, layerwise, lockstep, verdict
from parity.twins import Architecture
from tests.applications.weights import imagenet_file
from tests.parity.compare import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:.*run_functions_eagerly")
BALL = Architecture(classes=2, size=64)


@pytest.fixture(scope="module")
def batches():
    return lockstep.batches_of(*synthetic.ball_crops((20,)).arrays("train"), batch_size=4)


@pytest.fixture(scope="module")
def transfer(quick_report, tmp_path_factory):
    arguments = ["--weights", imagenet_file(), "--seeds", 1, "--fine-tune-epochs", 1]
    data, out = synthetic.batters((2, 1), size=48), tmp_path_factory.mktemp("transfer")
    tf.config.run_functions_eagerly(True)  # for so few steps, tracing costs more than it saves
    try:
        with mock.patch.object(lockstep, "STEPS", 3):
            return quick_report("transfer", out, *arguments, data=data)[1]["studies"]["transfer"]
    finally:
        tf.config.run_functions_eagerly(False)


def test_the_tolerances():
    assert (verdict.OUTPUT["float32"], verdict.GRADIENT["float32"]) == (1e-4, 1e-3)
    assert verdict.OPTIMIZER["float32"] == 1e-6


def test_the_ball_cnn_at_every_layer(batches):
    tables = layerwise.compare(BALL, batches)
    assert [len(verdict.checks_in(table)) for table in tables] == [10 * 3 + 5 * 2] * 2
    assert verdict.failures_in(tables) == []


def test_ten_steps_of_sgd_with_momentum_and_of_adam(batches, monkeypatch):
    monkeypatch.setattr(lockstep, "NUDGES", 1)
    theirs = lockstep.take_steps("keras", BALL, batches)
    ours = lockstep.take_steps("minidl", BALL, batches, theirs.weights)
    for name in ("SGD with momentum", "Adam"):
        found, expected = (side.runs["float64", 1, name] for side in (ours, theirs))
        assert len(expected.losses) == 10 and np.abs(expected.movement).max() > 1e-3
        assert_close(name, vars(found).values(), vars(expected).values(), 1e-11)
    assert verdict.failures_in(lockstep.compare(BALL, theirs, ours)) == []


def test_the_transfer_model_at_every_layer_in_both_phases(transfer):
    for table, trained in zip(transfer["layers"], [3, 14] * 2, strict=True):
        checks = [check for row in table["rows"] for check in row["checks"].values()]
        assert len(checks) == (237 + 5) * 3 + trained * 2
        assert [check for check in checks if not check["passed"]] == []
        assert table["control"]["error"] > 100 * verdict.OUTPUT["float32"]


def test_the_transfer_model_step_by_step(transfer):
    checks = [check for run in transfer["lockstep"] for check in run["checks"]]
    assert [check["passed"] for check in checks] == [True] * 8


def test_both_libraries_train_the_same_transfer_model(transfer):
    for side in transfer["training"]["sides"].values():
        assert side["behaviour"] == {
            "trainable parameters": [788_485, 1_918_261],
            "batch-norm statistics stay fixed": True,
            "the head's dropout fires": True,
        }
    assert transfer["training"]["checks"]["borrowed"]["passed"]


@pytest.fixture(scope="module")
def keras_base():
    return architectures.efficientnet(keras, 224, str(imagenet_file()))


def test_the_adjusted_keras_graph_is_the_network_that_the_weights_are_from(public_data, keras_base):
    reference = np.load(public_data / "efficientnet_b0_reference.npz")
    assert_close(
        "features", [keras_base(reference["images"][:2])], [reference["features"][:2]], 1e-4
    )


def test_every_gradient_of_an_unfrozen_efficientnet(keras_base):
    x = synthetic.batters((1,), size=224).images[:1].astype("float32")
    dy = np.random.default_rng(0).normal(size=(1, 1280)).astype("float32")
    expected = layerwise.keras_pass(keras_base, [x], dy, training=False)
    ours = architectures.efficientnet(minidl, 224, str(imagenet_file()))
    found = layerwise.minidl_pass(ours, [x], dy, training=False)
    assert len(found.weight_gradients) == 211
    assert_close("input", found.input_gradients, expected.input_gradients, 1e-3)
    assert_close("weights", found.weight_gradients, expected.weight_gradients, 1e-3)
