"""Relatives of RMSprop and Adam: other ways to give each number its own step size."""

from typing import Any

import numpy as np

from minidl.layer import Array, Weight
from minidl.optimizers.base import Optimizer
from minidl.optimizers.descent import Adam, RMSprop

# For each t, the product of Nadam's factors 1 − 0.96ⁱ / 2 up to i = t. Later ones round to 1.
_WARM_UP: list[float] = [1.0, *np.cumprod(1 - 0.96 ** np.arange(1, 1000) / 2).tolist()]


class Nadam(Adam):
    """Adam with Nesterov's look ahead: it steps by a blend of m and g, the m of the next step.

    The blend uses a momentum that rises from β₁ / 2 to β₁: μₜ = β₁ · (1 − 0.96ᵗ / 2).
    """

    def momentum_product(self) -> float:
        """μ₁ · μ₂ · ... · μₜ, which stands where Adam's correction has β₁ᵗ."""
        return self.beta_1**self.iterations * _WARM_UP[min(self.iterations, len(_WARM_UP) - 1)]

    def blend(self) -> tuple[float, float]:
        """The shares of m and of g in this step."""
        now, coming = (self.beta_1 * (1 - 0.96 ** (self.iterations + k) / 2) for k in (0, 1))
        product = self.momentum_product()
        return coming / (1 - product * coming), (1 - now) / (1 - product)

    def update(self, w: Array, g: Array, *slots: Array) -> Array:
        (m, v), (of_m, of_g) = slots, self.blend()
        m += (g - m) * (1 - self.beta_1)
        v += (g * g - v) * (1 - self.beta_2)
        size = np.sqrt(v / (1 - self.beta_2**self.iterations)) + self.epsilon
        return w - self.learning_rate * (of_m * m + of_g * g) / size


class Adamax(Adam):
    """Adam with u, a fading maximum of |g|, in place of √v."""

    def update(self, w: Array, g: Array, *slots: Array) -> Array:
        m, u = slots
        m += (g - m) * (1 - self.beta_1)
        np.maximum(self.beta_2 * u, np.abs(g), out=u)
        return w - self.learning_rate / (1 - self.beta_1**self.iterations) * m / (u + self.epsilon)


class Adagrad(Optimizer):
    """w −= rate · g / √(v + ε), where v is the sum of every g² so far: steps only ever shrink."""

    slot_count = 1

    def __init__(
        self,
        learning_rate: float = 0.001,
        initial_accumulator_value: float = 0.1,
        epsilon: float = 1e-7,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, **options)
        if not initial_accumulator_value >= 0:
            raise ValueError(
                f"initial_accumulator_value cannot be negative; got {initial_accumulator_value}."
            )
        self.initial_accumulator_value = float(initial_accumulator_value)
        self.epsilon = float(epsilon)

    def slots(self, weight: Weight) -> list[Array]:
        if weight not in self.state:
            super().slots(weight)[0].fill(self.initial_accumulator_value)
        return super().slots(weight)

    def update(self, w: Array, g: Array, *slots: Array) -> Array:
        (v,) = slots
        v += g * g
        return w - self.learning_rate * g / np.sqrt(v + self.epsilon)


class Adadelta(RMSprop):
    """RMSprop with its step d scaled by √(u + ε), where u is a moving average of d²."""

    slot_count = 2

    def __init__(
        self,
        learning_rate: float = 0.001,
        rho: float = 0.95,
        epsilon: float = 1e-7,
        **options: Any,
    ) -> None:
        super().__init__(learning_rate, rho, epsilon=epsilon, **options)

    def update(self, w: Array, g: Array, *slots: Array) -> Array:
        v, u = slots
        v += (g * g - v) * (1 - self.rho)
        d = g * np.sqrt((u + self.epsilon) / (v + self.epsilon))
        u += (d * d - u) * (1 - self.rho)
        return w - self.learning_rate * d
