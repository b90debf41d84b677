"""Metrics: scores for the logs. Nothing is trained on them."""

from minidl.metrics.accuracy import (
    BinaryAccuracy,
    CategoricalAccuracy,
    SparseCategoricalAccuracy,
    SparseTopKCategoricalAccuracy,
    TopKCategoricalAccuracy,
)
from minidl.metrics.base import Metric
from minidl.metrics.errors import MeanAbsoluteError, MeanSquaredError
from minidl.support.arguments import look_up

__all__ = [
    "BinaryAccuracy",
    "CategoricalAccuracy",
    "MeanAbsoluteError",
    "MeanSquaredError",
    "Metric",
    "SparseCategoricalAccuracy",
    "SparseTopKCategoricalAccuracy",
    "TopKCategoricalAccuracy",
    "get",
]


def get(identifier: str | Metric) -> Metric:
    """The metric that a name stands for, logged under that name. `compile` resolves "accuracy"."""
    metric = look_up(
        identifier,
        Metric,
        {
            "binary_accuracy": BinaryAccuracy,
            "categorical_accuracy": CategoricalAccuracy,
            "sparse_categorical_accuracy": SparseCategoricalAccuracy,
            "top_k_categorical_accuracy": TopKCategoricalAccuracy,
            "sparse_top_k_categorical_accuracy": SparseTopKCategoricalAccuracy,
            "mean_squared_error": MeanSquaredError,
            "mse": MeanSquaredError,
            "mean_absolute_error": MeanAbsoluteError,
            "mae": MeanAbsoluteError,
        },
    )
    if isinstance(identifier, str):
        metric.name = identifier
    return metric
