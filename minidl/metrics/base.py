"""A metric is a score for each sample, averaged over the batches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.layer import Array
from minidl.support.arguments import Configurable, snake_case
from minidl.support.tensor import Number, Tensor


class Metric(Configurable):
    """Subclass this and write `scores`."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name or snake_case(type(self).__name__)
        self.reset_state()

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        """Scores of shape (batch, ...)."""
        raise NotImplementedError

    def reset_state(self) -> None:
        self._total, self._count = 0.0, 0.0

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        """Count one more batch into `result`."""
        self._add(self.scores(np.asarray(y_true), np.asarray(y_pred)), sample_weight)

    def _add(self, scores: Array, sample_weight: Any) -> None:
        weights = weights_for(scores.shape, sample_weight)
        self._total += float((scores if weights is None else scores * weights).sum())
        self._count += scores.size if weights is None else float(weights.sum())

    def result(self) -> float:
        """The mean score since `reset_state`."""
        return Number(self._total / self._count if self._count else 0.0)

    def __call__(self, *arguments: Any, **options: Any) -> float:
        self.update_state(*arguments, **options)
        return self.result()


class Mean(Metric):
    """The mean of whatever values it is given, such as the losses of a loop of your own."""

    def __init__(self, name: str = "mean") -> None:
        super().__init__(name)

    def update_state(self, values: Any, sample_weight: Any = None) -> None:  # type: ignore[override]
        self._add(np.asarray(values), sample_weight)


class FunctionMetric(Metric):
    """The mean of `fn(y_true, y_pred)`, which scores each sample or the whole batch."""

    def __init__(self, fn: Callable[[Array, Array], Any], name: str | None = None) -> None:
        super().__init__(name or getattr(fn, "name", None) or getattr(fn, "__name__", None))
        self.fn = fn

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        if (*y_true.shape, 1) == y_pred.shape:  # or y_true − y_pred would broadcast to a square
            y_true = y_true[..., None]
        return np.asarray(self.fn(y_true.astype(y_pred.dtype).view(Tensor), y_pred.view(Tensor)))


def weights_for(shape: tuple[int, ...], sample_weight: Any) -> Array | None:
    """A weight for each entry of `shape`, from one for each sample, or pixel, or for all."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, float)
    if weights.shape == (*shape, 1):
        weights = weights[..., 0]
    sizes = zip(weights.shape, shape, strict=False)
    if weights.ndim > len(shape) or any(own not in (1, size) for own, size in sizes):
        raise ValueError(f"sample_weight of shape {weights.shape} does not fit scores of {shape}.")
    return np.broadcast_to(weights[(..., *[None] * (len(shape) - weights.ndim))], shape)
