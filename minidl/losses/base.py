"""Losses. `forward` gives one loss for each sample, and the way back to the model's output."""

from typing import Any

from minidl.layer import Array, Backward
from minidl.losses import contract
from minidl.support import labels
from minidl.support.arguments import Configurable, refuse_unsupported, snake_case


class Loss(Configurable):
    """Subclass this and write `forward`, or write `call(y_true, y_pred)` with `minidl.ops`."""

    is_traced = False  # whether its `forward` comes from its `call`
    reduction = contract.MEAN  # "sum" and "none" serve inside a loss of your own

    def __init__(self, *, name: str | None = None, **options: Any) -> None:
        self.reduction = contract.reduction_of(options)
        refuse_unsupported(type(self).__name__, options)
        self.name = name or snake_case(type(self).__name__)

    def __init_subclass__(cls) -> None:
        contract.complete(cls)

    def targets(self, y_true: Array, y_pred: Array) -> Array:
        """Check the labels against the outputs, and put them in the form that `forward` gets."""
        return labels.like(y_true, y_pred)

    def forward(self, y_true: Array, y_pred: Array) -> tuple[Array, Backward]:
        """Return the losses (batch,), and a function from their gradient to that of `y_pred`."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward or a call.")

    def call(self, y_true: Any, y_pred: Any) -> Any:
        """The losses before they are averaged, from arrays or from symbols."""
        return contract.unreduced(self, y_true, y_pred)

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        """The mean loss of a batch."""
        return contract.reduced(self, y_true, y_pred, sample_weight)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | contract.reduction_config(self)


def per_sample(terms: Array, slopes: Array) -> tuple[Array, Backward]:
    """Average each sample's terms. `slopes` holds their derivatives by the model's output."""
    count = terms.size // len(terms)

    def backward(dlosses: Array) -> Array:
        return slopes * (dlosses / count).reshape(-1, *[1] * (slopes.ndim - 1))

    return terms.reshape(-1, count).sum(axis=1) / count, backward


class MeanSquaredError(Loss):
    """L = mean((y_pred − y_true)²)."""

    def forward(self, y_true: Array, y_pred: Array) -> tuple[Array, Backward]:
        error = y_pred - y_true
        return per_sample(error**2, 2 * error)
