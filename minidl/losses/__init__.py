"""Losses: where the gradient starts."""

import inspect
from typing import Any

from minidl.losses.base import Loss, MeanSquaredError, per_sample
from minidl.losses.crossentropy import (
    BinaryCrossentropy,
    CategoricalCrossentropy,
    Crossentropy,
    SparseCategoricalCrossentropy,
)
from minidl.losses.functions import (
    FunctionLoss,
    binary_crossentropy,
    categorical_crossentropy,
    huber,
    mean_absolute_error,
    mean_squared_error,
    sparse_categorical_crossentropy,
)
from minidl.losses.regression import Huber, MeanAbsoluteError
from minidl.support.arguments import look_up
from minidl.support.missing import fallback

__all__ = [
    "MAE",
    "MSE",
    "BinaryCrossentropy",
    "CategoricalCrossentropy",
    "Crossentropy",
    "Huber",
    "Loss",
    "MeanAbsoluteError",
    "MeanSquaredError",
    "SparseCategoricalCrossentropy",
    "binary_crossentropy",
    "categorical_crossentropy",
    "get",
    "huber",
    "mae",
    "mean_absolute_error",
    "mean_squared_error",
    "mse",
    "per_sample",
    "sparse_categorical_crossentropy",
]

MAE = mae = mean_absolute_error
MSE = mse = mean_squared_error

__getattr__ = fallback(__name__)


def get(identifier: Any) -> Loss:
    """The loss that a name, or a function, stands for."""
    if inspect.isfunction(identifier) and identifier.__module__ == huber.__module__:
        identifier = identifier.__name__
    if callable(identifier) and not isinstance(identifier, Loss | type):
        return FunctionLoss(identifier)
    return look_up(
        identifier,
        Loss,
        {
            "binary_crossentropy": BinaryCrossentropy,
            "categorical_crossentropy": CategoricalCrossentropy,
            "sparse_categorical_crossentropy": SparseCategoricalCrossentropy,
            "mean_squared_error": MeanSquaredError,
            "mse": MeanSquaredError,
            "mean_absolute_error": MeanAbsoluteError,
            "mae": MeanAbsoluteError,
            "huber": Huber,
        },
    )
