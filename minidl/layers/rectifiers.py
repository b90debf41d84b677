"""Relatives of ReLU that let something through below zero, so that a unit cannot die."""

from typing import Any

import numpy as np

from minidl import initializers
from minidl.initializers import Initializer
from minidl.layer import Array, Backward, Elementwise, Shape, expect_rank
from minidl.ops.operation import sum_to
from minidl.ops.other_activations import elu, leaky_relu


class LeakyReLU(Elementwise):
    """y = x where x > 0, and negative_slope · x elsewhere. `alpha` is the slope's older name."""

    per_sample = True

    def __init__(self, negative_slope: float = 0.3, **options: Any) -> None:
        self.negative_slope = float(options.pop("alpha", negative_slope))
        super().__init__(**options)
        if not self.negative_slope >= 0:
            raise ValueError(f"negative_slope cannot be negative; got {self.negative_slope}.")

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return leaky_relu.formula(x, self.negative_slope)


class ELU(Elementwise):
    """y = x where x > 0, and alpha · (eˣ − 1) elsewhere."""

    per_sample = True

    def __init__(self, alpha: float = 1.0, **options: Any) -> None:
        super().__init__(**options)
        self.alpha = float(alpha)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return elu.formula(x, self.alpha)


class PReLU(Elementwise):
    """A leaky ReLU that learns its slopes, one for each entry of a sample.

    Entries along `shared_axes` have the same slope: [1, 2] gives an image one for each channel.
    """

    per_sample = True

    def __init__(
        self,
        alpha_initializer: str | Initializer = "Zeros",
        *,
        shared_axes: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.alpha_initializer = initializers.get(alpha_initializer)
        self.shared_axes = None if shared_axes is None else np.ravel(shared_axes).tolist()

    def _slopes_for(self, shape: Shape) -> Shape:
        shared, axes = self.shared_axes or (), range(1, len(expect_rank(shape)))
        if not set(shared) <= set(axes):
            raise ValueError(f"shared_axes={shared} must be among the axes {list(axes)}.")
        return tuple(1 if axis in shared else shape[axis] for axis in axes)

    def build(self, input_shape: Shape) -> None:
        if None in (shape := self._slopes_for(input_shape)):
            raise ValueError("an axis of unknown size has to be among its shared_axes.")
        self.alpha = self.add_weight("alpha", shape, self.alpha_initializer)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        if self._slopes_for(input_shape) != self.alpha.shape:
            raise ValueError(f"its slopes were made for samples of shape {self.alpha.shape}.")
        return input_shape

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        y, back_x = leaky_relu.formula(x, self.alpha.value)

        def backward(dy: Array) -> Array:
            self.alpha.grad += sum_to(dy * np.minimum(x, 0), (1, *self.alpha.shape))[0]
            return back_x(dy)

        return y, backward
