"""Layers wired together: the chains that the kernels fuse, branches, sharing and nesting."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.parity.compare import assert_same_pass, seeds


def pooled_convolutions(library, x):
    layers = library.layers
    x = layers.MaxPooling2D()(layers.Conv2D(6, 3, activation="relu")(x))
    x = layers.MaxPooling2D()(layers.Conv2D(20, 2, padding="same", activation="relu")(x))
    return layers.Dense(3, activation="tanh")(layers.Flatten()(x))


def inverted_residual(library, x):
    layers, start = library.layers, x
    x = layers.Conv2D(18, 1, use_bias=False)(x)
    x = layers.Activation("swish")(layers.BatchNormalization()(x))
    x = layers.DepthwiseConv2D(3, use_bias=False)(layers.ZeroPadding2D(1)(x))
    x = layers.ReLU(6.0)(layers.BatchNormalization(trainable=False)(x))
    gate = layers.Reshape((1, 1, 18))(layers.GlobalAveragePooling2D()(x))
    x = layers.multiply([x, layers.Conv2D(18, 1, activation="sigmoid")(gate)])
    return layers.ReLU()(layers.add([layers.Conv2D(start.shape[-1], 1)(x), start]))


def shared_layer_and_equal_branches(library, x):
    """Copied weights land in the right layers only if both libraries list them in one order."""
    layers = library.layers
    left, right = (layers.Conv2D(4, 3, 2, "same")(x) for _ in range(2))
    shared = layers.Conv2D(4, 1, activation="tanh")
    return layers.concatenate([shared(right), layers.Conv2D(4, 1)(left), shared(shared(left))])


def nested_and_partly_frozen(library, x):
    layers = library.layers
    inner = library.Sequential(
        [
            library.Input(x.shape[1:]),
            layers.Conv2D(5, 3, use_bias=False),
            layers.BatchNormalization(),
            layers.Conv2D(7, 3, activation="relu", trainable=False),
        ]
    )
    return layers.Dense(4, activation="softmax")(layers.GlobalMaxPooling2D()(inner(x)))


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    "wiring",
    [
        pooled_convolutions,
        inverted_residual,
        shared_layer_and_equal_branches,
        nested_and_partly_frozen,
    ],
)
@settings(max_examples=3)
@given(shape=st.tuples(st.integers(1, 3), *[st.integers(8, 13)] * 2, st.integers(1, 9)), seed=seeds)
def test_graph(wiring, training, shape, seed):
    def make(library):
        image = library.Input(shape[1:])
        return library.Model(image, wiring(library, image))

    assert_same_pass(make, [shape], seed, training)
