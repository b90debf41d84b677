"""Seeded random graphs, with branches, shared layers and frozen parts, on both engines."""

import numpy as np
import pytest

import minidl
from minidl import layers
from minidl.fast import staging
from tests.fast.comparing import assert_engines_agree


def random_model(rng):
    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def activation():
        return one_of(None, "relu", "tanh", "swish", "sigmoid")

    def gated(x):
        squeezed = layers.GlobalAveragePooling2D(keepdims=True)(x)
        return layers.Multiply()([x, layers.Conv2D(x.shape[3], 1, activation="sigmoid")(squeezed)])

    def merged(x):
        twins = [value for value in values if value.shape == x.shape]
        return one_of(layers.Add, layers.Add, layers.Multiply, layers.Concatenate)()(
            [x, one_of(*twins)]
        )

    def twice(x):
        conv = layers.Conv2D(x.shape[3], 3, padding="same")
        block = minidl.Sequential([conv, layers.BatchNormalization(), layers.ReLU(6)])
        return block(block(x), training=one_of(None, False))

    makers = [
        lambda: layers.Conv2D(
            one_of(4, 17), one_of(1, 2, 3), one_of(1, 2), "same", activation=activation()
        ),
        lambda: layers.DepthwiseConv2D(3, padding="same", activation=activation()),
        lambda: layers.Dense(one_of(1, 5), activation=activation()),
        lambda: layers.Activation(activation()),
        lambda: one_of(layers.AveragePooling2D, layers.MaxPooling2D)(2, padding="same"),
        lambda: one_of(layers.ZeroPadding2D(1), layers.Rescaling(0.5, 0.1), layers.Dropout(0.3)),
        lambda: one_of(layers.RandomRotation(0.1), layers.RandomContrast(0.2, (-9, 9))),
        lambda: one_of(layers.BatchNormalization(), gated, merged, merged, twice),
        lambda: one_of(layers.BatchNormalization(), gated, merged, merged, twice),
    ]
    values = [minidl.Input((one_of(5, 8, 11), one_of(6, 9), 3))]
    for _ in range(rng.integers(3, 12)):
        values.append(one_of(*makers)()(one_of(values[-1], values[-1], one_of(*values))))
    ends = [layers.GlobalAveragePooling2D()(values[-1]), layers.Flatten()(one_of(*values))]
    model = minidl.Model(values[0], layers.Dense(3)(one_of(ends[0], layers.Concatenate()(ends))))
    for layer in model.layers[:-1]:
        layer.trainable = rng.random() < 0.7
    for weight in model.weights:
        weight.value = weight.value + rng.uniform(0, 0.1, weight.shape)
    return model


@pytest.mark.parametrize("seed", range(200))
def test_a_random_graph_agrees_with_its_layers(monkeypatch, seed):
    monkeypatch.setattr(staging, "CACHED", 2000)  # so that these small batches are split
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    x = rng.normal(size=(9, *model.input_shape[1:])).astype(np.float32)
    assert_engines_agree(model, [x], training=seed % 2 == 0, watch_inputs=seed % 3 == 0)
