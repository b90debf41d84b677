"""Every layer against Keras's, over drawn shapes and settings."""

import keras
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats

import minidl
from minidl.layers.activations import FUNCTIONS
from tests.parity.compare import assert_close, assert_same_pass, seeds
from tests.parity.test_augmentation import CASES as AUGMENTATIONS
from tests.parity.test_resizing import CASES as RESIZINGS

NOISY = ("Dropout", "SpatialDropout2D", "GaussianNoise")
IN_SUBCLASSES = ("Embedding", "Lambda", "MultiHeadAttention")  # in test_subclasses.py
options = st.fixed_dictionaries
batches, small = st.integers(1, 3), st.integers(1, 3)
channels = st.integers(1, 20) | st.integers(1, 70)
sides = st.integers(5, 12)
images = st.tuples(batches, sides, sides, channels)
vectors = st.tuples(batches, channels)
arrays = images | vectors | st.tuples(batches, sides, channels)
windows = st.integers(1, 5) | st.tuples(st.integers(1, 5), st.integers(1, 5))
strides = small | st.tuples(small, small)
paddings = st.sampled_from(["valid", "same"])
activations = st.sampled_from([*FUNCTIONS, "swish"])
weighted = {"activation": st.none() | activations, "use_bias": st.booleans()}
pooling = options({"pool_size": windows, "strides": st.none() | strides, "padding": paddings})
margins = st.tuples(st.integers(0, 3), st.integers(0, 3))
# Keras rounds such settings to float32 even in a float64 model, so these are exact in both.
numbers = st.integers(1, 64).map(lambda n: n / 16)


def one(shapes, settings):
    return st.tuples(shapes.map(lambda shape: [shape]), settings)


@st.composite
def per_channel(draw, *names):
    shape = draw(arrays)
    values = draw(
        st.sampled_from([numbers, st.lists(numbers, min_size=shape[-1], max_size=shape[-1])])
    )
    return [shape], {name: draw(values) for name in names}


@st.composite
def broadcast(draw):
    batch, height, width, depth = shape = draw(images)
    others = st.sampled_from([shape, (batch, 1, 1, depth), (batch, height, width, 1)])
    return draw(st.permutations([shape, *draw(st.lists(others, min_size=1, max_size=2))])), {}


@st.composite
def joinable(draw):
    shape, axis = draw(images), draw(st.sampled_from([-1, 1, 2, 3, -2]))
    sizes, at = draw(st.lists(st.integers(1, 9), min_size=2, max_size=3)), axis % 4
    return [(*shape[:at], size, *shape[at + 1 :]) for size in sizes], {"axis": axis}


@st.composite
def reshapable(draw):
    _, height, width, depth = shape = draw(images)
    targets = [(-1,), (width, height, depth), (height * width, -1), (1, 1, -1)]
    return [shape], {"target_shape": draw(st.sampled_from(targets))}


@st.composite
def spread(draw, *, groups=False, **more):
    """A dilated or grouped convolution."""
    batch, height, width, depth = draw(images)
    arguments = {"kernel_size": small | st.tuples(small, small), "padding": paddings} | more
    arguments = draw(options(arguments | weighted))
    if groups:
        arguments["groups"] = count = draw(st.integers(2, 4))
        arguments["filters"], depth = (
            count * (arguments["filters"] % 9 + 1),
            count * (depth % 9 + 1),
        )
    if not groups or draw(st.booleans()):
        arguments["dilation_rate"] = draw(small | st.tuples(small, small))
    else:
        arguments["strides"] = draw(small)
    return [(batch, height + 2, width + 2, depth)], arguments


convolving = {"filters": channels, "kernel_size": windows, "padding": paddings} | weighted

