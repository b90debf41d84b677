"""Augmentation: the same picture at fixed values, and the same distribution of random ones."""

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import minidl
from minidl.layers.warp import FILL_MODES
from minidl.support.arguments import ENGINES
from parity.layerwise import keras_pass, minidl_pass
from tests.parity.compare import assert_close, seeds

shapes = st.tuples(st.integers(1, 3), st.integers(2, 20), st.integers(2, 20), st.integers(1, 4))
filling = {
    "fill_mode": st.sampled_from([mode for mode in FILL_MODES if mode != "wrap"]),
    "interpolation": st.sampled_from(["bilinear", "nearest"]),
    "fill_value": st.sampled_from([0.0, 90.0]),
}
# A range of one value. None is a round number, which could put a source midway between pixels.
fixed = st.integers(-40, 40).map(lambda n: (n / 100 + 0.00317,) * 2)
ranges = st.sampled_from([(0, 255), (40, 200)])

CASES = {
    "RandomBrightness": {"factor": fixed, "value_range": ranges},
    "RandomContrast": {"factor": st.just((0.5, 0.5)), "value_range": ranges},
    "RandomFlip": {"mode": st.sampled_from(["horizontal", "vertical", "horizontal_and_vertical"])},
    "RandomRotation": {"factor": fixed} | filling,
    "RandomTranslation": {"height_factor": fixed, "width_factor": fixed} | filling,
    "RandomZoom": {"height_factor": fixed, "width_factor": st.none() | fixed} | filling,
}


def fix_the_draws(theirs, ours, count, rng):
    """For the layers whose arguments cannot pin their values down."""
    if isinstance(ours, minidl.layers.RandomContrast):
        drawn = rng.uniform(0.5, 1.5, count).astype("float32")
        transformation = {"contrast_factor": drawn.reshape(-1, 1, 1, 1)}
    elif isinstance(ours, minidl.layers.RandomFlip):
        coins = np.arange(count) % 2 == 0
        drawn = coins[:, None] & ["vertical" in ours.mode, "horizontal" in ours.mode]
        transformation = {"flips": coins.reshape(-1, 1, 1, 1)}
    else:
        return
    ours.draw = lambda count: drawn
    theirs.get_random_transformation = lambda *arguments, **options: transformation


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=16)
@given(data=st.data(), shape=shapes, seed=seeds)
def test_at_fixed_values(name, data, shape, seed):
    arguments, rng = data.draw(st.fixed_dictionaries(CASES[name])), np.random.default_rng(seed)
    theirs, ours = (getattr(library.layers, name)(**arguments) for library in (keras, minidl))
    fix_the_draws(theirs, ours, shape[0], rng)
    x, dy = rng.uniform(0, 255, (2, *shape)).astype("float32")
    expected = keras_pass(theirs, [x], dy, training=True)
    for engine in ENGINES:
        found = minidl_pass(ours, [x], dy, True, engine)
        assert_close(f"output, {engine}", [found.output], [expected.output], 1e-5)
        # TensorFlow only approximates a warp's gradient, so finite differences check that one.
        if "fill_mode" not in arguments:
            assert_close("gradient", found.input_gradients, expected.input_gradients, 1e-5)
        assert np.array_equal(minidl_pass(ours, [x], dy, False, engine).output, x)


@pytest.mark.parametrize(("down", "right"), [(0.25, -0.375), (-0.5, 0.125)])
def test_wrapping_by_whole_pixels(down, right):
    """Between pixels the two differ at the seam: see test_differences.py."""
    x = np.random.default_rng(0).uniform(0, 255, (2, 12, 8, 3)).astype("float32")
    ours, theirs = (
        library.layers.RandomTranslation((down, down), (right, right), "wrap")
        for library in (minidl, keras)
    )
    for engine in ENGINES:
        found = minidl_pass(ours, [x], x, True, engine).output
        assert_close(engine, [found], [theirs(x, training=True)], 1e-5)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandomBrightness", [0.2]),
        ("RandomBrightness", [(0.05, 0.3)]),
        ("RandomContrast", [(0.15, 0.3)]),
        ("RandomFlip", ["horizontal"]),
        ("RandomFlip", ["vertical"]),
        ("RandomRotation", [0.15]),
        ("RandomRotation", [(-0.02, 0.1)]),
        ("RandomTranslation", [0.1, (0, 0.2)]),
        ("RandomZoom", [0.1]),
        ("RandomZoom", [(-0.3, 0.1), 0.2]),
    ],
)
def test_random_values_have_keras_s_distribution(name, arguments):
    """On a picture whose channels rise down and across, one pixel shows each image's values."""
    ramps = 80 + 10 * np.indices((9, 9), np.float32).transpose(1, 2, 0)
    x = np.repeat(ramps[None], 3000, axis=0)
    ours, theirs = (
        np.array(getattr(library.layers, name)(*arguments, seed=1)(x, training=True))[:, 2, 5]
        for library in (minidl, keras)
    )
    assert np.ptp(theirs, axis=0).max() > 1
    for mixture in ([1, 0], [0, 1], [1, 2]):  # the last shows whether the axes share a draw
        a, b = (np.round(pixels @ mixture, 2) for pixels in (ours, theirs))
        assert stats.ks_2samp(a, b, method="asymp").statistic < 0.05


def test_a_shear_moves_pixels_as_keras_does():
    x = np.random.default_rng(0).random((2, 7, 10, 3), np.float32)
    drawn = np.float32([[0.3, -0.1], [-0.2, 0.4]])
    theirs = keras.layers.RandomShear().transform_images(x, {"shear_factor": drawn})
    np.testing.assert_allclose(minidl.layers.RandomShear().apply(x, drawn)[0], theirs, atol=1e-5)
