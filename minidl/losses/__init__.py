"""Losses: where the gradient starts."""

from minidl.losses.base import Loss, MeanSquaredError, per_sample
from minidl.losses.crossentropy import (
    BinaryCrossentropy,
    CategoricalCrossentropy,
    Crossentropy,
    SparseCategoricalCrossentropy,
)
from minidl.support.arguments import look_up

__all__ = [
    "BinaryCrossentropy",
    "CategoricalCrossentropy",
    "Crossentropy",
    "Loss",
    "MeanSquaredError",
    "SparseCategoricalCrossentropy",
    "get",
    "per_sample",
]

# Scripts for Keras also write loss=losses.categorical_crossentropy. Here those are the names.
binary_crossentropy = "binary_crossentropy"
categorical_crossentropy = "categorical_crossentropy"
sparse_categorical_crossentropy = "sparse_categorical_crossentropy"
mean_squared_error = "mean_squared_error"


def get(identifier: str | Loss) -> Loss:
    """The loss that a name stands for."""
    return look_up(
        identifier,
        Loss,
        {
            "binary_crossentropy": BinaryCrossentropy,
            "categorical_crossentropy": CategoricalCrossentropy,
            "sparse_categorical_crossentropy": SparseCategoricalCrossentropy,
            "mean_squared_error": MeanSquaredError,
            "mse": MeanSquaredError,
        },
    )
