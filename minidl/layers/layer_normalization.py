"""Layer normalization, which transformers use in the place of batch normalization."""

from typing import Any

import numpy as np

from minidl import initializers
from minidl.initializers import Initializer
from minidl.layer import Array, Backward, Elementwise, Shape, expect_rank
from minidl.ops.operation import sum_to


class LayerNormalization(Elementwise):
    """y = γ · x̂ + β, where x̂ = (x − mean) / √(variance + ε), with the statistics along `axis`.

    Each sample has statistics of its own, so training and prediction compute the same.
    """

    per_sample = True

    def __init__(
        self,
        axis: int | list[int] = -1,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: str | Initializer = "zeros",
        gamma_initializer: str | Initializer = "ones",
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.axis, self.epsilon, self.center, self.scale = axis, float(epsilon), center, scale
        self.beta_initializer = initializers.get(beta_initializer)
        self.gamma_initializer = initializers.get(gamma_initializer)

    def axes(self, rank: int) -> tuple[int, ...]:
        """`axis`, as positive numbers in order."""
        if not all(0 < abs(axis) < rank for axis in np.ravel(self.axis)):
            raise ValueError(f"axis={self.axis} is not among the axes after the batch.")
        return tuple(sorted(int(axis) % rank for axis in np.ravel(self.axis)))

    def _sizes(self, shape: Shape) -> Shape:
        return tuple(shape[axis] for axis in self.axes(len(expect_rank(shape))))

    def build(self, input_shape: Shape) -> None:
        self.sizes = self._sizes(input_shape)
        if self.scale:
            self.gamma = self.add_weight("gamma", self.sizes, self.gamma_initializer)
        if self.center:
            self.beta = self.add_weight("beta", self.sizes, self.beta_initializer)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        if self._sizes(input_shape) != self.sizes:
            raise ValueError(
                f"its weights were made for sizes {self.sizes} along axis {self.axis}."
            )
        return input_shape

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        axes = self.axes(x.ndim)
        spread = tuple(size if axis in axes else 1 for axis, size in enumerate(x.shape))
        gamma = self.gamma.value.reshape(spread) if self.scale else 1
        beta = self.beta.value.reshape(spread) if self.center else 0

        def mean(values: Array) -> Array:
            return values.mean(axes, keepdims=True)

        centred = x - mean(x)
        deviation = np.sqrt(mean(centred**2) + self.epsilon)
        x_hat = centred / deviation

        def backward(dy: Array) -> Array:
            if self.scale:
                self.gamma.grad += sum_to(dy * x_hat, spread).reshape(self.sizes)
            if self.center:
                self.beta.grad += sum_to(dy, spread).reshape(self.sizes)
            dx_hat = dy * gamma  # each x also moved the mean and the variance
            return (dx_hat - mean(dx_hat) - x_hat * mean(dx_hat * x_hat)) / deviation

        return gamma * x_hat + beta, backward
