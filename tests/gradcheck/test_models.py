"""Whole graphs against finite differences: branches, shared layers, nesting and freezing."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from minidl import Input, Model, Sequential, layers, losses
from minidl.gradcheck import check_layer, check_model


def inverted_residual(shape):
    """EfficientNet's block: expand, depthwise, squeeze and excite, project, drop, add."""
    start = Input(shape)
    x = layers.BatchNormalization()(layers.Conv2D(4, 1, use_bias=False)(start))
    x = layers.DepthwiseConv2D(3, padding="same")(layers.Activation("swish")(x))
    gate = layers.Conv2D(4, 1, activation="sigmoid")(
        layers.GlobalAveragePooling2D(keepdims=True)(x)
    )
    x = layers.Conv2D(shape[-1], 1)(layers.multiply([x, gate]))
    return Model(start, layers.add([start, layers.Dropout(0.3, (None, 1, 1, 1))(x)]))


ENDINGS = [
    (1, "sigmoid", "binary_crossentropy"),
    (3, "softmax", "sparse_categorical_crossentropy"),
    (3, None, losses.SparseCategoricalCrossentropy(from_logits=True)),
    (1, "tanh", "mse"),
]


@settings(max_examples=12, phases=[Phase.generate])  # shrinking a failure would take minutes
@given(
    shape=st.tuples(st.integers(1, 3), st.integers(2, 5), st.integers(2, 5), st.integers(1, 70)),
    ending=st.sampled_from(ENDINGS),
    inner_training=st.sampled_from([None, False]),
    frozen=st.booleans(),
    seed=st.integers(0, 2**31),
)
def test_a_nested_block_used_twice(shape, ending, inner_training, frozen, seed):
    units, activation, loss = ending
    block, start = inverted_residual(shape[1:]), Input(shape[1:])
    block.layers[1].trainable = not frozen
    x = layers.Rescaling(1 / 255)(layers.RandomRotation(0.2)(start))
    x = layers.MaxPooling2D()(block(block(x), training=inner_training))
    model = Model(start, Sequential([layers.Flatten(), layers.Dense(units, activation)])(x))
    rng = np.random.default_rng(seed)
    pixels, labels = rng.integers(0, 256, shape, np.uint8), rng.integers(0, 2, shape[0])
    report = check_model(model, pixels, labels, loss=loss, entries=2, seed=seed)
    assert report
    assert len(report.compared) == 1 + len(model.trainable_variables)


@settings(max_examples=10)
@given(data=st.data(), width=st.integers(1, 9), seed=st.integers(0, 2**31))
def test_a_random_graph_of_shared_layers(data, width, seed):
    shared = [layers.Dense(width, "relu"), layers.Dense(width, "tanh"), layers.Dropout(0.4)]
    starts = [Input((width,)), Input((width,))]
    made = list(starts)
    for _ in range(6):
        merge = data.draw(st.sampled_from([layers.add, layers.multiply]))
        both = [made[-1], made[data.draw(st.integers(0, len(made) - 1))]]
        made.append(shared[data.draw(st.integers(0, 2))](merge(both)))
    x = list(np.random.default_rng(seed).standard_normal((2, 3, width)))
    assert check_layer(Model(starts, [made[-1], made[3]]), x, entries=4, seed=seed)


@pytest.mark.parametrize("training", [True, False])
def test_a_layer_of_ones_own_that_holds_other_layers(training):
    class Residual(layers.Layer):
        def __init__(self):
            super().__init__()
            self.body = Sequential([layers.Dense(3, "relu"), layers.BatchNormalization()])

        def build(self, input_shape):
            self.body.build(input_shape)

        def forward(self, x, training):
            y, back = self.body.forward(x, training)
            return x + y, lambda dy: dy + back(dy)

    report = check_layer(Residual(), np.random.default_rng(0).random((4, 3)), training=training)
    assert report
    assert len(report.compared) == 5
