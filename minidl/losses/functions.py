"""The losses as Keras's functions of arrays. They reduce the last axis and keep the others."""

from collections.abc import Callable
from typing import Any

from minidl.layer import Array
from minidl.losses.base import Loss, MeanSquaredError
from minidl.losses.contract import unreduced
from minidl.losses.crossentropy import (
    BinaryCrossentropy,
    CategoricalCrossentropy,
    SparseCategoricalCrossentropy,
)
from minidl.losses.regression import Huber, MeanAbsoluteError


def binary_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: float = 0.0
) -> Array:
    """The mean of −y·log p − (1 − y)·log(1 − p)."""
    return unreduced(BinaryCrossentropy(from_logits, label_smoothing), y_true, y_pred)


def categorical_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: float = 0.0
) -> Array:
    """−Σₖ yₖ·log pₖ."""
    return unreduced(CategoricalCrossentropy(from_logits, label_smoothing), y_true, y_pred)


def sparse_categorical_crossentropy(y_true: Any, y_pred: Any, from_logits: bool = False) -> Array:
    """−log p[label]."""
    return unreduced(SparseCategoricalCrossentropy(from_logits), y_true, y_pred)


def mean_squared_error(y_true: Any, y_pred: Any) -> Array:
    """The mean of (y_pred − y_true)²."""
    return unreduced(MeanSquaredError(), y_true, y_pred)


def mean_absolute_error(y_true: Any, y_pred: Any) -> Array:
    """The mean of |y_pred − y_true|."""
    return unreduced(MeanAbsoluteError(), y_true, y_pred)


def huber(y_true: Any, y_pred: Any, delta: float = 1.0) -> Array:
    """The mean of half the squared error, which beyond ±delta goes on in a straight line."""
    return unreduced(Huber(delta), y_true, y_pred)


class FunctionLoss(Loss):
    """`fn(y_true, y_pred)`, written with `minidl.ops`. It scores each sample, or the batch."""

    def __init__(self, fn: Callable[[Any, Any], Any], name: str | None = None) -> None:
        super().__init__(name=name or getattr(fn, "__name__", None))
        self.fn = fn

    def call(self, y_true: Any, y_pred: Any) -> Any:
        return self.fn(y_true, y_pred)
