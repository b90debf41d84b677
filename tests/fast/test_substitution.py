"""Whole programs on the fast engine: sizes that take many tasks, and what must not be fused."""

import numpy as np
import pytest

import minidl
from minidl import layers
from minidl.fast import staging
from tests.fast.comparing import assert_engines_agree, chain, quarters

rng = np.random.default_rng(0)


LARGE = {
    "pooled": lambda: chain(
        (37, 41, 20), layers.Conv2D(50, 3, padding="same", activation="relu"), layers.MaxPool2D()
    ),
    "strided": lambda: chain((37, 41, 6), layers.Conv2D(70, (3, 5), (2, 1), activation="relu")),
    "same size": lambda: chain((17, 19, 20), layers.Conv2D(9, (4, 3), padding="same")),
    "pointwise": lambda: chain((9, 9, 300), layers.Conv2D(1000, 1)),
    "wide dense": lambda: chain((3000,), layers.Dense(333, activation="swish")),
    "depthwise": lambda: chain(
        (42, 42, 70), layers.DepthwiseConv2D(5, 2, "same", activation="swish")
    ),
    "wide window": lambda: chain((20, 20, 33), layers.DepthwiseConv2D(9, padding="same")),
    "norm": lambda: chain((70, 70, 6), layers.BatchNormalization(), layers.Activation("swish")),
    "mean": lambda: chain((70, 71, 3), layers.AvgPool2D(3, 2, "same"), layers.GlobalAvgPool2D()),
}


@pytest.mark.parametrize("name", LARGE)
@pytest.mark.parametrize(("batch", "training"), [(1, False), (11, False), (11, True)])
def test_inputs_that_take_many_tasks(name, batch, training):
    model = LARGE[name]()
    model.trainable = training
    assert_engines_agree(
        model, [quarters(rng, (batch, *model.input_shape[1:]))], training, training
    )


@pytest.mark.parametrize("gates_itself", [True, False])
def test_a_gate_on_large_images_or_on_other_images(gates_itself):
    images = minidl.Input((100, 90, 6))
    gate = layers.GlobalAveragePooling2D(keepdims=True)(images)
    gate = layers.Conv2D(6, 1, activation="sigmoid")(layers.Conv2D(3, 1, activation="tanh")(gate))
    gated = images if gates_itself else layers.Rescaling(2.0)(images)
    model = minidl.Model(images, layers.Multiply()([gated, gate]))
    model.trainable = False
    assert_engines_agree(model, [quarters(rng, (2, 100, 90, 6)) + 1], False, False)


def test_a_value_with_two_readers_or_asked_for_is_not_fused_away():
    images = minidl.Input((8, 8, 3))
    raw = layers.Conv2D(4, 3)(images)
    rectified = layers.ReLU()(raw)
    x = quarters(rng, (2, 8, 8, 3))
    assert_engines_agree(minidl.Model(images, layers.Add()([rectified, raw])), [x], True, True)
    before, after, _ = minidl.Model(
        images, [raw, rectified, layers.MaxPool2D()(rectified)]
    ).predict(x)
    assert before.min() < 0
    np.testing.assert_array_equal(after, np.maximum(before, 0))


def test_batch_norm_is_accurate_far_from_zero():
    model = chain((50, 50, 3), layers.BatchNormalization(momentum=0.0))
    x = rng.normal(1000, 1, (8, 50, 50, 3)).astype(np.float32)
    model(x, training=True)
    variance = model.layers[0].moving_variance.value
    np.testing.assert_allclose(variance, x.astype(float).var(axis=(0, 1, 2)), rtol=1e-4)


@pytest.mark.parametrize("batch", [1, 8], ids=["whole", "in stages"])
def test_folded_weights_follow_every_change(monkeypatch, batch):
    monkeypatch.setattr(staging, "CACHED", 200)  # two samples at a time, which share the folding
    folded = layers.Conv2D(4, 3), layers.BatchNormalization()
    model = chain((5, 5, 3), layers.Normalization(), *folded, layers.GlobalAveragePooling2D())
    x = quarters(rng, (batch, 5, 5, 3))
    model.predict(x)
    for weight in model.weights:
        weight.value[...] = weight.value * 2 + 1
    fast = model.predict(x)
    model.compile(engine="numpy")
    np.testing.assert_allclose(fast, model.predict(x), atol=1e-4)


def test_the_plan_follows_changes_to_the_layers():
    inner = minidl.Sequential([layers.ReLU()])
    model, x = chain((2,), inner), np.array([[-1.0, 2.0]])
    assert model.predict(x).tolist() == [[0, 2]]
    inner.layers[0].negative_slope = 0.5
    assert model.predict(x).tolist() == [[-0.5, 2]]
    inner.add(layers.Rescaling(2.0))
    assert model.predict(x).tolist() == [[-1, 4]]


def test_a_weight_that_is_unfrozen_by_itself_learns():
    model, x = chain((2,), layers.Dense(2), layers.Dense(1)), np.ones((4, 2))
    model.compile("sgd", "mse")
    first = model.layers[0]
    first.kernel.trainable = first.bias.trainable = False
    model.train_on_batch(x, np.full(4, 9.0))
    before, first.kernel.trainable = first.kernel.numpy(), True
    model.train_on_batch(x, np.full(4, 9.0))
    assert (first.kernel.value != before).any()


def test_a_feature_whose_mean_dwarfs_its_deviation_is_normalized_exactly():
    model = chain((1,), layers.Normalization(mean=1.7e9, variance=2048.0**2))
    assert model.predict(1.7e9 + np.array([[-2048], [0], [4096]])).ravel().tolist() == [-1, 0, 2]
