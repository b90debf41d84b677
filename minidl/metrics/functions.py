"""Keras's accuracies as functions, which give a score for each sample. `compile` takes them too."""

from typing import Any

import numpy as np

from minidl.metrics import accuracy
from minidl.metrics.base import Metric
from minidl.support.tensor import Tensor


def _scores(metric: Metric, y_true: Any, y_pred: Any) -> Tensor:
    return metric.scores(np.asarray(y_true), np.asarray(y_pred)).astype(np.float32).view(Tensor)


def binary_accuracy(y_true: Any, y_pred: Any, threshold: float = 0.5) -> Any:
    return _scores(accuracy.BinaryAccuracy(threshold=threshold), y_true, y_pred).mean(axis=-1)


def categorical_accuracy(y_true: Any, y_pred: Any) -> Tensor:
    return _scores(accuracy.CategoricalAccuracy(), y_true, y_pred)


def sparse_categorical_accuracy(y_true: Any, y_pred: Any) -> Tensor:
    return _scores(accuracy.SparseCategoricalAccuracy(), y_true, y_pred)


def top_k_categorical_accuracy(y_true: Any, y_pred: Any, k: int = 5) -> Tensor:
    return _scores(accuracy.TopKCategoricalAccuracy(k), y_true, y_pred)


def sparse_top_k_categorical_accuracy(y_true: Any, y_pred: Any, k: int = 5) -> Tensor:
    return _scores(accuracy.SparseTopKCategoricalAccuracy(k), y_true, y_pred)
