"""Winograd's linear maps, on square tiles whose entries are vectors of channels.

G has thirds in it, which float32 cannot hold. So 3G stands in for it, and a result is divided by 9
at the end. Small whole numbers then give exact results, as they do in the plain kernel.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.fast.runtime.simd import unrolled

Column = tuple[Any, ...]
Matrix = Callable[..., Column]  # a function that multiplies a column by the matrix

U_POINTS = 36  # the different entries of u = G g Gᵀ


class Scheme:
    """One choice of Bᵀ, G and Aᵀ, as operations on blocks. A and Gᵀ serve the kernel's gradient.

    A tile of inputs is `side` pixels wide, and the next begins `step` pixels on. `repeats` says how
    many rows of Bᵀ share each row of G.
    """

    def __init__(
        self, side: int, step: int, repeats: tuple[int, ...], b_transposed: Matrix, g: Matrix,
        a_transposed: Matrix, a: Matrix, g_transposed: Matrix,
    ) -> None:  # fmt: skip
        rows = np.repeat(np.arange(6), repeats)
        self.side, self.step, self.points = side, step, len(rows) ** 2
        self.outputs = len(a_transposed(*rows)) ** 2
        self.u_of = np.add.outer(6 * rows, rows).ravel()  # each point's entry of u
        self.from_inputs = unrolled(lambda d: _both_ways(b_transposed, d))
        self.from_kernel = unrolled(lambda kernel: _both_ways(g, kernel))
        self.to_outputs = unrolled(lambda m: by_windows(1 / 9 * _both_ways(a_transposed, m)))
        self.from_outputs = unrolled(lambda dy: _both_ways(a, by_windows(dy)))
        self.to_kernel = unrolled(lambda du: 1 / 9 * _both_ways(g_transposed, du))


def _both_ways(matrix: Matrix, tile: np.ndarray) -> np.ndarray:
    """M · tile · Mᵀ."""
    columns = [matrix(*column) for column in tile.reshape(math.isqrt(len(tile)), -1).T]
    return np.array([matrix(*row) for row in zip(*columns, strict=True)])


def by_windows(tile: np.ndarray) -> np.ndarray:
    """A 4×4 tile's outputs, one 2×2 pooling window after another. Twice restores the order."""
    return tile.reshape(-1, 2, 2, 2).swapaxes(1, 2).ravel()


# F(4, 3): four outputs of a kernel of three, in six products.


def _b3_transposed(d0: Any, d1: Any, d2: Any, d3: Any, d4: Any, d5: Any) -> Column:
    a, b, c, e = d4 - 4 * d2, d3 - 4 * d1, d4 - d2, d3 - d1
    return 4 * (d0 - d2) + c, a + b, a - b, c + 2 * e, c - 2 * e, d5 - d3 - 4 * e


def _g3(g0: Any, g1: Any, g2: Any) -> Column:
    a, b = -0.5 * (g0 + g2), 0.125 * g0 + 0.5 * g2
    return 0.75 * g0, a - 0.5 * g1, a + 0.5 * g1, b + 0.25 * g1, b - 0.25 * g1, 3 * g2


def _a3_transposed(m0: Any, m1: Any, m2: Any, m3: Any, m4: Any, m5: Any) -> Column:
    a, b, c, e = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    return m0 + a + c, b + 2 * e, a + 4 * c, b + 8 * e + m5


def _a3(y0: Any, y1: Any, y2: Any, y3: Any) -> Column:
    a, b, c, e = y0 + y2, y1 + y3, y0 + 4 * y2, y1 + 4 * y3
    return y0, a + b, a - b, c + 2 * e, c - 2 * e, y3


def _g3_transposed(u0: Any, u1: Any, u2: Any, u3: Any, u4: Any, u5: Any) -> Column:
    a, b, c, e = -0.5 * (u1 + u2), u2 - u1, u3 + u4, u3 - u4
    return a + 0.75 * u0 + 0.125 * c, 0.5 * b + 0.25 * e, a + 0.5 * c + 3 * u5


STRIDE_1 = Scheme(6, 4, (1,) * 6, _b3_transposed, _g3, _a3_transposed, _a3, _g3_transposed)

# At stride 2, the kernel's two ends meet only the even pixels: that is F(4, 2), in five products.
# Its middle meets only the odd pixels, in four more.


def _b2_transposed(d0: Any, d1: Any, d2: Any, d3: Any, d4: Any) -> Column:
    a, b = d3 - d1, d1 - d2
    return 2 * (d0 - d2) + a, a - d1 - d2, a + 3 * b, a, d4 - d2 - 2 * a


def _g2(g0: Any, g1: Any, g2: Any) -> Column:
    return 1.5 * g0, -1.5 * (g0 + g2), 0.5 * (g2 - g0), 0.5 * g0 + g2, 3 * g2, 3 * g1


def _a2_transposed(m0: Any, m1: Any, m2: Any, m3: Any, m4: Any) -> Column:
    a, b = m1 + m2, m1 - m2
    return m0 + a + m3, b + 2 * m3, a + 4 * m3, b + 8 * m3 + m4


def _a2(y0: Any, y1: Any, y2: Any, y3: Any) -> Column:
    a, b = y0 + y2, y1 + y3
    return y0, a + b, a - b, y0 + 2 * y1 + 4 * y2 + 8 * y3, y3, y0, y1, y2, y3


def _g2_transposed(u0: Any, u1: Any, u2: Any, u3: Any, u4: Any, u5: Any) -> Column:
    return 1.5 * (u0 - u1) + 0.5 * (u3 - u2), 3 * u5, u3 + 0.5 * u2 - 1.5 * u1 + 3 * u4


def _halving(side: int, step: int, b_transposed: Matrix, a_transposed: Matrix) -> Scheme:
    repeats = 1, 1, 1, 1, 1, 4
    return Scheme(side, step, repeats, b_transposed, _g2, a_transposed, _a2, _g2_transposed)


def _summed(*m: Any) -> Column:
    return tuple(map(operator.add, _a2_transposed(*m[:5]), m[5:]))


def _interleaved(*m: Any) -> Column:
    return sum(zip(_a2_transposed(*m[:5]), m[5:], strict=True), ())


STRIDE_2 = _halving(9, 8, lambda *d: (*_b2_transposed(*d[::2]), *d[1::2]), _summed)
# Going backward, 5×5 of dy gives 8×8 of dx: even pixels by the two ends, odd ones by the middle.
STRIDE_2_BACKWARD = _halving(5, 4, lambda *d: (*_b2_transposed(*d), *d[1:]), _interleaved)
