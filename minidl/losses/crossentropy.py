"""The losses of classifiers."""

from typing import Any

import numpy as np

from minidl.layer import Array, Backward
from minidl.losses.base import Loss, per_sample
from minidl.losses.contract import reduction_config
from minidl.ops import sigmoid
from minidl.support import labels
from minidl.support.tagged import Deferred

EPSILON = 1e-7  # probabilities are kept this far from 0 and 1, where the logarithm is infinite


class Crossentropy(Loss):
    """L = −log(the probability given to the truth).

    Logits are the scores before the final `activation`. From them the loss cannot overflow, and
    its gradient is simply p − y, so a model that ends in that activation is trained from them.
    """

    activation: str

    def __init__(
        self, from_logits: bool = False, label_smoothing: float = 0.0, **options: Any
    ) -> None:
        super().__init__(**options)
        if not 0 <= label_smoothing <= 1:
            raise ValueError(f"label_smoothing must be between 0 and 1; got {label_smoothing}.")
        self.from_logits, self.label_smoothing = from_logits, float(label_smoothing)

    def _smooth(self, y: Array, classes: int) -> Array:
        share = self.label_smoothing
        return y * (1 - share) + share / classes if share else y

    def forward(self, y_true: Array, y_pred: Array) -> tuple[Array, Backward]:
        y, p = y_true, np.asarray(y_pred)
        if self.from_logits:
            return self.of_logits(y, p)
        if getattr(y_pred, "activation", None) != self.activation:
            return self.of_probabilities(y, p)
        # A model's output remembers its logits, and the model can go backward from them.
        losses, back = self.of_logits(y, y_pred.logits)  # type: ignore[attr-defined]
        return losses, lambda d: Deferred(lambda: self.of_probabilities(y, p)[1](d), back(d))

    def of_logits(self, y: Array, z: Array) -> tuple[Array, Backward]:
        raise NotImplementedError

    def of_probabilities(self, y: Array, p: Array) -> tuple[Array, Backward]:
        raise NotImplementedError


class BinaryCrossentropy(Crossentropy):
    """L = −y·log p − (1 − y)·log(1 − p), for labels 0 and 1 and p = sigmoid(z)."""

    activation = "sigmoid"

    def targets(self, y_true: Array, y_pred: Array) -> Array:
        return self._smooth(labels.binary(y_true, y_pred), 2)

    def of_logits(self, y: Array, z: Array) -> tuple[Array, Backward]:
        p, _ = sigmoid.formula(z)
        return per_sample(np.maximum(z, 0) - z * y + np.log1p(np.exp(-np.abs(z))), p - y)

    def of_probabilities(self, y: Array, p: Array) -> tuple[Array, Backward]:
        q = np.clip(p, EPSILON, 1 - EPSILON)
        terms = -y * np.log(q) - (1 - y) * np.log(1 - q)
        return per_sample(terms, (q - y) / (q * (1 - q)) * (p == q))


class CategoricalCrossentropy(Crossentropy):
    """L = −Σₖ yₖ·log pₖ, for one-hot labels (batch, classes) and p = softmax(z)."""

    activation = "softmax"

    def targets(self, y_true: Array, y_pred: Array) -> Array:
        return self._smooth(labels.one_hot(y_true, y_pred), y_pred.shape[-1])

    def of_logits(self, y: Array, z: Array) -> tuple[Array, Backward]:
        shifted = z - z.max(axis=-1, keepdims=True)
        log_p = shifted - np.log(_total(np.exp(shifted)))
        return per_sample(-_total(y * log_p), np.exp(log_p) * _total(y) - y)

    def of_probabilities(self, y: Array, p: Array) -> tuple[Array, Backward]:
        share = p / _total(p)
        q = np.clip(share, EPSILON, 1 - EPSILON)
        dshare = -y / q * (share == q)
        return per_sample(-_total(y * np.log(q)), (dshare - _total(dshare * share)) / _total(p))


class SparseCategoricalCrossentropy(CategoricalCrossentropy):
    """L = −log p[label], for whole-number labels (batch,) from 0 to classes − 1."""

    def __init__(
        self, from_logits: bool = False, *, name: str | None = None, **options: Any
    ) -> None:
        super().__init__(from_logits, 0.0, name=name, **options)

    def get_config(self) -> dict[str, Any]:
        return {"from_logits": self.from_logits, "name": self.name} | reduction_config(self)

    def targets(self, y_true: Array, y_pred: Array) -> Array:
        classes = np.arange(y_pred.shape[-1])
        return (labels.indices(y_true, y_pred)[..., None] == classes).astype(y_pred.dtype)

    def of_probabilities(self, y: Array, p: Array) -> tuple[Array, Backward]:
        q = np.clip(p, EPSILON, 1 - EPSILON)  # as in Keras, this one clips before it normalises
        terms = np.log(_total(q)) - _total(y * np.log(q))
        return per_sample(terms, (1 / _total(q) - y / q) * (p == q))


def _total(x: Array) -> Array:
    return x.sum(axis=-1, keepdims=True)