# For each layer: its inputs' shapes, and its arguments.
CASES = {
    "LayerNormalization": one(
        images,
        options(
            {
                "axis": st.sampled_from([-1, 1, [1, 3], [1, 2, 3]]),
                "epsilon": numbers,
                "center": st.booleans(),
                "scale": st.booleans(),
            }
        ),
    ),
    "EinsumDense": one(
        st.tuples(batches, st.just(6), channels),
        st.sampled_from(
            [
                {"equation": "abc,cde->abde", "output_shape": (6, 2, 3), "bias_axes": "de"},
                {"equation": "abc,cde->abde", "output_shape": (6, 2, 3), "bias_axes": "d"},
                {"equation": "...x,xy->...y", "output_shape": 5, "activation": "tanh"},
                {"equation": "abc,bcd->ad", "output_shape": 4, "bias_axes": "d"},
            ]
        ),
    ),
    "Average": broadcast(),
    "Conv2DTranspose": one(  # TensorFlow cannot dilate this one on a CPU
        images, options(convolving | {"strides": strides})
    )
    | one(
        images,
        options(convolving | {"strides": st.just(3), "output_padding": st.sampled_from([1, 2])}),
    ),
    "Cropping2D": one(
        images.filter(lambda shape: min(shape[1:3]) > 6),
        options({"cropping": small | margins | st.tuples(margins, margins)}),
    ),
    "ELU": one(arrays, options({}, optional={"alpha": numbers})),
    "GlobalAveragePooling1D": one(
        st.tuples(batches, sides, channels), options({"keepdims": st.booleans()})
    ),
    "GroupNormalization": one(
        st.sampled_from([(2, 24), (3, 5, 6), (2, 5, 4, 18)]),
        options(
            {"groups": st.sampled_from([1, 2, 3])},
            optional={"center": st.booleans(), "scale": st.booleans()},
        ),
    )
    | one(images, st.just({"groups": -1, "epsilon": 0.125})),
    "Identity": one(arrays, options({})),
    "LeakyReLU": one(arrays, options({"negative_slope": numbers})),
    "Maximum": broadcast(),
    "Minimum": broadcast(),
    "Permute": one(images, options({"dims": st.permutations([1, 2, 3])})),
    "PReLU": one(images, options({"shared_axes": st.sampled_from([None, 3, [1, 2]])})),
    "SeparableConv2D": one(
        images, options(convolving | {"strides": small}, optional={"depth_multiplier": small})
    )
    | spread(filters=channels),
    "Subtract": broadcast().map(lambda drawn: (drawn[0][:2], {})),
    "UpSampling2D": one(images, options({"size": strides})),
    "Activation": one(arrays, options({"activation": activations})),
    "Add": broadcast(),
    "AveragePooling2D": one(images, pooling),
    "BatchNormalization": one(
        images | st.tuples(st.integers(4, 9), channels),
        options(
            {},
            optional={
                "momentum": st.just(0.75),
                "epsilon": st.sampled_from([1e-5, 0.1]),
                "center": st.booleans(),
                "scale": st.booleans(),
                "trainable": st.booleans(),
            },
        ),
    ),
    "Concatenate": joinable(),
    "Conv2D": one(images, options(convolving | {"strides": strides}))
    | spread(filters=channels)
    | spread(groups=True, filters=channels),
    "Dense": one(arrays, options({"units": channels} | weighted)),
    "DepthwiseConv2D": one(  # TensorFlow takes only equal strides here
        images,
        options(
            {"kernel_size": windows, "strides": small, "padding": paddings} | weighted,
            optional={"depth_multiplier": small},
        ),
    )
    | spread(),
    "Flatten": one(arrays, options({})),
    "GlobalAveragePooling2D": one(images, options({"keepdims": st.booleans()})),
    "GlobalMaxPooling2D": one(images, options({"keepdims": st.booleans()})),
    "MaxPooling2D": one(images, pooling),
    "Multiply": broadcast(),
    "Normalization": one(arrays, options({})) | per_channel("mean", "variance"),
    "ReLU": one(
        arrays,
        options({"max_value": st.sampled_from([None, 1.0, 6.0])})
        | options({"negative_slope": st.just(0.25)}, optional={"max_value": st.just(1.0)}),
    ),
    "Rescaling": per_channel("scale", "offset"),
    "Reshape": reshapable(),
    "Softmax": one(arrays, options({})),
    "ZeroPadding2D": one(
        images, options({"padding": st.integers(0, 3) | margins | st.tuples(margins, margins)})
    ),
}
WITH_KINKS = {
    name: CASES[name] for name in ("GlobalMaxPooling2D", "MaxPooling2D", "Maximum", "LeakyReLU")
} | {
    "Activation": one(arrays, st.just({"activation": "relu"})),
    "ReLU": one(arrays, st.sampled_from([{}, {"max_value": 6.0}, {"negative_slope": 0.25}])),
}


def maker(name, arguments):
    return lambda library: getattr(library.layers, name)(**arguments)


