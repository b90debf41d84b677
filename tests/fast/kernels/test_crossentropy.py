"""The kernels of the losses, against the losses in float64."""

import numpy as np
import pytest

from minidl import losses
from minidl.fast.substitution import compiled_loss

SHAPES = [(1, 2), (5, 10), (33, 17), (3, 1000), (2, 9, 70, 3)]


@pytest.mark.parametrize("kind", [losses.BinaryCrossentropy, losses.CategoricalCrossentropy])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("spread", [1, 200])
def test_a_kernel_equals_its_loss(kind, shape, spread):
    rng = np.random.default_rng(0)
    y, z = np.float32(rng.random(shape)), np.float32(rng.normal(0, spread, shape))
    shares = np.float32(rng.random(len(z)))
    got, back = compiled_loss(kind()).of_logits(y, z)
    want, back_in_float64 = compiled_loss(kind()).of_logits(np.float64(y), np.float64(z))
    assert (got.dtype, want.dtype) == (np.float32, np.float64)
    np.testing.assert_allclose(got, want, rtol=1e-5)
    slopes = back_in_float64(np.float64(shares))
    np.testing.assert_allclose(back(shares), slopes, atol=1e-5 * np.abs(slopes).max())


@pytest.mark.parametrize("kind", [losses.BinaryCrossentropy, losses.CategoricalCrossentropy])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_logit_that_is_no_number_reaches_its_own_loss(kind, bad):
    z = np.zeros((3, 4), np.float32)
    z[1, 2] = bad
    each, _ = compiled_loss(kind()).of_logits(np.eye(3, 4, dtype=np.float32), z)
    assert np.isfinite(each).tolist() == [True, False, True]
