"""Sums, means and the like, over `axis`: one number, several, or None for every axis."""

from typing import Any

import numpy as np

from minidl.ops.operation import Array, Result, operation


@operation
def sum(x: Array, axis: Any = None, keepdims: bool = False) -> Result:
    """y = Σ x."""
    return _reduced(_total(x, axis), np.broadcast_to(np.float32(1), x.shape), axis, keepdims)


@operation
def mean(x: Array, axis: Any = None, keepdims: bool = False) -> Result:
    """y = Σ x / n."""
    y = _mean(x, axis)
    return _reduced(y, np.broadcast_to(y.dtype.type(y.size / x.size), x.shape), axis, keepdims)


@operation
def var(x: Array, axis: Any = None, keepdims: bool = False) -> Result:
    """y = Σ (x − mean)² / n."""
    centred = x - _mean(x, axis)
    y = _mean(centred**2, axis)
    return _reduced(y, centred * (2 * y.size / x.size), axis, keepdims)


@operation
def std(x: Array, axis: Any = None, keepdims: bool = False) -> Result:
    """y = √var(x). The slope is taken to be 0 where y is 0."""
    centred = x - _mean(x, axis)
    y = np.sqrt(_mean(centred**2, axis))
    return _reduced(y, centred * (y.size / x.size) / np.where(y, y, 1), axis, keepdims)


@operation
def max(x: Array, axis: Any = None, keepdims: bool = False) -> Result:
    """y is the largest value. Equal largest values share the gradient."""
    y = x.max(_axes(axis), keepdims=True)
    return _reduced(y, _shares((x == y).astype(x.dtype), axis), axis, keepdims)


@operation
def min(x: Array, axis: Any = None, keepdims: bool = False) -> Result:
    """y is the smallest value. Equal smallest values share the gradient."""
    y = x.min(_axes(axis), keepdims=True)
    return _reduced(y, _shares((x == y).astype(x.dtype), axis), axis, keepdims)


@operation
def prod(x: Array, axis: Any = None, keepdims: bool = False) -> Result:
    """y = Π x. An entry's slope is the product of the others."""
    zero = x == 0
    nonzero = np.where(zero, 1, x)
    other_zeros = zero.sum(_axes(axis), keepdims=True) - zero
    others = np.where(other_zeros, 0, nonzero.prod(_axes(axis), keepdims=True) / nonzero)
    return _reduced(x.prod(_axes(axis), keepdims=True), others, axis, keepdims)


@operation
def logsumexp(x: Array, axis: Any = None, keepdims: bool = False) -> Result:
    """y = ln Σ exp(x), a smooth maximum."""
    top = x.max(_axes(axis), keepdims=True)
    y = top + np.log(_total(np.exp(x - top), axis))
    return _reduced(y, np.exp(x - y), axis, keepdims)


@operation
def norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Result:
    """y = (Σ |x|ᵖ)^(1/p), where p is `ord`, or 2. The slope is taken to be 0 where y is 0."""
    of_vectors = np.size(axis) == 1 if axis is not None else x.ndim == 1
    if ord not in (None, "fro") and not (of_vectors and 1 <= ord < np.inf):
        raise ValueError(f"ord={ord!r} is supported along one axis, from 1 up.")
    p = 2 if ord in (None, "fro") else ord
    y = _total(np.abs(x) ** p, axis) ** (1 / p)
    return _reduced(y, np.sign(x) * (np.abs(x) / np.where(y, y, 1)) ** (p - 1), axis, keepdims)


@operation
def normalize(x: Array, axis: int = -1, order: int = 2, epsilon: float | None = None) -> Result:
    """y = x / max(norm(x), ε): each vector along `axis`, scaled to length 1."""
    length, back_norm = norm.formula(x, order, axis, True)
    held = np.maximum(length, epsilon or 1e-7)
    y = x / held
    return y, lambda dy: (dy - back_norm(_total(dy * y, axis) * (held == length))) / held


@operation
def cumsum(x: Array, axis: int | None = None) -> Result:
    """yᵢ = x₀ + ... + xᵢ. So xᵢ gets the gradients of yᵢ and of all that follow it."""
    shape = x.shape
    return x.cumsum(axis), lambda dy: np.flip(np.flip(dy, axis).cumsum(axis), axis).reshape(shape)


def _reduced(y: Array, slopes: Array, axis: Any, keepdims: bool) -> Result:
    """From y with its reduced axes kept at size 1, and the slope of y by each entry of x."""
    kept = y.shape
    return y if keepdims else y.squeeze(_axes(axis)), lambda dy: dy.reshape(kept) * slopes


def _axes(axis: Any) -> Any:
    return tuple(axis) if isinstance(axis, list) else axis


def _total(x: Array, axis: Any) -> Array:
    """NumPy adds rows one by one, which needs float64 when there are many."""
    if x.dtype.kind != "f":
        return np.asarray(x.sum(_axes(axis), keepdims=True))
    return np.asarray(x.sum(_axes(axis), np.float64, keepdims=True), x.dtype)


def _mean(x: Array, axis: Any) -> Array:
    total = _total(x, axis)
    return total / (x.size // total.size)


def _shares(wins: Array, axis: Any) -> Array:
    return wins / np.maximum(wins.sum(_axes(axis), keepdims=True), 1)
