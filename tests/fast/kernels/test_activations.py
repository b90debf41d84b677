"""Activations at the ends of their range, and on NaN."""

import numpy as np
import pytest

from minidl import layers, ops
from tests.fast.comparing import chain, quarters

rng = np.random.default_rng(0)


@pytest.mark.parametrize(
    "body",
    [
        lambda: [layers.Conv2D(5, 1, activation="relu"), layers.MaxPooling2D()],
        lambda: [layers.DepthwiseConv2D(1, activation="swish"), layers.MaxPooling2D(3, 1)],
        lambda: [layers.BatchNormalization(), layers.ReLU(6), layers.MaxPooling2D()],
        lambda: [layers.Activation("tanh"), layers.Activation("sigmoid")],
    ],
)
def test_nan_comes_out_wherever_it_goes_in(body):
    model = chain((4, 4, 2), *body())
    x = quarters(rng, (17, 4, 4, 2))
    x.reshape(17, 16, 2)[np.arange(16), np.arange(16), 0] = np.nan
    fast = model.predict(x)
    model.compile(engine="numpy")
    np.testing.assert_array_equal(np.isnan(fast), np.isnan(model.predict(x)))
    assert np.isnan(fast).any(axis=(1, 2, 3)).tolist() == [True] * 16 + [False]


@pytest.mark.parametrize("name", ["swish", "sigmoid", "tanh", "gelu", ops.gelu])
def test_smooth_activations_hold_over_the_whole_range(name):
    x = np.concatenate([np.linspace(-30, 30, 6001), [-1e30, -1e4, -89, 89, 1e4, 1e30]])[:, None]
    model = chain((1,), layers.Activation(name))
    x = x.astype(np.float32)
    fast = model.predict(x, batch_size=len(x))
    np.testing.assert_allclose(fast, model.astype("float64").predict(x), rtol=3e-6, atol=3e-7)
