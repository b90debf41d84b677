"""`tf.math`. Those names that are in `__all__` are in `tf` itself too."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minidl import ops
from minidl.compat.tf.system import nameable
from minidl.support.missing import fallback

__all__ = [
    *("abs", "add", "argmax", "argmin", "argsort", "cos", "cumsum", "divide", "equal", "exp"),
    *("floor", "greater", "greater_equal", "less", "less_equal", "logical_and", "logical_not"),
    *("logical_or", "maximum", "minimum", "multiply", "negative", "norm", "not_equal", "pow"),
    *("reduce_all", "reduce_any", "reduce_max", "reduce_mean", "reduce_min", "reduce_prod"),
    *("reduce_sum", "round", "sigmoid", "sign", "sin", "sqrt", "square", "subtract", "tanh"),
    "acos",
]

add, subtract, multiply, divide, pow = ops.add, ops.subtract, ops.multiply, ops.divide, ops.power
abs, negative, sign, maximum, minimum = ops.abs, ops.negative, ops.sign, ops.maximum, ops.minimum
exp, log, log1p, square, sqrt, rsqrt = ops.exp, ops.log, ops.log1p, ops.square, ops.sqrt, ops.rsqrt
sin, cos, tanh, sigmoid, erf = ops.sin, ops.cos, ops.tanh, ops.sigmoid, ops.erf
floor, ceil, round, is_nan, softmax = ops.floor, ops.ceil, ops.round, ops.isnan, ops.softmax
equal, not_equal, less, less_equal = ops.equal, ops.not_equal, ops.less, ops.less_equal
greater, greater_equal = ops.greater, ops.greater_equal
acos, logical_xor = ops.arccos, ops.logical_xor
logical_and, logical_or, logical_not = ops.logical_and, ops.logical_or, ops.logical_not


def _reduction(operation: Callable[..., Any]) -> Callable[..., Any]:
    @nameable
    def reduce(input_tensor: Any, axis: Any = None, keepdims: bool = False) -> Any:
        return operation(input_tensor, axis, keepdims)

    return reduce


reduce_sum, reduce_mean, reduce_prod = map(_reduction, (ops.sum, ops.mean, ops.prod))
reduce_max, reduce_min, reduce_all, reduce_any = map(
    _reduction, (ops.max, ops.min, ops.all, ops.any)
)
reduce_std, reduce_variance, reduce_logsumexp = map(_reduction, (ops.std, ops.var, ops.logsumexp))


@nameable
def argmax(input: Any, axis: int | None = None, output_type: Any = "int64") -> Any:
    """The place of the largest value. Unlike NumPy's, it goes along axis 0 by default."""
    return ops.cast(ops.argmax(input, axis or 0), output_type)


@nameable
def argmin(input: Any, axis: int | None = None, output_type: Any = "int64") -> Any:
    """The place of the smallest value. Unlike NumPy's, it goes along axis 0 by default."""
    return ops.cast(ops.argmin(input, axis or 0), output_type)


@nameable
def argsort(values: Any, axis: int = -1, direction: str = "ASCENDING") -> Any:
    sign = {"ASCENDING": 1.0, "DESCENDING": -1.0}[direction]
    return ops.argsort(ops.multiply(values, sign), axis)


@nameable
def divide_no_nan(x: Any, y: Any) -> Any:
    """x / y, or 0 where y is 0."""
    nonzero = ops.not_equal(y, 0)
    return ops.where(nonzero, ops.divide(x, ops.where(nonzero, y, 1)), 0)


@nameable
def cumsum(x: Any, axis: int = 0) -> Any:
    return ops.cumsum(x, axis)


@nameable
def norm(tensor: Any, *, axis: Any = None, keepdims: bool = False) -> Any:
    """The Euclidean length."""
    return ops.sqrt(ops.sum(ops.square(tensor), axis, keepdims))


@nameable
def l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12) -> Any:
    return ops.multiply(x, ops.rsqrt(ops.maximum(ops.sum(ops.square(x), axis, True), epsilon)))


@nameable
def top_k(input: Any, k: int = 1) -> "TopK":
    """The `k` largest values along the last axis, largest first, and their places."""
    indices = argsort(input, direction="DESCENDING")[..., :k]
    return TopK(ops.take_along_axis(input, indices, -1), indices)


class TopK(NamedTuple):
    values: Any
    indices: Any


@nameable
def confusion_matrix(labels: Any, predictions: Any, num_classes: int | None = None) -> Any:
    """Counts, with a row for each true class and a column for each predicted one."""
    true, predicted = (np.ravel(one).astype(int) for one in (labels, predictions))
    if len(true) != len(predicted):
        raise ValueError(f"There are {len(true)} labels, but {len(predicted)} predictions.")
    counts = np.zeros((num_classes or 1 + max(true.max(), predicted.max()),) * 2, np.int32)
    np.add.at(counts, (true, predicted), 1)
    return ops.convert_to_tensor(counts)


__getattr__ = fallback(__name__)
