"""Operations that pick entries out. An entry that was not picked gets no gradient."""

from itertools import pairwise
from typing import Any

import numpy as np

from minidl.ops.operation import Array, Result, operation
from minidl.ops.shapes import copied


@operation
def get_item(x: Array, key: Any) -> Result:
    """y = x[key], with all of NumPy's slices and indices."""
    parts = key if isinstance(key, tuple) else (key,)
    if any(np.ndim(part) for part in parts):  # a list of indices can name an entry twice
        return copied(x, lambda values: values[key])
    shape = x.shape

    def backward(dy: Array) -> Array:
        dx = np.zeros(shape, dy.dtype)
        dx[key] = dy
        return dx

    return x[key], backward


@operation
def take(x: Array, indices: Any, axis: int | None = None) -> Result:
    """The entries at `indices` along `axis`."""
    return copied(x, lambda values: np.take(values, np.asarray(indices, np.intp), axis))


@operation
def take_along_axis(x: Array, indices: Any, axis: int | None = None) -> Result:
    """As `take`, with indices of their own for each place on the other axes."""
    return copied(x, lambda values: np.take_along_axis(values, np.asarray(indices, np.intp), axis))


@operation
def tril(x: Array, k: int = 0) -> Result:
    """x with zeros above its k-th diagonal."""
    return np.tril(x, k), lambda dy: np.tril(dy, k)


@operation
def triu(x: Array, k: int = 0) -> Result:
    """x with zeros below its k-th diagonal."""
    return np.triu(x, k), lambda dy: np.triu(dy, k)


def split(x: Any, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    """x cut along `axis`: into so many equal parts, or at the given places."""
    cuts = indices_or_sections
    if not np.ndim(cuts):
        if (size := x.shape[axis]) is None or size % cuts:
            raise ValueError(f"An axis of size {size} cannot be split into {cuts} equal parts.")
        cuts = range(size // cuts, size, size // cuts)
    ends = pairwise([None, *map(int, cuts), None])
    return [get_item(x, _along(x, axis, slice(start, stop))) for start, stop in ends]


def unstack(x: Any, num: int | None = None, axis: int = 0) -> list[Any]:
    """The slices of x along `axis`, each without that axis."""
    if (count := num or x.shape[axis]) is None:
        raise ValueError(f"The size of axis {axis} is not known; pass it as num.")
    return [get_item(x, _along(x, axis, index)) for index in range(count)]


def _along(x: Any, axis: int, part: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * range(len(x.shape))[axis], part)


def slice_of(inputs: Any, start_indices: Any, shape: Any) -> Any:
    """The block of that `shape` whose first corner is at `start_indices`. -1 is the rest."""
    ends = zip(start_indices, shape, strict=True)
    return get_item(inputs, tuple(slice(at, None if _is_rest(n) else at + n) for at, n in ends))


def _is_rest(size: Any) -> bool:
    return size is None or (isinstance(size, int) and size == -1)
