"""A metric is a score for each sample, averaged over the batches."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from minidl.graph.holding import found_in
from minidl.graph.variable import Variable
from minidl.layer import Array
from minidl.support.arguments import Configurable, float_type, refuse_unsupported, snake_case
from minidl.support.labels import aligned
from minidl.support.tensor import Number, Tensor


class Metric(Configurable):
    """Subclass this and write `scores`.

    Or write `update_state` and `result`, as for Keras, and count in variables or in other metrics.
    """

    def __init__(self, name: str | None = None, **options: Any) -> None:
        float_type(options.pop("dtype", None))  # either will do: the sums are Python's floats
        refuse_unsupported(type(self).__name__, options)
        self.name = name or snake_case(type(self).__name__)
        self._total, self._count = 0.0, 0.0

    @property
    def dtype(self) -> str:
        return "float32"

    def add_variable(
        self, shape: Any = (), initializer: Any = "zeros", dtype: Any = None, name: Any = None
    ) -> Variable:
        """A count that `reset_state` sets to zero. Keep it in an attribute."""
        if isinstance(shape, str):  # Keras 2 has the name first
            shape, name = (), shape
        kind = "float32" if np.dtype(dtype or "float32").kind == "f" else "float64"
        return Variable(initializer or "zeros", shape or (), kind, trainable=False, name=name)

    add_weight = add_variable

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        """Scores of shape (batch, ...)."""
        raise NotImplementedError

    def reset_state(self) -> None:
        """Start again, along with the variables and metrics in the attributes."""
        self._total, self._count = 0.0, 0.0
        for inner in found_in(vars(self), Metric):
            inner.reset_state()
        for variable in found_in(vars(self), Variable):
            if not variable.trainable:
                variable.assign(np.zeros(variable.shape))

    def __copy__(self) -> Self:
        """A metric that counts apart from this one, as for validation."""
        made = object.__new__(type(self))
        for name, value in vars(self).items():
            counts = found_in(value, Metric) or found_in(value, Variable)
            vars(made)[name] = copy.deepcopy(value) if counts else value
        return made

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

    def __init__(self, name: str = "mean", **options: Any) -> None:
        super().__init__(name, **options)

    def update_state(self, values: Any, sample_weight: Any = None) -> None:  # type: ignore[override]
        self._add(np.asarray(values), sample_weight)


class FunctionMetric(Metric):
    """The mean of `fn(y_true, y_pred)`, which scores each sample or the whole batch."""

    def __init__(self, fn: Callable[[Array, Array], Any], name: str | None = None) -> None:
        super().__init__(name or getattr(fn, "name", None) or getattr(fn, "__name__", None))
        self.fn = fn

    def scores(self, y_true: Array, y_pred: Array) -> Array:
        labels = aligned(y_true, y_pred).astype(y_pred.dtype)
        return np.asarray(self.fn(labels.view(Tensor), y_pred.view(Tensor)))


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
