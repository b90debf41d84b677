"""Making arrays, converting them, and asking for their sizes."""

from typing import Any

import numpy as np

from minidl.ops.discrete import equal
from minidl.ops.operation import (
    OPERATIONS,
    Array,
    Operation,
    Result,
    Traced,
    operation,
    widest_float,
)
from minidl.support.tensor import Tensor
from minidl.support.trees import leaves


@operation
def size_of(x: Array, axis: int) -> Result:
    """The size of one axis."""
    return x.shape[axis], None


def shape(x: Any) -> tuple[Any, ...]:
    """The sizes of x. One that is not yet known, such as the batch's, is a symbol for a number."""
    sizes = x.shape if isinstance(x, Traced) else np.shape(x)
    return tuple(size_of(x, axis) if size is None else size for axis, size in enumerate(sizes))


def ndim(x: Any) -> int:
    """How many axes x has."""
    return len(x.shape if hasattr(x, "shape") else np.shape(x))


def size(x: Any) -> Any:
    """How many entries x has."""
    count = 1
    for one in shape(x):
        count = count * one
    return count


@operation
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Result:
    """An array in which every entry is `fill_value`."""
    if any(size is None for size in leaves(shape)):
        raise ValueError(f"The shape {shape} has a size that is not yet known. Use ops.shape(x).")
    fractions = widest_float(leaves(fill_value, Array)) or "float32"
    y = np.full([int(size) for size in np.ravel(shape)], fill_value, dtype or fractions)
    return y, lambda dy: (None, dy)


@operation
def with_batch_size(x: Array, size: int) -> Result:
    """x itself, if it has that many samples. Tracing puts it where a script relies on that."""
    if len(x) != size:
        raise ValueError(
            f"The model is written for batches of {size}, and this one has {len(x)}. Write "
            "ops.shape(x)[0] for the batch size, or make every batch that size."
        )
    return x, lambda dy: dy


def zeros(shape: Any, dtype: Any = None) -> Any:
    return full(shape, 0, dtype)


def ones(shape: Any, dtype: Any = None) -> Any:
    return full(shape, 1, dtype)


@operation
def zeros_like(x: Array, dtype: Any = None) -> Result:
    """Zeros in the shape of x."""
    return np.zeros_like(x, dtype), None


@operation
def ones_like(x: Array, dtype: Any = None) -> Result:
    """Ones in the shape of x."""
    return np.ones_like(x, dtype), None


@operation
def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Result:
    """start, start + step, ... below stop. One number alone is the stop, from 0."""
    y = np.arange(start, stop, step)
    return y.astype(dtype or ("float32" if y.dtype.kind == "f" else "int32")), None


def linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None) -> Any:
    return convert_to_tensor(np.linspace(start, stop, num, endpoint), dtype or "float32")


def eye(N: Any, M: Any = None, k: int = 0, dtype: Any = None) -> Any:
    return cast(equal(arange(N)[:, None] + k, arange(N if M is None else M)), dtype or "float32")


class _Cast(Operation):
    """Unlike other operations, it does not first convert x to the dtype of its fractions."""

    def __call__(self, x: Any, dtype: Any, name: str | None = None) -> Any:  # type: ignore[override]
        wanted = np.dtype(dtype)
        if not leaves(x, Traced):
            return np.asarray(x).astype(wanted).view(Tensor)
        # A model has one dtype for its fractions, so that it can be checked in float64.
        if isinstance(x, Traced) and wanted.kind == np.dtype(x.dtype).kind == "f":
            return x
        return super().__call__(x, wanted.name)


@_Cast
def cast(x: Array, dtype: Any) -> Result:
    """x converted to `dtype`. Only fractions have a gradient."""
    return x.astype(dtype), (lambda dy: dy) if x.dtype.kind == np.dtype(dtype).kind == "f" else None


OPERATIONS["cast"] = cast


@operation
def copy(x: Array) -> Result:
    """The same values: one array, if x is a list of them."""
    return x.copy(), lambda dy: dy


def convert_to_tensor(x: Any, dtype: Any = None) -> Any:
    """x as an array that answers `.numpy()`. Python's numbers become float32 or int32."""
    if leaves(x, Traced):
        x = x if isinstance(x, Traced) else copy(x)
        return x if dtype is None else cast(x, dtype)
    array = np.asarray(x, dtype)
    if dtype is None and not hasattr(x, "dtype") and array.dtype.kind in "if":
        array = array.astype("float32" if array.dtype.kind == "f" else "int32")
    return array.view(Tensor)


def convert_to_numpy(x: Any) -> Array:
    return np.array(x)


def is_tensor(x: Any) -> bool:
    return isinstance(x, Traced | Array)
