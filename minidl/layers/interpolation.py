"""Resizing along one axis, as a matrix: row i holds each old pixel's share in new pixel i."""

from collections.abc import Callable

import numpy as np

from minidl.layer import Array


def _cubic(d: Array) -> Array:
    return np.where(d < 1, (1.5 * d - 2.5) * d**2 + 1, -0.5 * (d - 1) * np.minimum(d - 2, 0) ** 2)


# A pixel's share, by its distance from the place that is sampled.
_SHARES: dict[str, Callable[[Array], Array]] = {
    "bilinear": lambda d: np.maximum(1 - d, 0),
    "bicubic": _cubic,
    "lanczos3": lambda d: np.sinc(d) * np.sinc(d / 3) * (d < 3),
    "lanczos5": lambda d: np.sinc(d) * np.sinc(d / 5) * (d < 5),
}
INTERPOLATIONS = ("nearest", *_SHARES)


def resizing_matrix(old: int, new: int, interpolation: str, antialias: bool = False) -> Array:
    """(new, old). With `antialias`, shrinking averages over all the pixels that it merges."""
    # In float32, as in TensorFlow: that decides a nearest pixel which is exactly halfway.
    centres = (np.arange(new, dtype=np.float32)[:, None] + 0.5) * np.float32(old / new)
    if interpolation == "nearest":
        return (np.floor(centres) == np.arange(old)).astype(float)
    distances = np.abs(np.arange(old) + 0.5 - centres) / (max(old / new, 1) if antialias else 1)
    shares = _SHARES[interpolation](distances)
    return shares / shares.sum(axis=1, keepdims=True)


def without_zeros(matrix: Array) -> tuple[Array, Array]:
    """The columns that each row uses and its entries there, both (rows, the most that any uses)."""
    count = np.count_nonzero(matrix, axis=1).max(initial=1)
    columns = np.argsort(matrix == 0, axis=1, kind="stable")[:, :count]
    return columns, np.take_along_axis(matrix, columns, axis=1)


def along(axis: int, matrix: Array, x: Array) -> Array:
    """matrix @ x along `axis`, which counts from the end. Most of the matrix is zeros."""
    columns, shares = without_zeros(matrix)
    shares = shares.astype(x.dtype).T.reshape(-1, len(matrix), *[1] * (-1 - axis))
    y = x.take(columns[:, 0], axis) * shares[0]
    for column, share in zip(columns.T[1:], shares[1:], strict=True):
        y += x.take(column, axis) * share
    return y
