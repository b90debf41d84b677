"""The losses as Keras's functions of arrays. They reduce the last axis and keep the others."""

from typing import Any

import numpy as np

from minidl.layer import Array
from minidl.losses.base import Loss, MeanSquaredError
from minidl.losses.crossentropy import (
    BinaryCrossentropy,
    CategoricalCrossentropy,
    SparseCategoricalCrossentropy,
)
from minidl.losses.regression import Huber, MeanAbsoluteError
from minidl.support.tensor import Tensor


def _by_row(loss: Loss, y_true: Any, y_pred: Any) -> Array:
    outputs = np.atleast_1d(np.asarray(y_pred))
    outputs = outputs if outputs.dtype.kind == "f" else outputs.astype(float)
    targets, width = loss.targets(np.asarray(y_true), outputs), outputs.shape[-1]
    losses, _ = loss.forward(targets.reshape(-1, width), outputs.reshape(-1, width))
    return losses.reshape(outputs.shape[:-1]).view(Tensor)


def binary_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: float = 0.0
) -> Array:
    """The mean of −y·log p − (1 − y)·log(1 − p)."""
    return _by_row(BinaryCrossentropy(from_logits, label_smoothing), y_true, y_pred)


def categorical_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: float = 0.0
) -> Array:
    """−Σₖ yₖ·log pₖ."""
    return _by_row(CategoricalCrossentropy(from_logits, label_smoothing), y_true, y_pred)


def sparse_categorical_crossentropy(y_true: Any, y_pred: Any, from_logits: bool = False) -> Array:
    """−log p[label]."""
    return _by_row(SparseCategoricalCrossentropy(from_logits), y_true, y_pred)


def mean_squared_error(y_true: Any, y_pred: Any) -> Array:
    """The mean of (y_pred − y_true)²."""
    return _by_row(MeanSquaredError(), y_true, y_pred)


def mean_absolute_error(y_true: Any, y_pred: Any) -> Array:
    """The mean of |y_pred − y_true|."""
    return _by_row(MeanAbsoluteError(), y_true, y_pred)


def huber(y_true: Any, y_pred: Any, delta: float = 1.0) -> Array:
    """The mean of half the squared error, which beyond ±delta goes on in a straight line."""
    return _by_row(Huber(delta), y_true, y_pred)
