"""Metrics: scores for the logs. Nothing is trained on them."""

from typing import Any

import numpy as np

from minidl.metrics.accuracy import (
    BinaryAccuracy,
    CategoricalAccuracy,
    SparseCategoricalAccuracy,
    SparseTopKCategoricalAccuracy,
    TopKCategoricalAccuracy,
)
from minidl.metrics.base import FunctionMetric, Mean, Metric
from minidl.metrics.confusion import (
    AUC,
    Confusion,
    FalseNegatives,
    FalsePositives,
    Precision,
    Recall,
    TrueNegatives,
    TruePositives,
)
from minidl.metrics.errors import MeanAbsoluteError, MeanSquaredError, RootMeanSquaredError
from minidl.metrics.functions import (
    binary_accuracy,
    categorical_accuracy,
    sparse_categorical_accuracy,
    sparse_top_k_categorical_accuracy,
    top_k_categorical_accuracy,
)
from minidl.metrics.overlap import MeanIoU
from minidl.support.arguments import look_up
from minidl.support.missing import fallback

__all__ = [
    "AUC",
    "BinaryAccuracy",
    "CategoricalAccuracy",
    "FalseNegatives",
    "FalsePositives",
    "Mean",
    "MeanAbsoluteError",
    "MeanIoU",
    "MeanSquaredError",
    "Metric",
    "Precision",
    "Recall",
    "RootMeanSquaredError",
    "SparseCategoricalAccuracy",
    "SparseTopKCategoricalAccuracy",
    "TopKCategoricalAccuracy",
    "TrueNegatives",
    "TruePositives",
    "binary_accuracy",
    "categorical_accuracy",
    "get",
    "sparse_categorical_accuracy",
    "sparse_top_k_categorical_accuracy",
    "top_k_categorical_accuracy",
]

__getattr__ = fallback(__name__)


def get(identifier: Any) -> Metric:
    """The metric that a name stands for, logged under that name. `compile` resolves "accuracy"."""
    if isinstance(identifier, Mean):
        raise ValueError("Mean averages values of your own; it cannot score a model's outputs.")
    if isinstance(identifier, Confusion) and np.ndim(identifier.result()):
        raise ValueError(f"A log holds one number: give {identifier.name!r} one threshold.")
    if getattr(identifier, "__module__", None) == binary_accuracy.__module__:
        identifier = identifier.__name__
    if callable(identifier) and not isinstance(identifier, Metric | type):
        return FunctionMetric(identifier)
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
            "root_mean_squared_error": RootMeanSquaredError,
            "precision": Precision,
            "recall": Recall,
            "auc": AUC,
            "true_positives": TruePositives,
            "false_positives": FalsePositives,
            "true_negatives": TrueNegatives,
            "false_negatives": FalseNegatives,
        },
    )
    if isinstance(identifier, str):
        metric.name = identifier
    return metric
