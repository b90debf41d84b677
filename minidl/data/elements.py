"""A dataset's element: an array, or arrays nested in tuples and dicts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from minidl.support.tensor import Tensor


@dataclass(frozen=True)
class TensorSpec:
    """The shape and dtype of one of an element's arrays. None is a size that may vary."""

    shape: Any
    dtype: Any = "float32"
    name: str | None = None

    def converted(self, value: Any) -> np.ndarray:
        """`value` as an array of this dtype, if it has this shape."""
        array = np.asarray(value, self.dtype)
        wanted = array.shape if self.shape is None else self.shape
        sizes = zip(wanted, array.shape, strict=False)
        if len(wanted) != array.ndim or any(size not in (None, found) for size, found in sizes):
            raise ValueError(f"Expected an array of shape {self.shape}; got {array.shape}.")
        return array


class Bytes(Tensor):
    """uint8 values, with which `x - 128` and `x * 2` do not wrap around as they would in NumPy."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(one, Bytes) for one in options.get("out", ())):
            del options["out"]  # `x /= 255` makes a new array, as it does in TensorFlow
        wide = (np.asarray(one, np.int32) if isinstance(one, Bytes) else one for one in inputs)
        result = getattr(ufunc, method)(*wide, **options)
        if not isinstance(result, np.ndarray):
            return result
        return result.astype("f4" if result.dtype == "f8" else result.dtype, copy=False).view(
            Tensor
        )

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key).view(Bytes)


class NumpyIterator(map):
    next = map.__next__  # as TensorFlow's tutorials spell it


def each_array(function: Callable[..., Any], *elements: Any) -> Any:
    """`function` of the arrays at each place in `elements`, which are nested alike."""
    first = elements[0]
    if isinstance(first, tuple):
        return tuple([each_array(function, *parts) for parts in zip(*elements, strict=True)])
    if isinstance(first, dict):
        return {key: each_array(function, *(one[key] for one in elements)) for key in first}
    return function(*elements)


def as_tensors(element: Any) -> Any:
    """`element`, with arrays that answer `.numpy()`."""
    arrays = each_array(np.asarray, element)
    return each_array(lambda one: one.view(Bytes if one.dtype == np.uint8 else Tensor), arrays)


def stacked(elements: Iterable[Any]) -> Any:
    """One batch from single elements."""
    return each_array(lambda *arrays: np.stack(arrays), *elements)


def row_count(batch: Any) -> int:
    """How many single elements a batch holds."""
    shapes: list[tuple[int, ...]] = []
    each_array(lambda array: shapes.append(array.shape), batch)
    if len({shape[:1] for shape in shapes}) != 1 or not shapes[0]:
        raise ValueError(f"Every array needs one row for each sample; got shapes {shapes}.")
    return shapes[0][0]


def row_of(batch: Any, row: Any) -> Any:
    """One single element of a batch."""
    return each_array(lambda array: array[row, ...], batch)


def slices(batch: Any) -> Iterator[Any]:
    """The single elements of a batch."""
    return (row_of(batch, row) for row in range(row_count(batch)))


def applied(function: Callable[..., Any], element: Any) -> Any:
    """`function` of an element. As in `tf.data`, a tuple's parts are separate arguments."""
    element = each_array(_argument, element)
    result = function(*element) if isinstance(element, tuple) else function(element)
    several = isinstance(result, list) and all(isinstance(one, np.ndarray) for one in result)
    return each_array(np.asarray, tuple(result) if several else result)


def _argument(array: np.ndarray) -> Any:
    if array.dtype.kind in "OU" and not array.ndim:
        return array.item()  # a file's name, which `open` would not take as an array
    return array.view(Bytes) if array.dtype == np.uint8 else array
