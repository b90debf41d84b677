"""The attention kernels against the formula, in float64."""

import numpy as np
import pytest

from minidl.fast.kernels.attention import Attention
from minidl.ops import softmax


def formula(q, k, v, scale, mask, factors, dy):
    scores, factors = np.einsum("bthd,bshd->bhts", q, k, dtype=float) * scale, factors * mask
    p, back = softmax.formula(np.where(mask, scores, -1e9))
    ds = back(np.einsum("bthd,bshd->bhts", dy, v, dtype=float) * factors) * scale * mask
    return (
        np.einsum("bhts,bshd->bthd", p * factors, v),
        np.einsum("bhts,bshd->bthd", ds, k),
        np.einsum("bhts,bthd->bshd", ds, q),
        np.einsum("bhts,bthd->bshd", p * factors, dy),
    )


@pytest.mark.parametrize(
    ("samples", "queries", "keys", "heads", "size", "value_size"),
    [(1, 1, 1, 1, 1, 1), (2, 5, 70, 3, 7, 19), (3, 130, 9, 2, 40, 3), (1, 257, 257, 2, 64, 64)],
)
@pytest.mark.parametrize("masked", [None, "keys", "causal", "queries", "all"])
def test_attention_and_its_gradients(samples, queries, keys, heads, size, value_size, masked):
    rng = np.random.default_rng(0)
    shapes = (queries, size), (keys, size), (keys, value_size), (queries, value_size)
    q, k, v, dy = (rng.normal(size=(samples, n, heads, d)).astype(np.float32) for n, d in shapes)
    table = samples, heads, queries, keys
    options = {
        None: {},
        "keys": {"mask": np.arange(keys) <= rng.integers(keys, size=(samples, 1, 1, 1))},
        "causal": {"mask": np.tri(queries, keys, dtype=bool)},
        "queries": {"mask": rng.random((queries, 1)) < 0.7},
        "all": {"mask": rng.random(table) < 0.7, "keep": rng.random(table) < 0.8, "boost": 1.25},
    }[masked]
    call = Attention(q, k, v, 0.3, **options)
    factors = options.get("keep", 1) * call.boost
    wanted = formula(q, k, v, 0.3, options.get("mask", True), factors, dy)
    for got, want in zip((call.forward(), *call.backward(dy)), wanted, strict=True):
        np.testing.assert_allclose(got, want, atol=2e-5 * max(1, np.abs(want).max()))


@pytest.mark.parametrize("which", range(3))
def test_nan_spoils_its_own_sample_and_head_alone(which):
    arrays = np.ones((3, 2, 20, 2, 5), np.float32)
    arrays[which, 1, 19, 0, 4] = np.nan
    spoilt = np.isnan(Attention(*arrays, 1.0).forward()).any(axis=(1, 3))
    assert spoilt.tolist() == [[False, False], [True, False]]
