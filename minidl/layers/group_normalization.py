"""Group normalization: batch norm's formula, with statistics from one sample at a time."""

from typing import Any

import numpy as np

from minidl import initializers
from minidl.initializers import Initializer
from minidl.layer import Array, Backward, Shape
from minidl.layers.dense import rows
from minidl.layers.normalization import PerChannel
from minidl.support.arguments import positive


class GroupNormalization(PerChannel):
    """y = γ · x̂ + β, where x̂ = (x − mean) / √(variance + ε) for each sample and group of channels.

    `groups=-1` makes each channel a group, which is instance normalization.
    """

    per_sample = True

    def __init__(
        self,
        groups: int = 32,
        axis: int = -1,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: str | Initializer = "zeros",
        gamma_initializer: str | Initializer = "ones",
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.groups = -1 if groups == -1 else positive("groups", groups)
        self.axis, self.epsilon, self.center, self.scale = axis, float(epsilon), center, scale
        self.beta_initializer = initializers.get(beta_initializer)
        self.gamma_initializer = initializers.get(gamma_initializer)

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        self.groups = self.channels if self.groups == -1 else self.groups
        if self.channels % self.groups:
            raise ValueError(f"groups={self.groups} has to divide its {self.channels} channels.")
        if self.scale:
            self.gamma = self.add_weight("gamma", (self.channels,), self.gamma_initializer)
        if self.center:
            self.beta = self.add_weight("beta", (self.channels,), self.beta_initializer)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        def mean(v: Array) -> Array:
            """Each channel gets its group's mean, in a shape that broadcasts to x."""
            by_channel = v.mean(axis=tuple(range(1, v.ndim - 1)), dtype=float, keepdims=True)
            by_group = by_channel.reshape(len(v), self.groups, -1).mean(axis=2)
            spread = by_group.repeat(self.channels // self.groups, axis=1)
            return spread.reshape(by_channel.shape).astype(v.dtype)

        gamma = self.gamma.value if self.scale else 1
        beta = self.beta.value if self.center else 0
        centred = x - mean(x)
        deviation = np.sqrt(mean(centred**2) + self.epsilon)
        x_hat = centred / deviation

        def backward(dy: Array) -> Array:
            if self.scale:
                self.gamma.grad += rows(dy * x_hat).sum(axis=0)
            if self.center:
                self.beta.grad += rows(dy).sum(axis=0)
            dx_hat = dy * gamma
            return (dx_hat - mean(dx_hat) - x_hat * mean(dx_hat * x_hat)) / deviation

        return gamma * x_hat + beta, backward
