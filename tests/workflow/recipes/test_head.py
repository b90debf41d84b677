from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from minidl.workflow.recipes import head
from minidl.workflow.recipes.features import Features

CHANNELS = 12


def features(values):
    backbone = SimpleNamespace(channels=(CHANNELS,) * 3)
    return Features(values.astype(np.float16), SimpleNamespace(backbone=backbone))


def sample(rng, labels, at=0, gap=2.0):
    """Noise, in which the features from `at` on tell the class."""
    values = rng.normal(3, 1, (len(labels), 9 * CHANNELS))
    values[np.arange(len(labels)), at + labels] += gap
    return features(values)


@pytest.mark.parametrize("count", [15, 90])  # fewer rows than features, and more
def test_ridge_agrees_with_scikit_learn(count, monkeypatch):
    monkeypatch.setattr(head, "_ROWS_AT_ONCE", 32)
    rng = np.random.default_rng(0)
    values, scale = rng.normal(2, 1, (100, 40)).astype("f4"), rng.uniform(0.1, 1, 30).astype("f4")
    rows = rng.permutation(100)[:count]
    labels = np.minimum(np.arange(count) % 5, 2)
    weights = count / 3 / np.bincount(labels)[labels]
    theirs = Ridge(0.7).fit(values[rows, :30] * scale, np.eye(3)[labels], weights)
    kernel, bias = next(head.ridge(values, rows, labels, 3, scale, [0.7]))
    expected = theirs.predict(values[:, :30] * scale)
    np.testing.assert_allclose(values[:, :30] @ kernel + bias, expected, atol=1e-4)


def test_held_out_answers_foretell_new_ones_and_are_calibrated():
    rng, labels = np.random.default_rng(0), np.arange(1500) % 3
    fitted = head.fit_head(sample(rng, labels), labels, rng.integers(5, size=1500), 3)
    new = fitted.probabilities(sample(rng, labels))
    right = new.argmax(axis=1) == labels
    assert right.mean() > 0.83
    assert (fitted.held_out.argmax(axis=1) == labels).mean() == pytest.approx(
        right.mean(), abs=0.03
    )
    for sure in (new.max(axis=1) > 0.9, new.max(axis=1) <= 0.9):
        assert new.max(axis=1)[sure].mean() == pytest.approx(right[sure].mean(), abs=0.04)


def test_copies_with_arbitrary_labels_score_as_chance_and_are_answered_unsurely():
    rng, groups = np.random.default_rng(0), np.arange(400) // 5
    values, labels = rng.normal(size=(80, 9 * CHANNELS))[groups], groups % 2
    fitted = head.fit_head(features(values), labels, groups // 2 % 5, 2)
    assert (fitted.held_out.argmax(axis=1) == labels).mean() < 0.65
    assert fitted.held_out.max(axis=1).mean() < 0.65


@pytest.mark.parametrize("part", range(3))
def test_the_simplest_view_that_holds_the_class_is_chosen(part):
    rng, labels = np.random.default_rng(part), np.arange(200) % 2
    data = sample(rng, labels, at=[0, 1, 5][part] * CHANNELS, gap=3)
    assert head.fit_head(data, labels, np.arange(200) // 2 % 5, 2).view == list(head.VIEWS)[part]


def test_a_rare_class_is_found_about_as_often_as_a_common_one():
    rng, labels = np.random.default_rng(0), (np.arange(400) < 16).astype(int)
    fitted = head.fit_head(sample(rng, labels), labels, np.arange(400) % 5, 2)
    even = np.arange(2000) % 2
    right = fitted.probabilities(sample(rng, even)).argmax(axis=1) == even
    assert min(right[even == 0].mean(), right[even == 1].mean()) > 0.8


def test_a_few_right_answers_give_no_certainty():
    rng, labels = np.random.default_rng(0), np.arange(8) % 2
    fitted = head.fit_head(sample(rng, labels, gap=50), labels, np.arange(8) // 2, 2)
    assert 0.8 < fitted.held_out[np.arange(8), labels].mean() < 0.92


def test_identical_images_and_a_class_in_one_fold_give_finite_answers():
    labels = np.array([0, 0, 0, 0, 1, 1])
    fitted = head.fit_head(features(np.ones((6, 108))), labels, np.array([0, 0, 1, 1, 2, 2]), 2)
    assert np.isfinite(fitted.kernel).all() and np.isfinite(fitted.held_out).all()
