"""Resizing along one axis, as a matrix: row i holds each old pixel's share in new pixel i."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.layer import Array

Sparse = Any  # a matrix of SciPy's, which stores only the entries that are not zero


def _cubic(d: Array) -> Array:
    return np.where(d < 1, (1.5 * d - 2.5) * d**2 + 1, -0.5 * (d - 1) * np.minimum(d - 2, 0) ** 2)


# How far each reaches, and a pixel's share by its distance from the place that is sampled.
_SHARES: dict[str, tuple[int, Callable[[Array], Array]]] = {
    "bilinear": (1, lambda d: 1 - d),
    "bicubic": (2, _cubic),
    "lanczos3": (3, lambda d: np.sinc(d) * np.sinc(d / 3)),
    "lanczos5": (5, lambda d: np.sinc(d) * np.sinc(d / 5)),
}
INTERPOLATIONS = ("nearest", *_SHARES)


def resizing_matrix(old: int, new: int, interpolation: str, antialias: bool = False) -> Sparse:
    """(new, old). With `antialias`, shrinking averages over all the pixels that it merges."""
    # In float32, as in TensorFlow: that decides a nearest pixel which is exactly halfway.
    centres = (np.arange(new, dtype=np.float32)[:, None] + 0.5) * np.float32(old / new)
    nearest = np.minimum(centres.astype(int), old - 1)
    if interpolation == "nearest":
        return _sparse(nearest, np.ones(nearest.shape), old)
    (reach, share_at), stretch = _SHARES[interpolation], max(old / new, 1) if antialias else 1
    pixels = nearest + np.arange(-math.ceil(reach * stretch), math.ceil(reach * stretch) + 1)
    distances = np.abs(pixels + 0.5 - centres) / stretch
    shares = share_at(distances) * ((distances < reach) & (pixels >= 0) & (pixels < old))
    return _sparse(pixels, shares / shares.sum(axis=1, keepdims=True), old)


def cropping_matrix(old: int, new: int, start: int) -> Sparse:
    """(new, old). New pixel i is old pixel start + i, or nothing where there is no such pixel."""
    pixels = start + np.arange(new)[:, None]
    return _sparse(pixels, ((pixels >= 0) & (pixels < old)).astype(float), old)


def _sparse(pixels: Array, shares: Array, old: int) -> Sparse:
    """Row i has shares[i] in the columns pixels[i]."""
    from scipy import sparse  # it takes a while to import

    used = np.nonzero(shares)
    return sparse.csr_array((shares[used], (used[0], pixels[used])), (len(pixels), old))


def along(axis: int, matrix: Sparse, x: Array) -> Array:
    """matrix @ x, along one axis of x."""
    first = np.moveaxis(x, axis, 0)
    y = matrix.astype(x.dtype) @ first.reshape(len(first), -1)
    return np.moveaxis(y.reshape(-1, *first.shape[1:]), 0, axis)
