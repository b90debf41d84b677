"""Every public layer against finite differences, over drawn shapes and options."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minidl import layers, ops
from minidl.gradcheck import check_layer
from minidl.layers.activations import FUNCTIONS
from minidl.layers.interpolation import INTERPOLATIONS
from minidl.layers.warp import FILL_MODES

batches = st.integers(1, 3)
channels = st.one_of(st.integers(1, 5), st.integers(6, 70), st.just(70))
sides = st.integers(1, 7)
images = st.tuples(batches, sides, sides, channels)
any_rank = st.one_of(st.tuples(batches, channels), st.tuples(batches, sides, channels), images)
activations = st.sampled_from([None, *FUNCTIONS])
small_pairs = st.tuples(st.integers(1, 3), st.integers(1, 3))
shares = st.floats(0.05, 0.9)
flags = st.booleans()
filling = {
    "fill_mode": st.sampled_from(FILL_MODES),
    "interpolation": st.sampled_from(["bilinear", "nearest"]),
    "fill_value": st.sampled_from([0, 3]),
}
ranges = st.sampled_from([(0, 255), (-1, 1)])


def case(shapes=any_rank, **options):
    return st.tuples(st.fixed_dictionaries(options), shapes.map(lambda shape: [shape]))


@st.composite
def windowed(draw, size_name, **options):
    size = draw(st.tuples(st.integers(1, 5), st.integers(1, 5)))
    padding = draw(st.sampled_from(["valid", "same"]))
    height, width = (draw(sides) + (k - 1) * (padding == "valid") for k in size)
    window = {size_name: size, "padding": padding, "strides": draw(small_pairs)}
    shape = (draw(batches), height, width, draw(channels))
    return draw(st.fixed_dictionaries(options)) | window, [shape]


@st.composite
def broadcast(draw):
    batch, *sizes = draw(any_rank)
    one = st.tuples(st.just(batch), *(st.sampled_from([size, 1]) for size in sizes))
    return {}, draw(st.lists(one, min_size=2, max_size=3))


@st.composite
def joined(draw):
    shape = draw(any_rank)
    axis = draw(st.integers(1, len(shape) - 1))
    lengths = draw(st.lists(channels, min_size=2, max_size=3))
    shapes = [(*shape[:axis], length, *shape[axis + 1 :]) for length in lengths]
    return {"axis": draw(st.sampled_from([axis, axis - len(shape)]))}, shapes


@st.composite
def spaced_out(draw, **options):
    """A dilated window, on images that are large enough for it."""
    arguments, [(batch, height, width, depth)] = draw(windowed("kernel_size", **options))
    arguments |= {"strides": 1, "dilation_rate": draw(small_pairs)}
    return arguments, [(batch, 3 * height, 3 * width, depth % 5 + 1)]


@st.composite
def grouped(draw):
    arguments, [(*sizes, _)] = draw(windowed("kernel_size", use_bias=flags))
    groups, (inputs, filters) = draw(st.integers(2, 4)), draw(small_pairs)
    return arguments | {"groups": groups, "filters": groups * filters}, [(*sizes, groups * inputs)]


filtering = {"filters": channels, "activation": activations, "use_bias": flags}
interpolations = st.sampled_from(INTERPOLATIONS)
sized = {"height": sides, "width": sides}

tokens = st.tuples(batches, sides, st.integers(1, 6))
CASES = {
    layers.LayerNormalization: case(
        images, axis=st.sampled_from([-1, 1, [1, 3], [-3, -2, -1]]), center=flags, scale=flags
    ),
    layers.Embedding: case(input_dim=st.just(4), output_dim=channels),
    layers.EinsumDense: case(
        tokens,
        equation=st.sampled_from(["abc,cde->abde", "...c,cde->...de"]),
        output_shape=st.just((None, 2, 3)),
        bias_axes=st.sampled_from([None, "e", "d", "de"]),
        activation=activations,
    ),
    layers.MultiHeadAttention: st.tuples(
        st.fixed_dictionaries(
            {"num_heads": batches, "key_dim": sides, "dropout": st.sampled_from([0, 0.3])}
        ),
        tokens.map(lambda shape: [shape, (shape[0], 3, 4)]),
    ),
    layers.Lambda: case(function=st.just(lambda x: ops.tanh(x) * x[..., :1])),
    layers.Average: broadcast(),
    layers.CenterCrop: case(images, **sized),
    layers.Conv2DTranspose: windowed("kernel_size", **filtering) | spaced_out(**filtering),
    layers.Cropping2D: case(st.just((2, 8, 7, 3)), cropping=st.tuples(small_pairs, batches)),
    layers.ELU: case(alpha=shares),
    layers.GaussianNoise: case(stddev=shares),
    layers.GlobalAveragePooling1D: case(st.tuples(batches, sides, channels), keepdims=flags),
    layers.GroupNormalization: case(
        st.sampled_from([(2, 12), (3, 5, 6), (2, 3, 4, 18)]),
        groups=st.sampled_from([-1, 1, 2]),
        center=flags,
        scale=flags,
    ),
    layers.Identity: case(),
    layers.LeakyReLU: case(negative_slope=shares),
    layers.Maximum: broadcast(),
    layers.Minimum: broadcast(),
    layers.Permute: case(images, dims=st.permutations([1, 2, 3])),
    layers.PReLU: case(
        images,
        alpha_initializer=st.just("he_normal"),
        shared_axes=st.sampled_from([None, 1, [1, 2]]),
    ),
    layers.RandomCrop: case(images, **sized),
    layers.Resizing: case(
        images, **sized, interpolation=interpolations, antialias=flags, crop_to_aspect_ratio=flags
    )
    | case(images, **sized, pad_to_aspect_ratio=flags, fill_value=shares),
    layers.SeparableConv2D: windowed("kernel_size", depth_multiplier=batches, **filtering)
    | spaced_out(**filtering),
    layers.SpatialDropout2D: case(images, rate=shares),
    layers.Subtract: broadcast().map(lambda drawn: ({}, drawn[1][:2])),
    layers.UpSampling2D: case(images, size=small_pairs, interpolation=interpolations),
    layers.Activation: case(activation=activations),
    layers.Add: broadcast(),
    layers.AveragePooling2D: windowed("pool_size"),
    layers.BatchNormalization: case(center=flags, scale=flags, trainable=flags),
    layers.Concatenate: joined(),
    layers.Conv2D: windowed("kernel_size", **filtering) | spaced_out(**filtering) | grouped(),
    layers.Dense: case(units=channels, activation=activations, use_bias=flags),
    layers.DepthwiseConv2D: windowed(
        "kernel_size", depth_multiplier=st.integers(1, 3), activation=activations, use_bias=flags
    )
    | spaced_out(),
    layers.Dropout: case(rate=shares)
    | case(images, rate=shares, noise_shape=st.tuples(*[st.sampled_from([None, 1])] * 4)),
    layers.Flatten: case(),
    layers.GlobalAveragePooling2D: case(images, keepdims=flags),
    layers.GlobalMaxPooling2D: case(images, keepdims=flags),
    layers.MaxPooling2D: windowed("pool_size"),
    layers.Multiply: broadcast(),
    layers.Normalization: case() | case(mean=shares, variance=shares),
    layers.RandomBrightness: case(images, factor=shares, value_range=ranges),
    layers.RandomContrast: case(images, factor=shares, value_range=ranges),
    layers.RandomFlip: case(images),
    layers.RandomRotation: case(images, factor=shares, **filling),
    layers.RandomShear: case(images, x_factor=st.floats(0, 1), y_factor=st.floats(0, 1), **filling),
    layers.RandomTranslation: case(images, height_factor=shares, width_factor=shares, **filling),
    layers.RandomZoom: case(
        images, height_factor=shares, width_factor=st.none() | shares, **filling
    ),
    layers.ReLU: case(
        max_value=st.sampled_from([None, 1]), negative_slope=st.sampled_from([0, 0.2])
    ),
    layers.Rescaling: case(scale=shares, offset=shares),
    layers.Reshape: case(target_shape=st.sampled_from([(-1,), (1, -1, 1)])),
    layers.Softmax: case(),
    layers.ZeroPadding2D: case(images, padding=st.tuples(small_pairs, st.integers(0, 2))),
}


def test_every_public_layer_has_a_case():
    public = {getattr(layers, name) for name in layers.__all__}
    kinds = {one for one in public if isinstance(one, type)}
    assert kinds - {layers.Layer, layers.InputLayer, layers.InputSpec} == set(CASES)


@pytest.mark.parametrize("kind", CASES, ids=lambda kind: kind.__name__)
@given(data=st.data(), seed=st.integers(0, 2**31), ties=flags, training=st.sampled_from([1, 1, 0]))
def test_the_backward_pass_is_the_derivative(kind, data, seed, ties, training):
    options, shapes = data.draw(CASES[kind])
    rng = np.random.default_rng(seed)
    x = [rng.standard_normal(shape, np.float32) for shape in shapes]
    x = [one.round() for one in x] if ties else x
    x = [rng.integers(0, 4, shapes[0])] if kind is layers.Embedding else x
    layer = kind(**options)
    layer.shape_after(shapes)
    for weight in layer.non_trainable_variables:  # a variance of 1 would hide a missing division
        weight.value = rng.uniform(0.5, 2, weight.shape).astype(weight.value.dtype)
    assert check_layer(layer, x, training=bool(training), entries=6, seed=seed)
