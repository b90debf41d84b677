"""Initializers against Keras's, by distribution: the two cannot share random numbers."""

import keras
import numpy as np
import pytest
from scipy import stats

import minidl
from tests.parity.compare import public_classes

CASES = [
    ("Zeros", {}),
    ("Ones", {}),
    ("Constant", {"value": 0.3}),
    ("RandomNormal", {}),
    ("RandomNormal", {"mean": 1.0, "stddev": 2.0}),
    ("RandomUniform", {}),
    ("RandomUniform", {"minval": 1.0, "maxval": 3.0}),
    ("TruncatedNormal", {}),
    ("TruncatedNormal", {"mean": 1.0, "stddev": 2.0}),
    ("LecunNormal", {}),
    ("LecunUniform", {}),
    ("GlorotNormal", {}),
    ("GlorotUniform", {}),
    ("HeNormal", {}),
    ("HeUniform", {}),
    ("VarianceScaling", {}),
    ("VarianceScaling", {"scale": 2.0, "mode": "fan_out"}),
    ("VarianceScaling", {"mode": "fan_avg", "distribution": "untruncated_normal"}),
    ("VarianceScaling", {"scale": 0.3, "mode": "fan_out", "distribution": "uniform"}),
]


def assert_same_distribution(ours, theirs):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    if np.ptp(theirs) == 0:
        assert np.array_equal(ours, theirs)
        return
    # With 40,000 values, chance passes this once in 100,000 times; a missing cut at 2σ gives 0.02.
    assert stats.ks_2samp(ours.ravel(), theirs.ravel(), method="asymp").statistic < 0.0175
    assert ours.std() == pytest.approx(theirs.std(), rel=0.02)
    assert np.abs(ours).max() == pytest.approx(np.abs(theirs).max(), rel=0.3)


def test_every_initializer_has_a_case():
    assert public_classes(minidl.initializers, "Initializer") == {"Orthogonal", *dict(CASES)}


@pytest.mark.parametrize("shape", [(40_000,), (100, 400), (5, 2, 200, 20)])
@pytest.mark.parametrize(("name", "arguments"), CASES)
def test_initializer(name, arguments, shape):
    keras.utils.set_random_seed(0)
    assert_same_distribution(
        *(getattr(library.initializers, name)(**arguments)(shape) for library in (minidl, keras))
    )


@pytest.mark.parametrize("shape", [(100, 400), (5, 2, 200, 20)])
def test_orthogonal(shape):
    ours, theirs = (one.initializers.Orthogonal(2.0, seed=0)(shape) for one in (minidl, keras))
    assert_same_distribution(ours, theirs)
    np.testing.assert_allclose(np.linalg.svdvals(ours.reshape(-1, shape[-1])), 2, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "arguments", "channels"),
    [
        ("Dense", [100], 400),
        ("Conv2D", [80, 5], 20),
        ("Conv2DTranspose", [80, 5], 20),
        ("SeparableConv2D", [25, 5], 1600),
        ("GroupNormalization", [3], 3),
        ("PReLU", [], 3),
        ("DepthwiseConv2D", [5], 1600),
        ("BatchNormalization", [], 3),
        ("Normalization", [], 3),
    ],
)
def test_the_weights_that_a_layer_starts_with(name, arguments, channels):
    keras.utils.set_random_seed(0)
    weights = []
    for library in (minidl, keras):
        layer = getattr(library.layers, name)(*arguments)
        layer(library.Input((5, 5, channels)))
        weights.append(layer.get_weights())
    for ours, theirs in zip(*weights, strict=True):
        assert_same_distribution(ours, theirs)
