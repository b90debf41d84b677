"""The linear maps of F(4×4, 3×3), on square tiles whose entries are vectors of channels.

G has thirds in it, which float32 cannot hold. So 3G stands in for it, and a result is divided by 9
at the end. Small whole numbers then give exact results, as they do in the plain kernel.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.fast.runtime.simd import unrolled

POINTS = 36


def _both_ways(matrix: Callable[..., tuple[Any, ...]], tile: np.ndarray) -> np.ndarray:
    """M · tile · Mᵀ, for a function that multiplies a column by M."""
    columns = [matrix(*column) for column in tile.reshape(math.isqrt(len(tile)), -1).T]
    return np.array([matrix(*row) for row in zip(*columns, strict=True)])


def _b_transposed(d0: Any, d1: Any, d2: Any, d3: Any, d4: Any, d5: Any) -> tuple[Any, ...]:
    a, b, c, e = d4 - 4 * d2, d3 - 4 * d1, d4 - d2, d3 - d1
    return 4 * (d0 - d2) + c, a + b, a - b, c + 2 * e, c - 2 * e, d5 - d3 - 4 * e


def _g(g0: Any, g1: Any, g2: Any) -> tuple[Any, ...]:
    a, b = -0.5 * (g0 + g2), 0.125 * g0 + 0.5 * g2
    return 0.75 * g0, a - 0.5 * g1, a + 0.5 * g1, b + 0.25 * g1, b - 0.25 * g1, 3 * g2


def _g_transposed(u0: Any, u1: Any, u2: Any, u3: Any, u4: Any, u5: Any) -> tuple[Any, ...]:
    a, b, c, e = -0.5 * (u1 + u2), u2 - u1, u3 + u4, u3 - u4
    return a + 0.75 * u0 + 0.125 * c, 0.5 * b + 0.25 * e, a + 0.5 * c + 3 * u5


def _a(y0: Any, y1: Any, y2: Any, y3: Any) -> tuple[Any, ...]:
    a, b, c, e = y0 + y2, y1 + y3, y0 + 4 * y2, y1 + 4 * y3
    return y0, a + b, a - b, c + 2 * e, c - 2 * e, y3


def _a_transposed(m0: Any, m1: Any, m2: Any, m3: Any, m4: Any, m5: Any) -> tuple[Any, ...]:
    a, b, c, e = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    return m0 + a + c, b + 2 * e, a + 4 * c, b + 8 * e + m5


def by_windows(tile: np.ndarray) -> np.ndarray:
    """A tile's 16 outputs, one 2×2 pooling window after another. Twice restores the order."""
    return tile.reshape(2, 2, 2, 2).swapaxes(1, 2).ravel()


@unrolled
def from_inputs(d: np.ndarray) -> np.ndarray:
    """Bᵀ d B."""
    return _both_ways(_b_transposed, d)


@unrolled
def from_kernel(g: np.ndarray) -> np.ndarray:
    """G g Gᵀ."""
    return _both_ways(_g, g)


@unrolled
def to_outputs(m: np.ndarray) -> np.ndarray:
    """Aᵀ m A, by windows."""
    return by_windows(1 / 9 * _both_ways(_a_transposed, m))


@unrolled
def from_outputs(dy: np.ndarray) -> np.ndarray:
    """A dy Aᵀ: the backward pass of `to_outputs`."""
    return _both_ways(_a, by_windows(dy))


@unrolled
def to_kernel(du: np.ndarray) -> np.ndarray:
    """Gᵀ du G: the backward pass of `from_kernel`."""
    return 1 / 9 * _both_ways(_g_transposed, du)
