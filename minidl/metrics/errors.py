"""How far predicted numbers are from the true ones."""

import numpy as np

from minidl.layer import Array
from minidl.metrics.base import Metric
from minidl.support import labels
from minidl.support.tensor import Number


class MeanSquaredError(Metric):
    """(y_pred − y_true)²."""

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        return (y_pred - labels.like(y_true, y_pred)) ** 2


class MeanAbsoluteError(Metric):
    """|y_pred − y_true|."""

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        return np.abs(y_pred - labels.like(y_true, y_pred))


class RootMeanSquaredError(MeanSquaredError):
    """The square root of the mean of (y_pred − y_true)², in the units of the labels."""

    def result(self) -> float:
        return Number(super().result() ** 0.5)
