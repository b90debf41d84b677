"""Metrics: a score for each sample, averaged for the logs. Nothing is trained on them."""

from typing import Any

import numpy as np

from minidl.layer import Array
from minidl.support import labels
from minidl.support.arguments import Configurable, look_up, positive, snake_case


class Metric(Configurable):
    """Subclass this and write `scores`."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name or snake_case(type(self).__name__)
        self.reset_state()

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        """Scores of shape (batch, ...)."""
        raise NotImplementedError

    def reset_state(self) -> None:
        self._total, self._count = 0.0, 0

    def update_state(self, y_true: Any, y_pred: Any) -> None:
        """Count one more batch into `result`."""
        scores = self.scores(np.asarray(y_true), np.asarray(y_pred))
        self._total += float(scores.sum())
        self._count += scores.size

    def result(self) -> float:
        """The mean score since `reset_state`."""
        return self._total / max(self._count, 1)

    def __call__(self, y_true: Any, y_pred: Any) -> float:
        self.update_state(y_true, y_pred)
        return self.result()


class BinaryAccuracy(Metric):
    """Right when (output > threshold) equals the label."""

    def __init__(self, name: str = "binary_accuracy", *, threshold: float = 0.5) -> None:
        super().__init__(name)
        self.threshold = threshold

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        return (y_pred > self.threshold) == labels.like(y_true, y_pred)


class SparseCategoricalAccuracy(Metric):
    """Right when the first largest output is at the label, a class number."""

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        return y_pred.argmax(axis=-1) == labels.indices(y_true, y_pred)


class CategoricalAccuracy(Metric):
    """Right when the first largest output is at the one-hot label's 1."""

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        return y_pred.argmax(axis=-1) == labels.like(y_true, y_pred).argmax(axis=-1)


class SparseTopKCategoricalAccuracy(Metric):
    """Right when fewer than k classes score above the true one, given as a class number."""

    def __init__(self, k: int = 5, name: str | None = None) -> None:
        super().__init__(name)
        self.k = positive("k", k)

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        truth = np.take_along_axis(y_pred, labels.indices(y_true, y_pred)[..., None], axis=-1)
        return ((y_pred > truth).sum(axis=-1) < self.k) & np.isfinite(truth[..., 0])


class TopKCategoricalAccuracy(SparseTopKCategoricalAccuracy):
    """The same for one-hot labels."""

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        return super().scores(labels.like(y_true, y_pred).argmax(axis=-1), y_pred)


class MeanSquaredError(Metric):
    """(y_pred − y_true)²."""

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        return (y_pred - labels.like(y_true, y_pred)) ** 2


class MeanAbsoluteError(Metric):
    """|y_pred − y_true|."""

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        return np.abs(y_pred - labels.like(y_true, y_pred))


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
