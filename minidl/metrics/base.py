"""A metric is a score for each sample, averaged over the batches."""

from typing import Any

import numpy as np

from minidl.layer import Array
from minidl.support.arguments import Configurable, snake_case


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
