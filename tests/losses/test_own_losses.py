"""Losses that are written with operations, and the built-in losses inside them."""

import pickle

import numpy as np
import pytest

from minidl import Input, Sequential, layers, losses, ops
from minidl.gradcheck import check_layer

Y, P = np.random.default_rng(0).uniform(0.1, 0.9, size=(2, 6, 3))
SQUARES = (Y - P) ** 2


class Weighted(losses.Loss):
    def __init__(self):
        super().__init__()
        self.factors = [1.0, 1.0, 1.0]

    def call(self, y_true, y_pred):
        return ops.square(y_true - y_pred) * self.factors


class Doubled(losses.MeanSquaredError):
    def call(self, y_true, y_pred):
        return 2 * super().call(y_true, y_pred)


class DoubledOutside(losses.MeanSquaredError):
    def __call__(self, y_true, y_pred, sample_weight=None):
        return 2 * super().__call__(y_true, y_pred, sample_weight)


@pytest.mark.parametrize(
    "function",
    [
        lambda y, p: ops.square(ops.reshape(y - p, [-1])),
        lambda y, p: ops.square(ops.reshape(y - p, (-1, 3, 3))),
        lambda y, p: ops.square(ops.eye(ops.shape(p)[0]) @ (y - p)),
        lambda y, p: sum(ops.square(half) for half in ops.split(y - p, 2)) / 2,
        lambda y, p: losses.MeanSquaredError(reduction="none")(y, p),
        lambda y, p: losses.MeanSquaredError(reduction="sum")(y, p) / p.shape[0],
    ],
)
def test_a_loss_may_rearrange_the_batch(function):
    each, back = losses.get(function).forward(Y, P)
    assert each.mean() == pytest.approx(SQUARES.mean())
    np.testing.assert_allclose(back(np.full(6, 1 / 6)), 2 * (P - Y) / P.size, rtol=1e-6)


@pytest.mark.parametrize("kind", [Doubled, DoubledOutside])
def test_a_subclass_can_build_on_a_built_in_loss(kind):
    assert kind()(Y, P) == pytest.approx(2 * SQUARES.mean())
    assert kind().forward(Y, P)[0].mean() == pytest.approx(2 * SQUARES.mean())


def test_a_changed_setting_takes_effect_also_in_a_pickled_copy():
    loss = Weighted()
    loss.forward(Y, P)
    for one in (pickle.loads(pickle.dumps(loss)), loss):
        one.factors[0] = 0.0
        np.testing.assert_allclose(one.forward(Y, P)[0], SQUARES[:, 1:].sum(axis=1) / 3)


def test_a_hand_written_loss_still_scores_whole_samples_inside_another():
    class Worst(losses.Loss):
        def forward(self, y_true, y_pred):
            return np.abs(y_true - y_pred).max(axis=(1, 2)), None

    y, p = Y.reshape(2, 3, 3), P.reshape(2, 3, 3)
    each, _ = losses.get(lambda y, p: Worst()(y, p)).forward(y, p)
    assert each.mean() == pytest.approx(Worst()(y, p))


@pytest.mark.parametrize("from_logits", [False, True])
@pytest.mark.parametrize("function", [losses.binary_crossentropy, losses.categorical_crossentropy])
def test_soft_labels_get_their_gradient(function, from_logits):
    layer = layers.Lambda(lambda x: function(ops.softmax(x), x, from_logits, 0.1))
    assert check_layer(layer, P)


def test_reductions_and_weights_on_arrays():
    rows, weights = SQUARES.mean(axis=1), np.arange(6.0)
    for reduction, wanted in {"none": rows * weights, "sum": rows @ weights}.items():
        loss = losses.MeanSquaredError(reduction=reduction)
        np.testing.assert_allclose(loss.from_config(loss.get_config())(Y, P, weights), wanted)
        with pytest.raises(ValueError, match="in compile"):
            Sequential([Input((3,)), layers.Dense(3)]).compile(loss=loss)
