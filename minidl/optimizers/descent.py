"""Gradient descent: plain, with momentum, and with a step size for each number."""

import math
from typing import Any

import numpy as np

from minidl.layer import Array
from minidl.optimizers.base import Optimizer


class SGD(Optimizer):
    """u = momentum·u − rate·g, then w += u. Nesterov looks ahead: w += momentum·u − rate·g."""

    def __init__(
        self,
        learning_rate: float = 0.01,
        momentum: float = 0.0,
        nesterov: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, **options)
        if not 0 <= momentum <= 1:
            raise ValueError(f"momentum must be between 0 and 1; got {momentum}.")
        self.momentum, self.nesterov = float(momentum), nesterov
        self.slot_count = 1 if momentum else 0

    def update(self, w: Array, g: Array, *slots: Array) -> Array:
        descent = -self.learning_rate * g
        if not slots:
            return w + descent
        (velocity,) = slots
        velocity[...] = self.momentum * velocity + descent
        return w + (self.momentum * velocity + descent if self.nesterov else velocity)


class RMSprop(Optimizer):
    """w −= rate · g / √(v + ε), where v is a moving average of g²."""

    slot_count = 1

    def __init__(
        self,
        learning_rate: float = 0.001,
        rho: float = 0.9,
        *,
        epsilon: float = 1e-7,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, **options)
        if not 0 <= rho < 1:
            raise ValueError(f"rho must be at least 0 and below 1; got {rho}.")
        self.rho, self.epsilon = float(rho), float(epsilon)

    def update(self, w: Array, g: Array, *slots: Array) -> Array:
        (v,) = slots
        v += (g * g - v) * (1 - self.rho)
        return w - self.learning_rate * g / np.sqrt(v + self.epsilon)


class Adam(Optimizer):
    """w −= rate · m / (√v + ε), where m and v are moving averages of g and g².

    Both start at zero, so at step t the rate is corrected by √(1 − β₂ᵗ) / (1 − β₁ᵗ).
    """

    slot_count = 2

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, **options)
        if not (0 <= beta_1 < 1 and 0 <= beta_2 < 1):
            raise ValueError(f"The betas must be at least 0 and below 1; got {beta_1}, {beta_2}.")
        self.beta_1, self.beta_2, self.epsilon = float(beta_1), float(beta_2), float(epsilon)

    def corrected_rate(self) -> float:
        t = self.iterations
        return self.learning_rate * math.sqrt(1 - self.beta_2**t) / (1 - self.beta_1**t)

    def update(self, w: Array, g: Array, *slots: Array) -> Array:
        m, v = slots
        m += (g - m) * (1 - self.beta_1)
        v += (g * g - v) * (1 - self.beta_2)
        return w - self.corrected_rate() * m / (np.sqrt(v) + self.epsilon)


class AdamW(Adam):
    """Adam, after shrinking each weight: w −= rate · weight_decay · w."""

    def __init__(
        self, learning_rate: float = 0.001, weight_decay: float = 0.004, **options: Any
    ) -> None:
        super().__init__(learning_rate, weight_decay=weight_decay, **options)
