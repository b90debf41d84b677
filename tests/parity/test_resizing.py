"""Resizing and cropping against Keras's, which computes them in float32 only."""

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minidl
from minidl.layers.interpolation import INTERPOLATIONS
from minidl.support.arguments import ENGINES
from parity.layerwise import keras_pass, minidl_pass
from tests.parity.compare import assert_close, seeds

sides, small = st.integers(1, 20), st.integers(1, 3)
shapes = st.tuples(small, sides, sides, st.sampled_from([1, 3, 20]))
sized = {"height": sides, "width": sides}
resizing = sized | {"interpolation": st.sampled_from(INTERPOLATIONS), "antialias": st.booleans()}
CASES = {
    "CenterCrop": [sized],
    "RandomCrop": [],
    "Resizing": [
        resizing | {"crop_to_aspect_ratio": st.booleans()},
        resizing | {"pad_to_aspect_ratio": st.just(True), "fill_value": st.sampled_from([0, 90])},
    ],
    "UpSampling2D": [
        {"size": st.tuples(small, small), "interpolation": st.sampled_from(INTERPOLATIONS)}
    ],
}


@pytest.mark.parametrize(("name", "case"), [(name, one) for name in CASES for one in CASES[name]])
@given(data=st.data(), shape=shapes, seed=seeds)
@settings(max_examples=15)
def test_output_and_gradient(name, case, data, shape, seed):
    arguments, rng = data.draw(st.fixed_dictionaries(case)), np.random.default_rng(seed)
    theirs, ours = (getattr(library.layers, name)(**arguments) for library in (keras, minidl))
    x = rng.uniform(0, 255, shape).astype("float32")
    dy = rng.normal(size=theirs.compute_output_shape(shape)).astype("float32")
    expected = keras_pass(theirs, [x], dy, training=False)
    # TensorFlow reads the bicubic shares from a table of 1,024 distances.
    tolerance = 2e-3 if arguments.get("interpolation") == "bicubic" else 1e-5
    for engine in ENGINES:
        found = minidl_pass(ours, [x], dy, False, engine)
        assert_close(f"output, {engine}", [found.output], [expected.output], tolerance)
        assert_close(engine, found.input_gradients, expected.input_gradients, tolerance, floor=1)


def test_a_random_crop_falls_on_the_same_places():
    x = np.arange(20, dtype="float32").reshape(1, 4, 5, 1).repeat(2, axis=0)
    ours, theirs = (
        {np.array(layer(x)).tobytes() for _ in range(100)}
        for layer in (library.layers.RandomCrop(3, 3, seed=0) for library in (minidl, keras))
    )
    assert len(ours) == 6 and ours == theirs


def test_outside_training_a_random_crop_does_what_keras_documents():
    """Keras itself returns the images as they are, in a shape that the next layer refuses."""
    x = np.random.default_rng(0).uniform(0, 255, (2, 9, 14, 3)).astype("float32")
    assert keras.layers.RandomCrop(4, 5)(x, training=False).shape == x.shape
    expected = keras.layers.Resizing(4, 5, crop_to_aspect_ratio=True)(x)
    assert_close("output", [minidl.layers.RandomCrop(4, 5)(x, training=False)], [expected], 1e-5)


def test_one_image_without_a_batch_axis():
    x = np.random.default_rng(0).integers(0, 255, (9, 14, 3)).astype("uint8")
    ours, theirs = (
        one.Sequential([one.layers.Resizing(6, 5), one.layers.Rescaling(0.5)])(x)
        for one in (minidl, keras)
    )
    assert_close("output", [ours], [theirs], 1e-5)


def test_a_long_strip_needs_no_square_of_its_length():
    x = np.arange(300_000, dtype="float32").reshape(1, 1, -1, 1)
    np.testing.assert_array_equal(minidl.layers.UpSampling2D((1, 2))(x), x.repeat(2, axis=2))
