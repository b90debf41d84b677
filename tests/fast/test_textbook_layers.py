"""The steps of the layers that autoencoders and segmenters use, against their NumPy definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minidl
from minidl import layers, losses
from minidl.fast import substitution
from minidl.layers.interpolation import INTERPOLATIONS
from tests.fast.comparing import assert_engines_agree, chain, lowered, quarters

small, flags = st.integers(1, 3), st.booleans()
pairs, channels = st.tuples(small, small), st.sampled_from([1, 3, 16, 21])
shapes = st.tuples(small, st.integers(7, 10), st.integers(7, 10), channels)
sides, interpolations = st.integers(1, 14), st.sampled_from(INTERPOLATIONS)
window = {
    "kernel_size": st.sampled_from([2, 3]) | pairs,
    "padding": st.sampled_from(["valid", "same"]),
    "use_bias": flags,
    "trainable": flags,
    "activation": st.sampled_from([None, "relu", "relu6", "tanh"]),
}
strided, dilated = window | {"strides": pairs}, window | {"dilation_rate": st.just(2) | pairs}
NAMES = ["leaky_relu", "elu", "selu", "hard_sigmoid", "hard_silu", "mish", "relu6"]
CASES = {
    "transposed": st.builds(layers.Conv2DTranspose, filters=channels, **strided),
    "dilated transposed": st.builds(layers.Conv2DTranspose, filters=channels, **dilated),
    "dilated": st.builds(layers.Conv2D, filters=channels, **dilated),
    "dilated depthwise": st.builds(layers.DepthwiseConv2D, **dilated),
    "separable": st.builds(layers.SeparableConv2D, filters=channels, **window),
    "grouped": st.builds(layers.Conv2D, st.sampled_from([3, 48]), groups=st.just(3), **strided)
    | st.builds(layers.Conv2D, st.just(9), groups=st.just(3), **dilated),
    "group norm": st.builds(
        layers.GroupNormalization, st.sampled_from([-1, 1, 3]), center=flags, scale=flags
    ),
    "prelu": st.builds(
        layers.PReLU,
        st.just("he_normal"),
        shared_axes=st.sampled_from([None, 1, [1, 2], [1, 2, 3]]),
    ),
    "upsampling": st.builds(layers.UpSampling2D, pairs, interpolation=interpolations),
    "resizing": st.builds(layers.Resizing, sides, sides, interpolations, flags),
    "enlarging crop": st.builds(layers.CenterCrop, st.just(11), sides),
    "border": st.builds(layers.Cropping2D, st.tuples(pairs, pairs))
    | st.builds(layers.ZeroPadding2D, st.tuples(pairs, pairs)),
}


def assert_compiled_and_right(model, xs, training=True, watch=True):
    program = lowered(model, xs, training, watch)
    assert substitution.compiled_layers(program) >= {step.layer for step in program.instructions}
    assert_engines_agree(model, xs, training, watch)


@pytest.mark.parametrize("name", CASES)
@given(data=st.data(), shape=shapes, watch=flags)
@settings(max_examples=10)
def test_one_layer(name, data, shape, watch):
    shape = (*shape[:3], shape[3] * (3 if "group" in name else 1))
    model = chain(shape[1:], data.draw(CASES[name]))
    x = quarters(np.random.default_rng(0), shape)
    assert_compiled_and_right(model, [x], watch=watch or not model.trainable_variables)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("options", [{"dilation_rate": 2}, {"groups": 2}])
def test_no_rule_for_a_plain_convolution_takes_another_kind(options, size, training):
    convolution = layers.Conv2D(32, size, padding="same", activation="relu", **options)
    model = chain((16, 16, 32), layers.ZeroPadding2D(2), convolution, layers.MaxPooling2D())
    x = quarters(np.random.default_rng(0), (4, 16, 16, 32))
    assert_compiled_and_right(model, [x], training, watch=training)


@pytest.mark.parametrize(
    "layer",
    [*map(layers.Activation, NAMES), layers.LeakyReLU(), layers.ELU(0.5), layers.ReLU(None, 0.1)],
    ids=[*NAMES, "LeakyReLU", "ELU", "ReLU"],
)
def test_activation(layer):
    x = np.arange(-111, 111).reshape(2, -1) / 8
    for scale in (1, 100):
        assert_compiled_and_right(chain(x.shape[1:], layer.astype("float32")), [x * scale])
    assert np.isnan(chain((1,), layer).predict(np.array([[np.nan]]), verbose=0)).all()


@given(
    shape=shapes,
    axis=st.sampled_from([1, 2, 3, -1]),
    lengths=st.lists(channels, min_size=2, max_size=3),
)
@settings(max_examples=10)
def test_concatenate(shape, axis, lengths):
    rng, at = np.random.default_rng(0), axis % 4
    xs = [quarters(rng, (*shape[:at], length, *shape[at + 1 :])) for length in lengths]
    inputs = [minidl.Input(x.shape[1:]) for x in xs]
    assert_compiled_and_right(minidl.Model(inputs, layers.concatenate(inputs, axis)), xs)


@pytest.mark.parametrize(
    "noise", [layers.GaussianNoise(0.5), layers.SpatialDropout2D(0.5)], ids=str
)
def test_noise_is_drawn_for_the_whole_batch(noise, monkeypatch):
    monkeypatch.setattr("minidl.fast.staging.CACHED", 100)
    body = layers.Conv2D(8, 1), noise, layers.Conv2D(8, 1), layers.Conv2D(1, 1)
    x = quarters(np.random.default_rng(0), (16, 4, 4, 2))
    assert_engines_agree(chain(x.shape[1:], *body), [x], True, True)


@pytest.mark.parametrize("classes", [2, 16, 21])
@pytest.mark.parametrize("spread", [1, 300])
@pytest.mark.parametrize("sparse", [True, False])
def test_the_loss_of_each_pixel(classes, spread, sparse):
    rng = np.random.default_rng(0)
    x, y = rng.normal(0, spread, (3, 5, 3, classes)), rng.integers(0, classes, (3, 5, 3))
    loss = losses.SparseCategoricalCrossentropy()
    if not sparse:  # rows that do not add up to 1
        loss, y = losses.CategoricalCrossentropy(label_smoothing=0.1), rng.random(x.shape)
    results = []
    for engine in ("fast", "numpy"):
        model = minidl.Sequential(
            [minidl.Input(x.shape[1:]), layers.Identity(name="z"), layers.Softmax()]
        )
        model.compile(loss=loss, engine=engine)
        found = model.gradients(x, y, at=["z"])
        weighted = model.evaluate(x, y, sample_weight=np.abs(x[..., 0]), verbose=0)
        results.append([found.loss, weighted, *found.at])
    for got, want in zip(*results, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)
