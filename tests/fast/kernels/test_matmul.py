"""Products that take a way of their own: very large weights, and a single output."""

import numpy as np
import pytest

from minidl import layers
from minidl.fast.kernels import matmul
from tests.fast.comparing import assert_engines_agree, chain, quarters


@pytest.mark.parametrize("batch", [1, 11])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_streamed_weights(batch, activation, monkeypatch):
    monkeypatch.setattr(matmul, "STREAMED", 1000)
    model = chain((601,), layers.Dense(515, activation=activation))
    assert_engines_agree(model, [quarters(np.random.default_rng(0), (batch, 601))], True, True)


@pytest.mark.parametrize("batch", [1, 32, 33])
def test_a_single_sigmoid(batch):
    model = chain((5,), layers.Dense(1, activation="sigmoid"))
    model.trainable = False
    assert_engines_agree(model, [quarters(np.random.default_rng(0), (batch, 5))], False, False)
