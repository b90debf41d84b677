"""Making and rearranging arrays, with TensorFlow's names for the arguments."""

import itertools
from typing import Any

import numpy as np

from minidl import ops
from minidl.compat.tf.system import nameable

__all__ = [
    *("broadcast_to", "cast", "clip_by_value", "concat", "constant", "convert_to_tensor"),
    *("einsum", "expand_dims", "eye", "fill", "gather", "identity", "is_tensor", "linspace"),
    *("matmul", "one_hot", "ones", "ones_like", "pad", "range", "rank", "repeat", "reshape"),
    *("shape", "size", "split", "squeeze", "stack", "stop_gradient", "tensordot", "tile"),
    *("roll", "transpose", "unstack", "where", "zeros", "zeros_like"),
]

cast, convert_to_tensor, is_tensor = ops.cast, ops.convert_to_tensor, ops.is_tensor
zeros, zeros_like, ones, ones_like = ops.zeros, ops.zeros_like, ops.ones, ops.ones_like
broadcast_to, einsum, tensordot = ops.broadcast_to, ops.einsum, ops.tensordot
size, stop_gradient = ops.size, ops.stop_gradient
eye, fill, identity, linspace = ops.eye, ops.full, ops.copy, ops.linspace
rank, roll, unstack = ops.ndim, ops.roll, ops.unstack


@nameable
def constant(value: Any, dtype: Any = None, shape: Any = None) -> Any:
    x = ops.convert_to_tensor(value, dtype)
    if shape is None:
        return ops.copy(x)
    return ops.full(shape, x, x.dtype) if x.size == 1 else ops.reshape(x, shape)


@nameable
def range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None) -> Any:
    return ops.arange(start, limit, delta, dtype)


@nameable
def shape(input: Any) -> Any:
    sizes = ops.shape(input)
    return ops.convert_to_tensor(sizes, "int32") if isinstance(input, np.ndarray) else sizes


@nameable
def reshape(tensor: Any, shape: Any) -> Any:
    return ops.reshape(tensor, shape)


@nameable
def expand_dims(input: Any, axis: int) -> Any:
    return ops.expand_dims(input, axis)


@nameable
def squeeze(input: Any, axis: Any = None) -> Any:
    return ops.squeeze(input, tuple(axis) if isinstance(axis, list) else axis)


@nameable
def transpose(a: Any, perm: Any = None) -> Any:
    return ops.transpose(a, perm)


@nameable
def concat(values: Any, axis: int) -> Any:
    return ops.concatenate(list(values), axis)


@nameable
def stack(values: Any, axis: int = 0) -> Any:
    return ops.stack(values, axis)


@nameable
def split(value: Any, num_or_size_splits: Any, axis: int = 0) -> list[Any]:
    """Equal parts, or parts of the listed sizes, of which one may be -1."""
    if np.ndim(num_or_size_splits) == 0:
        return ops.split(value, int(num_or_size_splits), axis)
    rest = ops.shape(value)[axis] - sum(num_or_size_splits) - 1
    sizes = [rest if size == -1 else size for size in num_or_size_splits]
    return ops.split(value, list(itertools.accumulate(sizes[:-1])), axis)


@nameable
def tile(input: Any, multiples: Any) -> Any:
    return ops.tile(input, multiples)


@nameable
def repeat(input: Any, repeats: Any, axis: int | None = None) -> Any:
    return ops.repeat(input, repeats, axis)


@nameable
def pad(tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0) -> Any:
    return ops.pad(tensor, np.asarray(paddings).tolist(), mode.lower(), constant_values or None)


@nameable
def gather(params: Any, indices: Any, *, axis: int = 0) -> Any:
    return ops.take(params, indices, axis)


@nameable
def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    """x where `condition` holds and y elsewhere; or with neither, a row for each such place."""
    if x is None and y is None:
        return ops.convert_to_tensor(np.argwhere(condition))
    return ops.where(condition, x, y)


@nameable
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any) -> Any:
    return ops.clip(t, clip_value_min, clip_value_max)


@nameable
def one_hot(indices: Any, depth: int, *, axis: int = -1, dtype: Any = None) -> Any:
    return ops.one_hot(indices, int(depth), axis, dtype)


@nameable
def matmul(a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False) -> Any:
    return ops.matmul(
        ops.swapaxes(a, -1, -2) if transpose_a else a, ops.swapaxes(b, -1, -2) if transpose_b else b
    )