def test_every_public_layer_has_a_case():
    public = (getattr(minidl.layers, name) for name in minidl.layers.__all__)
    names = {one.__name__ for one in public if isinstance(one, type)}
    names -= {"Layer", "InputLayer", "InputSpec"}
    assert names == {*CASES, *AUGMENTATIONS, *RESIZINGS, *NOISY, *IN_SUBCLASSES, "RandomShear"}


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=12)
@given(data=st.data(), seed=seeds, training=st.booleans())
def test_layer(name, data, seed, training):
    shapes, arguments = data.draw(CASES[name])
    if name == "Softmax" or arguments.get("activation") == "softmax":  # refused over one unit
        assume(arguments.get("units", arguments.get("filters", shapes[0][-1])) > 1)
    assert_same_pass(maker(name, arguments), shapes, seed, training)


@pytest.mark.parametrize("name", WITH_KINKS)
@settings(max_examples=12)
@given(data=st.data(), seed=seeds)
def test_layer_at_ties_and_kinks(name, data, seed):
    shapes, arguments = data.draw(WITH_KINKS[name])
    assert_same_pass(maker(name, arguments), shapes, seed, ties=True)


@pytest.mark.parametrize("trainable", [True, False])
@pytest.mark.parametrize("training", [True, False])
def test_batch_norm_in_each_mode(training, trainable):
    make = maker("BatchNormalization", {"trainable": trainable})
    assert_same_pass(make, [(3, 5, 4, 7)], 0, training)


@settings(max_examples=12)
@given(
    shape=images,
    rate=st.sampled_from([0, 0.25, 0.4]),
    noise_shape=st.sampled_from([None, (None, 1, 1, 1), (None, 1, 1, None)]),
    training=st.booleans(),
    seed=seeds,
)
def test_dropout_with_the_mask_that_keras_drew(shape, rate, noise_shape, training, seed):
    def use_their_mask(ours, expected):
        drawn = ours.draw(shape).shape  # if Keras shares its draws along other axes, they differ
        ours.draw = lambda _: (expected.output != 0)[tuple(map(slice, drawn))].copy()

    def make(library):
        return library.layers.Dropout(rate, noise_shape, seed=seed)

    assert_same_pass(make, [shape], seed, training, before_ours=use_their_mask)


@pytest.mark.parametrize("noise_shape", [None, (None, 1, None)])
def test_dropout_drops_as_much_as_in_keras(noise_shape):
    x = np.ones((200, 3, 200), np.float32)
    ours, theirs = (
        np.array(library.layers.Dropout(0.3, noise_shape, seed=1)(x, training=True)) == 0
        for library in (minidl, keras)
    )
    assert ours.mean() == pytest.approx(theirs.mean(), abs=0.015)
    assert ours.all(axis=1).mean() == pytest.approx(theirs.all(axis=1).mean(), abs=0.015)


def test_spatial_dropout_with_the_mask_that_keras_drew():
    def use_their_mask(ours, expected):
        assert ours.draw((3, 4, 5, 20)).shape == (3, 1, 1, 20)
        ours.draw = lambda _: expected.output[:, :1, :1] != 0

    make = maker("SpatialDropout2D", {"rate": 0.25, "seed": 1})
    for training in (True, False):
        assert_same_pass(make, [(3, 4, 5, 20)], 0, training, before_ours=use_their_mask)


def test_gaussian_noise_is_as_strong_as_in_keras():
    make, x = maker("GaussianNoise", {"stddev": 0.3, "seed": 1}), np.ones((200, 200), np.float32)
    ours, theirs = (np.array(make(library)(x, training=True)) for library in (minidl, keras))
    assert stats.ks_2samp(ours.ravel(), theirs.ravel(), method="asymp").statistic < 0.0175
    assert_same_pass(make, [(3, 5)], 0, training=False)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_activation_by_name_and_as_a_function(name):
    assert_same_pass(maker("Activation", {"activation": name}), [(4, 37)], 0)
    x = np.array([[-80, -3, -1e-3, 0, 0.5, 3, 6, 80]], np.float32)
    ours, theirs = (library.activations.get(name) for library in (minidl, keras))
    np.testing.assert_allclose(ours(x).numpy(), theirs(x), rtol=1e-5, atol=1e-7)
    assert minidl.layers.Dense(1, activation=ours).activation == theirs.__name__


def test_adapting_normalization():
    x = np.random.default_rng(0).normal([1, 50, -3], [0.1, 20, 1], (40, 4, 4, 3)).astype("float32")
    ours, theirs = minidl.layers.Normalization(), keras.layers.Normalization()
    ours.adapt(x)
    theirs.adapt(x)
    assert_close("statistics", ours.get_weights(), theirs.get_weights(), 1e-5)
    assert_close("output", [ours(x)], [theirs(x)], 1e-5)
