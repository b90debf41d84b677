"""Products of stacks of matrices, against NumPy's."""

import numpy as np
import pytest

from minidl.fast.kernels.batched import matmul
from tests.fast.comparing import quarters

VIEWS = {
    "plain": lambda x: x,
    "transposed": lambda x: x.swapaxes(-1, -2).copy().swapaxes(-1, -2),
    "heads first": lambda x: x.swapaxes(0, -2).copy().swapaxes(0, -2),
    "sliced": lambda x: np.concatenate([x, x], -1)[..., : x.shape[-1]],
    "reversed": lambda x: x[..., ::-1, :],
    "every other": lambda x: x.repeat(2, -1)[..., ::2],
    "repeated rows": lambda x: np.broadcast_to(x[..., :1, :], x.shape),
    "one value": lambda x: np.broadcast_to(x.flat[0], x.shape),
}


@pytest.mark.parametrize(
    "shapes",
    [
        ((1, 1), (1, 1)),
        ((3, 2, 17, 20), (3, 2, 20, 33)),
        ((5, 1, 9, 1), (4, 1, 9)),
        ((2, 300, 31), (31, 1)),
        ((7, 1100), (2, 1100, 33)),
    ],
    ids=str,
)
def test_every_pair_of_views(shapes):
    a, b = (quarters(np.random.default_rng(0), shape).astype(np.float32) for shape in shapes)
    for left in VIEWS.values():
        for right in VIEWS.values():
            np.testing.assert_array_equal(matmul(left(a), right(b)), left(a) @ right(b))
