"""The binary loss's kernel, which has a logarithm of its own."""

import numpy as np
import pytest

from minidl.fast.kernels.crossentropy import binary


@pytest.mark.parametrize("target", [0.0, 1.0])
def test_terms_and_slopes_keep_their_precision_however_sure_the_model_is(target):
    z = np.linspace(-60, 60, 10_001, dtype=np.float32)
    terms, slopes = binary(np.full_like(z, target), z)
    sign = 1 - 2 * target
    np.testing.assert_allclose(terms, np.logaddexp(0, sign * z.astype(float)), rtol=1e-5)
    np.testing.assert_allclose(slopes, sign / (1 + np.exp(-sign * z.astype(float))), rtol=1e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_logit_that_is_not_finite_reaches_the_loss(bad):
    z = np.array([0.5, bad, -1.0], np.float32)
    assert np.isfinite(binary(np.ones_like(z), z)[0]).tolist() == [True, False, True]
