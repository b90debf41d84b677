"""Operations that no gradient passes through: comparisons, rounding, and finding positions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.ops.operation import Array, Operation, Result, operation


def _of_one(function: Callable[[Array], Any]) -> Operation:
    def formula(x: Array) -> Result:
        return function(x), None

    return _named_after(function, formula)


def _of_two(function: Callable[[Array, Array], Any]) -> Operation:
    def formula(x1: Array, x2: Array) -> Result:
        return function(x1, x2), None

    return _named_after(function, formula)


def _along_axis(function: Callable[..., Any]) -> Operation:
    def formula(x: Array, axis: Any = None, keepdims: bool = False) -> Result:
        return function(x, tuple(axis) if isinstance(axis, list) else axis, keepdims=keepdims), None

    return _named_after(function, formula)


def _named_after(function: Any, formula: Callable[..., Result]) -> Operation:
    formula.__name__ = formula.__qualname__ = function.__name__
    formula.__doc__ = f"NumPy's {function.__name__}."
    return operation(formula)


equal, not_equal = _of_two(np.equal), _of_two(np.not_equal)
greater, greater_equal = _of_two(np.greater), _of_two(np.greater_equal)
less, less_equal = _of_two(np.less), _of_two(np.less_equal)
logical_and, logical_or = _of_two(np.logical_and), _of_two(np.logical_or)
logical_not, isnan = _of_one(np.logical_not), _of_one(np.isnan)
floor, ceil, sign = _of_one(np.floor), _of_one(np.ceil), _of_one(np.sign)
floor_divide, logical_xor = _of_two(np.floor_divide), _of_two(np.logical_xor)
argmax, argmin = _along_axis(np.argmax), _along_axis(np.argmin)
all, any = _along_axis(np.all), _along_axis(np.any)


@operation
def round(x: Array, decimals: int = 0) -> Result:
    """The nearest number of so many decimals; a half goes to the even one."""
    return np.round(x, decimals), None


@operation
def argsort(x: Array, axis: int | None = -1) -> Result:
    """The positions that would sort x, from the smallest value up."""
    return np.argsort(x, axis, kind="stable"), None


@operation
def one_hot(x: Array, num_classes: int, axis: int = -1, dtype: Any = None) -> Result:
    """A 1 at each class number along a new axis, and 0 elsewhere."""
    rows = x[..., None] == np.arange(num_classes)
    return np.moveaxis(rows, -1, axis).astype(dtype or "float32"), None


@operation
def stop_gradient(variable: Array) -> Result:
    """The same values, which the backward pass takes for constants."""
    return variable, None
