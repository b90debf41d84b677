"""A layer's weight: a value, and the gradient gathered for it."""

from typing import Any

import numpy as np


class Weight:
    """An array that a layer keeps, with the gradient gathered for it so far.

    Training gives `value` a new array at each step and never writes into the old one.
    """

    def __init__(self, name: str, value: np.ndarray, trainable: bool = True) -> None:
        self.name, self.value, self.trainable = name, value, trainable
        self.grad = np.zeros(value.shape, value.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    def numpy(self) -> np.ndarray:
        """A copy of the value."""
        return self.value.copy()

    def assign(self, value: Any) -> None:
        """Take a copy of `value`, which must have this weight's shape."""
        if np.shape(value) != self.shape:
            raise ValueError(f"{self!r} cannot take a value of shape {np.shape(value)}.")
        self.value = np.array(value, self.value.dtype, order="C")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.value, dtype)

    def __repr__(self) -> str:
        return f"<Weight {self.name} {self.shape} {self.value.dtype}>"
