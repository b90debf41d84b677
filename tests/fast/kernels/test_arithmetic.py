"""Broadcast arithmetic and sums, for every way in which two shapes can meet."""

import itertools

import numpy as np
import pytest

from minidl.fast.kernels import arithmetic
from tests.fast.comparing import quarters

WHOLE = 5, 7, 33, 37
SHAPES = [
    *itertools.product(*((1, size) for size in WHOLE)),
    *(WHOLE[axis:] for axis in range(1, 5)),
]


def values(shape, seed):
    return np.asarray(quarters(np.random.default_rng(seed), shape) + 2, np.float32)


@pytest.mark.parametrize(
    ("kind", "function"), list(enumerate([np.add, np.subtract, np.multiply, np.divide]))
)
def test_combining(kind, function):
    for a, b in itertools.product(SHAPES, SHAPES):
        a, b = values(a, 0), values(b, 1)
        np.testing.assert_array_equal(arithmetic.combine(kind, a, b), function(a, b), strict=True)


@pytest.mark.parametrize("factor", [None, values(WHOLE, 1), values((33, 1), 1)])
def test_summing(factor):
    x = values(WHOLE, 0)
    for shape in SHAPES:
        axes = tuple(axis for axis in range(-4, 0) if -axis > len(shape) or shape[axis] == 1)
        wanted = (x if factor is None else x * factor).sum(axes).reshape(shape)
        np.testing.assert_array_equal(arithmetic.sum_to(shape, x, factor), wanted, strict=True)
