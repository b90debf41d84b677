"""Whole programs on the fast engine: sizes that take many tasks, and what must not be fused."""

import numpy as np
import pytest

import minidl
from minidl import layers, optimizers
from minidl.fast import rules, staging
from minidl.fast.runtime import buffers
from minidl.fast.steps.base import Compiled
from minidl.fast.steps.checked import Checked
from minidl.layer import Weight
from tests.fast.comparing import assert_engines_agree, lowered, quarters, randomize

rng = np.random.default_rng(0)


def chain(shape, *body):
    model = minidl.Sequential([minidl.Input(shape), *body])
    randomize(model, rng)
    return model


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


def squeeze_excite_network():
    images = minidl.Input((16, 16, 3))
    x = layers.Rescaling(0.5)(images)
    for filters, stride in ((8, 1), (8, 2), (8, 1)):
        wide = layers.BatchNormalization()(layers.Conv2D(48, 1)(x))
        wide = layers.DepthwiseConv2D(3, stride, "same", activation="swish")(wide)
        gate = layers.Reshape((1, 1, 48))(layers.GlobalAveragePooling2D()(wide))
        gate = layers.Conv2D(5, 1, activation="swish")(gate)
        wide = layers.Multiply()([layers.Conv2D(48, 1, activation="sigmoid")(gate), wide])
        narrow = layers.Dropout(0.3)(layers.Conv2D(filters, 1)(wide))
        x = layers.Add()([narrow, x]) if narrow.shape == x.shape else narrow
    return minidl.Model(images, layers.Dense(5)(layers.GlobalAveragePooling2D()(x)))


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("unfrozen", [1, 9, 99])
def test_stretches_run_in_stages_with_the_same_result(monkeypatch, training, unfrozen):
    monkeypatch.setattr(staging, "CACHED", 30_000)
    model, xs = squeeze_excite_network(), [quarters(rng, (21, 16, 16, 3))]
    for layer in model.layers[:-unfrozen]:
        layer.trainable = False
    steps = rules.optimise(lowered(model, xs, training, False)).steps
    split = [s for s in steps if isinstance(s.layer, staging.Stage) and s.layer.samples <= 8]
    assert split
    assert_engines_agree(model, xs, training, watch_inputs=unfrozen == 99)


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


class Doubled(layers.Dense):
    def forward(self, x, training):
        y, backward = super().forward(x, training)
        return y * np.float64(2), lambda dy: backward(dy * 2).astype(np.float64)


def test_a_subclass_is_run_as_written_even_if_it_widens_the_dtype():
    model, xs = chain((6,), layers.Dense(5), Doubled(4), layers.Dense(3)), [quarters(rng, (3, 6))]
    kinds = [type(step.layer) for step in rules.substitute(lowered(model, xs, True, False)).steps]
    assert [issubclass(kind, Compiled) for kind in kinds] == [True, True, False, True]
    assert kinds[2] is Checked
    assert_engines_agree(model, xs, True, True)


def test_a_wrong_shape_from_a_learners_layer_never_reaches_a_kernel():
    class Short(layers.Dense):
        def forward(self, x, training):
            y, backward = super().forward(x, training)
            return y[:, 1:], backward

    with pytest.raises(ValueError, match=r"forward pass of Short .* \(2, 3\), not \(2, 4\)"):
        chain((6,), Short(4), layers.Dense(3)).predict(np.ones((2, 6)))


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


@pytest.mark.parametrize("name", ["swish", "sigmoid", "tanh"])
def test_smooth_curves_hold_over_the_whole_range(name):
    x = np.concatenate([np.linspace(-30, 30, 6001), [-1e30, -1e4, -89, 89, 1e4, 1e30]])[:, None]
    model = chain((1,), layers.Activation(name))
    x = x.astype(np.float32)
    fast = model.predict(x, batch_size=len(x))
    np.testing.assert_allclose(fast, model.astype("float64").predict(x), rtol=3e-6, atol=3e-7)


def test_batch_norm_is_accurate_far_from_zero():
    model = chain((50, 50, 3), layers.BatchNormalization(momentum=0.0))
    x = rng.normal(1000, 1, (8, 50, 50, 3)).astype(np.float32)
    model(x, training=True)
    variance = model.layers[0].moving_variance.value
    np.testing.assert_allclose(variance, x.astype(float).var(axis=(0, 1, 2)), rtol=1e-4)


def test_folded_weights_follow_every_change():
    model = chain(
        (5, 5, 3), layers.Normalization(), layers.Conv2D(4, 3), layers.BatchNormalization()
    )
    x = quarters(rng, (2, 5, 5, 3))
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


OPTIMIZERS = [
    lambda: optimizers.SGD(0.1),
    lambda: optimizers.SGD(0.1, momentum=0.9),
    lambda: optimizers.SGD(0.1, momentum=0.9, nesterov=True),
    lambda: optimizers.RMSprop(0.1),
    lambda: optimizers.Adam(0.1),
    lambda: optimizers.AdamW(0.1, weight_decay=0.1),
]


def test_every_update_kernel_has_a_case():
    assert {type(make()) for make in OPTIMIZERS} == set(rules.UPDATES)


@pytest.mark.parametrize("make", OPTIMIZERS)
@pytest.mark.parametrize("size", [1, 37, 70_001])
def test_an_update_kernel_equals_its_optimizer(make, size):
    start = rng.normal(size=size).astype(np.float32)
    fast, plain, ours, theirs = make(), make(), Weight("w", start), Weight("w", start.astype(float))
    for _ in range(4):
        ours.grad[:] = theirs.grad[:] = (
            rng.normal(size=size) * 10 ** rng.uniform(-9, 0, size)
        ).astype("f")
        fast.step([ours], rules.update_rule(fast))
        plain.step([theirs])
        assert not ours.grad.any()
    np.testing.assert_allclose(ours.value, theirs.value, atol=1e-6, rtol=1e-6)


def test_adams_moments_reach_zero_without_passing_through_denormals():
    adam, weight = optimizers.Adam(beta_1=0.5, beta_2=0.5), Weight("w", np.ones(3, np.float32))
    weight.grad[:] = 1
    for _ in range(160):
        adam.step([weight], rules.update_rule(adam))
        moments = np.abs(adam.slots(weight))
        assert ((moments == 0) | (moments >= np.finfo(np.float32).tiny)).all()
    assert not moments.any()


def test_a_buffer_is_reused_only_when_no_view_of_it_is_left():
    buffers.forget()
    first = buffers.empty((64, 64))
    address, view = first.ctypes.data, first[3:].T
    del first
    second = buffers.empty((64, 64))
    assert not np.shares_memory(view, second)
    del view
    assert buffers.empty((60, 60)).ctypes.data == address
    assert address % 64 == 0
