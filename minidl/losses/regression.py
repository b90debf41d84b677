"""Losses for numbers that heed a far miss less than the squared error does."""

from typing import Any

import numpy as np

from minidl.layer import Array, Backward
from minidl.losses.base import Loss, per_sample


class MeanAbsoluteError(Loss):
    """L = mean(|y_pred − y_true|)."""

    def forward(self, y_true: Array, y_pred: Array) -> tuple[Array, Backward]:
        error = y_pred - y_true
        return per_sample(np.abs(error), np.sign(error))


class Huber(Loss):
    """L = mean(e² / 2) for an error e within ±delta. Beyond that it goes on in a straight line."""

    def __init__(self, delta: float = 1.0, *, name: str = "huber_loss", **options: Any) -> None:
        super().__init__(name=name, **options)
        if not delta > 0:
            raise ValueError(f"delta must be above 0; got {delta}.")
        self.delta = float(delta)

    def forward(self, y_true: Array, y_pred: Array) -> tuple[Array, Backward]:
        error = y_pred - y_true
        slope = np.clip(error, -self.delta, self.delta)
        return per_sample(slope * (error - slope / 2), slope)
