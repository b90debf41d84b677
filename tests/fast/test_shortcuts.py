"""A convolution that adds its residual block's shortcut before it stores."""

import numpy as np
import pytest

import minidl
from minidl import layers
from minidl.fast import substitution
from minidl.fast.steps.convolution import Convolution
from tests.fast.comparing import assert_engines_agree, lowered, quarters, randomize

JOINS = {
    "branch first": lambda x, branch, other: layers.add([branch, other]),
    "shortcut first": lambda x, branch, other: layers.add([other, branch]),
    "operator": lambda x, branch, other: other + branch,
    "its own input": lambda x, branch, other: x + branch,
    "itself": lambda x, branch, other: layers.add([branch, branch]),
    "three": lambda x, branch, other: layers.add([branch, other, x]),
}


def block(size, join, activation="relu"):
    x, rng = minidl.Input((9, 10, 21)), np.random.default_rng(0)
    branch = layers.BatchNormalization()(layers.Conv2D(21, size, padding="same")(x))
    other = layers.Conv2D(21, 1)(layers.ReLU()(x))
    model = minidl.Model(x, layers.Activation(activation)(JOINS[join](x, branch, other)))
    randomize(model, rng)
    return model, [quarters(rng, (3, 9, 10, 21))]


@pytest.mark.parametrize("activation", ["relu", "silu"])
@pytest.mark.parametrize("join", JOINS)
@pytest.mark.parametrize("size", [1, 3])
def test_prediction(size, join, activation):
    model, xs = block(size, join, activation)
    model.trainable = False
    last = substitution.substitute(lowered(model, xs, False, False)).instructions[-1].layer
    assert isinstance(last, Convolution) == (join in list(JOINS)[:3])
    assert_engines_agree(model, xs, False, False)


def test_a_frozen_branch_beside_a_shortcut_that_learns():
    model, xs = block(3, "branch first")
    for layer in model.layers:
        layer.trainable = getattr(layer, "kernel_size", None) == (1, 1)
    assert_engines_agree(model, xs, True, False)


def test_a_shortcut_with_another_number_of_samples_is_refused():
    x, other = minidl.Input((4, 4, 2)), minidl.Input((4, 4, 2))
    model = minidl.Model([x, other], layers.Conv2D(2, 1)(x) + other)
    model.trainable = False
    xs = [np.ones((n, 4, 4, 2), np.float32) for n in (3, 2)]
    with pytest.raises(ValueError, match="cannot be added"):
        substitution.substitute(lowered(model, xs, False, False)).run(xs)
