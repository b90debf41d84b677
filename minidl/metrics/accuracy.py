"""How often a classifier is right."""

import numpy as np

from minidl.layer import Array
from minidl.metrics.base import Metric
from minidl.support import labels
from minidl.support.arguments import positive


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
