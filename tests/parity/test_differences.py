"""The deliberate differences in behaviour. If Keras changes, docs/keras-differences.md must too."""

import keras
import numpy as np
import pytest

import minidl
from parity.layerwise import keras_pass, minidl_pass

RAMP = np.repeat(100 + np.arange(4, dtype="float32").reshape(1, 2, 2, 1), 200, axis=0)


@pytest.fixture(params=[keras, minidl], ids=["keras", "minidl"])
def library(request):
    request.param.utils.set_random_seed(0)
    return request.param


def test_training_false_reaches_later_layers_only_in_keras(library):
    base = library.Sequential([library.Input((50,)), library.layers.Dropout(0.5)])
    x = library.Input((50,))
    model = library.Model(x, library.layers.Dropout(0.5)(base(x, training=False)))
    values = set(np.unique(model(np.ones((4, 50)), training=True)))
    assert values == ({1} if library is keras else {0, 2})


def test_a_model_called_with_no_flag_augments_only_in_keras(library):
    layers = library.layers
    model = library.Sequential(
        [library.Input((2, 2, 1)), layers.RandomBrightness(0.2), layers.Dense(1)]
    )
    assert (np.ptp(np.array(model(RAMP)), axis=0).max() > 1e-3) == (library is keras)


@pytest.mark.parametrize(
    ("factor", "in_keras", "in_minidl"),
    [(0.15, (1, 1.15), (0.85, 1.15)), ((0.3, 0.1), (0.9, 1.3), (0.7, 1.1))],
)
def test_the_range_of_the_contrast(library, factor, in_keras, in_minidl):
    stretch = (
        np.ptp(np.array(library.layers.RandomContrast(factor)(RAMP, training=True)), (1, 2)) / 3
    )
    expected = in_keras if library is keras else in_minidl
    assert (stretch.min(), stretch.max()) == pytest.approx(expected, abs=0.02)


def test_the_two_flips_share_a_coin_only_in_keras(library):
    pictures = np.unique(np.array(library.layers.RandomFlip()(RAMP, training=True)), axis=0)
    assert len(pictures) == (2 if library is keras else 4)


def test_wrapping_blends_across_the_seam_only_in_minidl(library):
    shift = library.layers.RandomTranslation(0.0, (0.25, 0.25), "wrap")
    y = shift(np.arange(0, 60, 10, dtype="float32").reshape(1, 1, 6, 1), training=True)
    assert np.ravel(y) == pytest.approx([45, 50 if library is keras else 25, 5, 15, 25, 35])


def test_the_gradient_of_a_warp_is_exact_only_in_minidl(library):
    """A warp is linear, so its true gradient has ⟨dx, x⟩ = ⟨dy, y⟩."""
    x, dy = np.random.default_rng(0).normal(size=(2, 1, 8, 8, 1)).astype("float32")
    run = keras_pass if library is keras else minidl_pass
    found = run(library.layers.RandomZoom((-0.3, -0.3)), [x], dy, True)
    exact = np.vdot(found.input_gradients[0], x) == pytest.approx(np.vdot(dy, found.output), 1e-4)
    assert exact == (library is minidl)


def test_the_slope_exactly_at_max_value(library):
    run, ones = (keras_pass if library is keras else minidl_pass), np.ones((1, 1), "float32")
    slope = run(library.layers.ReLU(max_value=1.0), [ones], ones, False).input_gradients[0]
    assert slope.item() == (1 if library is keras else 0)


def test_accuracy_on_binary_logits_divides_at_zero_only_in_minidl(library):
    dense = library.layers.Dense(1, kernel_initializer="ones")
    model = library.Sequential([library.Input((1,)), dense])
    model.compile("sgd", library.losses.BinaryCrossentropy(from_logits=True), metrics=["accuracy"])
    _, accuracy = model.evaluate(np.full((2, 1), 0.3), np.ones((2, 1)), verbose=0)
    assert accuracy == (0 if library is keras else 1)


@pytest.mark.filterwarnings("ignore:.*from_logits")
def test_a_sigmoid_before_a_categorical_loss_is_skipped_only_in_keras(library):
    model = library.Sequential([library.Input((2,)), library.layers.Activation("sigmoid")])
    model.compile("sgd", "sparse_categorical_crossentropy")
    z = np.array([[2.0, -1.0]])
    scores = np.exp(z) if library is keras else 1 / (1 + np.exp(-z))
    loss = model.evaluate(z, np.array([0]), verbose=0)
    assert loss == pytest.approx(-np.log(scores[0, 0] / scores.sum()), rel=1e-5)
