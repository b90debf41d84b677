"""Winograd's convolution against the layers in float64, and what its tiles must not disturb."""

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

import minidl
from minidl import layers
from minidl.fast import substitution
from minidl.fast.steps.winograd import PooledWinograd, Winograd
from tests.fast.comparing import assert_engines_agree, chain, lowered, quarters, results

strides = pytest.mark.parametrize("stride", [1, 2])
flags = st.booleans()
channels = st.sampled_from([16, 17, 32, 50, 67])
margin = st.tuples(st.integers(0, 1), st.integers(0, 1))


def takes_winograd(model, x, training=True, watch=True):
    program = substitution.substitute(lowered(model, [x], training, watch))
    return any(isinstance(one.layer, Winograd | PooledWinograd) for one in program.instructions)


def both_engines(model, x):
    program = lowered(model, [x], True, True)
    found = results(model, substitution.optimise(program), program.inputs, [x])
    return found, results(model.astype("float64"), program, program.inputs, [x])


def fresh(shape, *body):
    """With the initial weights, whose biases are zero."""
    return minidl.Sequential([minidl.Input(shape), *body])


@strides
@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("learns", [True, False])
@given(data=st.data())
@settings(max_examples=12, phases=[Phase.generate])
def test_the_step_equals_its_chain(stride, pooled, learns, data):
    side = st.integers(10, 15) if stride == 1 else st.integers(29, 31)
    shape = data.draw(st.tuples(st.sampled_from([1, 2, 9]), side, side, channels))
    activations = [None, "relu", "relu6", *([] if learns or pooled else ["silu"])]
    padding, bias = data.draw(st.sampled_from(["valid", "same"])), data.draw(flags)
    body = [
        layers.ZeroPadding2D(data.draw(st.tuples(margin, margin))),
        layers.Conv2D(data.draw(channels), 3, stride, padding, use_bias=bias),
        *([] if learns or data.draw(flags) else [layers.BatchNormalization()]),
        layers.Activation(data.draw(st.sampled_from(activations)) or "linear"),
        *([layers.MaxPooling2D()] if pooled else []),
    ]
    model, x = chain(shape[1:], *body), quarters(np.random.default_rng(0), shape)
    model.trainable, watch = learns, learns and data.draw(flags)
    assume(stride == 1 or takes_winograd(model, x, learns, watch))  # its tiles must be fuller
    assert takes_winograd(model, x, learns, watch)
    assert_engines_agree(model, [x], learns, watch)


@strides
@pytest.mark.parametrize(("shape", "filters"), [((1, 7, 8, 130), 200), ((5, 30, 27, 80), 90)])
def test_kernels_too_large_to_keep_in_cache(stride, shape, filters):
    shape = shape[0], stride * shape[1], stride * shape[2], shape[3]
    model = fresh(shape[1:], layers.Conv2D(filters, 3, stride, "same"))
    x = np.random.default_rng(0).random(shape, np.float32)
    assert takes_winograd(model, x)
    for got, want in zip(*both_engines(model, x), strict=True):
        assert np.linalg.norm(got - want) <= 1e-5 * np.linalg.norm(want)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((16, 16, 3), {}),
        ((16, 16, 16), {"filters": 8}),
        ((4, 4, 64), {}),
        ((1, 100, 16), {}),
        ((18, 18, 16), {"strides": 2}),
        ((16, 16, 16), {"strides": (1, 2)}),
        ((48, 48, 16), {"strides": 3}),
        ((16, 16, 16), {"dilation_rate": 2}),
        ((16, 16, 16), {"kernel_size": (3, 5)}),
    ],
)
def test_other_shapes_keep_the_plain_kernel(shape, options):
    layer = layers.Conv2D(**{"filters": 32, "kernel_size": 3, "padding": "same"} | options)
    assert not takes_winograd(fresh(shape, layer), np.zeros((1, *shape)))


@strides
@pytest.mark.parametrize("pooled", [False, True])
def test_a_black_background_gives_exact_zeros_and_so_no_gradient(stride, pooled):
    """With a bias of zero, rounding from the rest of a tile would let ReLU open at random."""
    rng = np.random.default_rng(0)
    x = rng.random((4, 22, 22, 20), np.float32) * (rng.random((4, 22, 22, 1)) < 0.1)
    x[0, :, :, :-1] = 0  # a pixel counts even if only its last channel is lit
    body = [layers.Conv2D(24, 3, stride, "same", activation="relu"), layers.MaxPooling2D()]
    model = fresh(x.shape[1:], *body[: 1 + pooled])
    assert takes_winograd(model, x)
    (y, _, dw, dbias, *_), (want_y, _, want_dw, want_dbias, *_) = both_engines(model, x)
    np.testing.assert_array_equal(y == 0, want_y == 0)
    np.testing.assert_allclose(dw, want_dw, atol=1e-4)
    np.testing.assert_allclose(dbias, want_dbias, atol=1e-4)


def test_ties_in_flat_regions_leave_the_gradients_of_the_weights_alone():
    """Rounding may pick another of a window's equal values, but they came from equal patches."""
    x = np.random.default_rng(0).random((2, 3, 3, 3), np.float32).repeat(9, 1).repeat(9, 2)
    convolutions = (layers.Conv2D(16, 3, activation="relu") for _ in range(2))
    model = fresh(x.shape[1:], *convolutions, layers.MaxPooling2D())
    assert takes_winograd(model, x)
    (y, _, *found), (want_y, _, *wanted) = both_engines(model, x)
    for got, want in zip([y, *found], [want_y, *wanted], strict=True):
        assert np.linalg.norm(got - want) <= 1e-5 * np.linalg.norm(want)


@strides
@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_spoils_its_own_sample_and_no_other(stride, pooled, bad):
    body = [layers.Conv2D(16, 3, stride, "same", activation="relu"), layers.MaxPooling2D()]
    model = fresh((15, 15, 17), *body[: 1 + pooled])
    for pixel in np.ndindex(14, 14):
        x = np.zeros((3, 15, 15, 17), np.float32)
        x[1, pixel[0], pixel[1], -1] = bad
        y = model.predict_on_batch(x)
        assert np.isfinite(y).all(axis=(1, 2, 3)).tolist() == [True, False, True]


def test_a_sample_gets_the_same_result_in_any_batch():
    model = fresh((12, 12, 70), layers.Conv2D(70, 3))
    x = np.random.default_rng(0).random((20, 12, 12, 70), np.float32)
    np.testing.assert_array_equal(model.predict_on_batch(x)[7:8], model.predict_on_batch(x[7:8]))
