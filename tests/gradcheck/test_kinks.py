"""Correct code passes on kinks and ties, and wrong code is still caught there."""

import numpy as np
import pytest

from minidl import Input, Sequential, layers
from minidl.gradcheck import check_function, check_layer, check_model

SEEDS = range(10)


def steps(seed, shape=(2, 4, 4, 2)):
    """Whole numbers from -1 to 1: a third sit on ReLU's kink, and nearly every window has a tie."""
    return np.random.default_rng(seed).integers(-1, 2, shape)


def relu_with_slope_at_zero(slope):
    return lambda x: (np.maximum(x, 0), lambda dy: dy * np.where(x == 0, slope, x > 0))


def row_maximum(share):
    def function(x):
        top = x.max(axis=1, keepdims=True)
        return top, lambda dy: dy * share(x == top)

    return function


def first(wins):
    return wins & (wins.cumsum(axis=1) == 1)


@pytest.mark.parametrize("slope", [0, 0.5, 1])
def test_any_convention_at_the_kink_passes(slope):
    for seed in SEEDS:
        assert check_function(relu_with_slope_at_zero(slope), steps(seed), seed=seed)


@pytest.mark.parametrize(
    "share", [first, lambda w: first(w[:, ::-1])[:, ::-1], lambda w: w / w.sum(1, keepdims=True)]
)
def test_any_way_of_sharing_a_tie_passes(share):
    for seed in SEEDS:
        assert check_function(row_maximum(share), steps(seed), seed=seed)


@pytest.mark.parametrize("value", [0, 1, 6, 1e-12, 255])
@pytest.mark.parametrize(
    "make",
    [
        lambda: layers.ReLU(6),
        lambda: layers.MaxPooling2D(3, 1, "same"),
        lambda: layers.Conv2D(3, 3, padding="same", activation="relu"),
        layers.GlobalMaxPooling2D,
        layers.BatchNormalization,
        lambda: layers.RandomContrast(0.5),
    ],
)
def test_a_blank_image_passes(make, value):
    assert check_layer(make(), np.full((2, 3, 3, 2), value), entries=8)


def test_a_model_passes_on_flat_images_with_zero_biases():
    chain = [layers.Conv2D(3, 2, activation="relu"), layers.AveragePooling2D(2, 1)]
    chain += [layers.MaxPooling2D(2, 1), layers.Flatten(), layers.Dense(1, "sigmoid")]
    model = Sequential([Input((6, 6, 1)), *chain])
    for seed in SEEDS:
        x = steps(seed, (2, 3, 3, 1)).repeat(2, axis=1).repeat(2, axis=2)
        assert check_model(model, x, [0, 1], loss="binary_crossentropy", seed=seed, entries=6)


@pytest.mark.parametrize(
    ("function", "x", "slip"),
    [
        (row_maximum(lambda wins: wins), steps, "tie"),
        (row_maximum(lambda wins: wins), lambda seed: np.ones((1, 4)), "tie"),
        (row_maximum(lambda wins: 2 * first(wins)), lambda seed: np.ones((3, 4)), "factor"),
        (row_maximum(lambda wins: np.ones(wins.shape) / 4), lambda seed: np.ones((3, 4)), "value"),
        (lambda x: (np.maximum(x, 0), lambda dy: dy), steps, "value"),
        (lambda x: (np.maximum(x, 0), lambda dy: -dy * (x > 0)), lambda s: np.zeros(5), "sign"),
        (lambda x: (np.maximum(x, 0), lambda dy: dy * np.maximum(x, 0) / x), steps, "not finite"),
    ],
)
def test_the_allowance_hides_no_fault(function, x, slip):
    for seed in SEEDS:
        report = check_function(function, x(seed), seed=seed)
        assert [problem.slip for problem in report.problems] == [slip]
