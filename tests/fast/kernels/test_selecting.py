"""A first layer's gradient behind pooling, on any processor."""

import numpy as np
import pytest

from minidl import layers
from minidl.fast.kernels import selecting
from tests.fast.comparing import assert_engines_agree, chain, quarters


@pytest.mark.parametrize(
    ("channels", "filters", "size", "padding"),
    [(3, 16, 3, "valid"), (1, 37, 3, "same"), (4, 5, (1, 2), "same")],
)
def test_selecting_gives_the_layers_gradients(monkeypatch, channels, filters, size, padding):
    monkeypatch.setattr(selecting, "pays", lambda *_: True)
    conv = layers.Conv2D(filters, size, padding=padding, activation="relu")
    model = chain((21, 30, channels), conv, layers.MaxPooling2D())
    x = quarters(np.random.default_rng(0), (9, 21, 30, channels))
    assert_engines_agree(model, [x], True, False)
