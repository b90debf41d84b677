"""A layer whose settings or weights have been given other sizes than it was built with."""

import numpy as np
import pytest

import minidl
from minidl import layers
from minidl.graph.variable import Variable

IMAGES = np.ones((2, 6, 6, 3), np.float32)
CHANGES = {
    "units": (lambda: layers.Dense(4), 3000),
    "filters": (lambda: layers.Conv2DTranspose(4, 3), 400),
    "kernel_size": (lambda: layers.Conv2D(4, 3), (5, 5)),
    "depth_multiplier": (lambda: layers.SeparableConv2D(4, 3), 2),
    "output_dim": (lambda: layers.Embedding(2, 4), 9),
    "bias": (lambda: layers.Dense(4), Variable(np.ones(1))),
    "gamma": (layers.BatchNormalization, Variable(np.ones(3), dtype="float64")),
}


@pytest.mark.parametrize("name", CHANGES)
def test_it_is_refused_until_it_is_put_back(name):
    make, value = CHANGES[name]
    model = minidl.Sequential([minidl.Input(IMAGES.shape[1:]), layer := make()])
    before, was = model(IMAGES), getattr(layer, name)
    setattr(layer, name, value)
    with pytest.raises(ValueError, match=f"was built with (a )?{name}"):
        model(IMAGES)
    setattr(layer, name, was)
    np.testing.assert_array_equal(model(IMAGES), before)


def test_a_weight_of_the_same_size_may_be_shared():
    first, second = layers.Dense(3), layers.Dense(3)
    model = minidl.Sequential([minidl.Input((3,)), first, second])
    second.kernel = first.kernel
    np.testing.assert_allclose(model(np.eye(3)), first.kernel @ first.kernel, atol=1e-6)
