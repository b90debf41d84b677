"""Activations as layers. The formulas are in ops/activations.py."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minidl import ops
from minidl.graph.calling import apply_forward
from minidl.layer import Array, Backward, Elementwise, Layer
from minidl.support.arguments import is_built_in, one_of

_OPERATIONS = """relu sigmoid tanh silu softmax log_softmax leaky_relu relu6 elu selu softplus mish
    softsign hard_sigmoid hard_silu hard_swish"""
FUNCTIONS: dict[str, Callable[[Array], tuple[Array, Backward]]] = {
    "linear": lambda x: (x, lambda dy: dy),
    "gelu": functools.partial(ops.gelu.formula, approximate=False),
    "exponential": ops.exp.formula,
    **{name: getattr(ops, name).formula for name in _OPERATIONS.split()},
}


def activation_name(given: Any) -> Any:
    """The name under which Keras stores an activation. A function of your own stands for itself."""
    name = getattr(given, "__name__", None)
    if name in FUNCTIONS and is_built_in(given) and given is not ops.gelu:
        return name  # Keras's ops.gelu is the approximation, and its "gelu" is exact
    if callable(given) and not isinstance(given, type):
        return given
    one_of("activation", given, *FUNCTIONS, "swish", None)
    return "silu" if given == "swish" else given or "linear"


class Activation(Elementwise):
    """One of the `FUNCTIONS` by name, or a function that is written with `minidl.ops`."""

    per_sample = True

    def __init__(self, activation: Any, **options: Any) -> None:
        super().__init__(**options)
        self.activation = activation_name(activation)

    def call(self, inputs: Any, training: bool = False) -> Any:
        activation = activation_name(self.activation)
        return activation(inputs) if callable(activation) else super().call(inputs, training)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        activation = activation_name(self.activation)
        return super().forward(x, training) if callable(activation) else FUNCTIONS[activation](x)


class Softmax(Elementwise):
    """Turns scores into probabilities, along `axis`."""

    activation = "softmax"
    per_sample = True

    def __init__(self, axis: int = -1, **options: Any) -> None:
        super().__init__(**options)
        self.axis = axis

    def call(self, inputs: Any, training: bool = False) -> Any:
        last = self.axis in (-1, ops.ndim(inputs) - 1)
        return super().call(inputs, training) if last else ops.softmax(inputs, self.axis)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return ops.softmax.formula(x, self.axis)


class ReLU(Elementwise):
    """y = min(x, max_value) where x > 0, and negative_slope · x elsewhere."""

    per_sample = True

    def __init__(
        self, max_value: float | None = None, negative_slope: float = 0.0, **options: Any
    ) -> None:
        super().__init__(**options)
        if negative_slope < 0 or (max_value is not None and max_value < 0):
            raise ValueError(
                f"max_value and negative_slope cannot be negative; got {max_value} and "
                f"{negative_slope}."
            )
        self.max_value = None if max_value is None else float(max_value)
        self.negative_slope = float(negative_slope)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        top = np.inf if self.max_value is None else self.max_value
        y = np.clip(x, 0, top) + self.negative_slope * np.minimum(x, 0)
        return y, lambda dy: np.where(x > 0, dy * (x < top), dy * self.negative_slope)


def activated(forward: Callable[..., tuple[Array, Backward]]) -> Any:
    """Follow a layer's formula with its `activation`. Going backward, that comes first."""

    @functools.wraps(forward)
    def then_activate(layer: Any, x: Array, training: bool) -> tuple[Array, Backward]:
        z, back = forward(layer, x, training)
        if layer.activation == "linear":
            return z, back
        y, back_activation = Activation(layer.activation, name=layer.name).forward(z, training)
        return y, lambda dy: back(back_activation(dy))

    return then_activate


class Activated(Layer):
    """A layer that takes `activation=`. In a program, that is an instruction of its own.

    So a loss can reach the scores before a final sigmoid or softmax.
    """

    activation: Any

    def before_activation(self) -> list[Layer]:
        """The same layer, on the same weights, without its activation."""
        if self.activation == "linear":
            return [self]
        bare = copy.copy(self)
        bare.activation = "linear"
        return [bare]

    def call(self, inputs: Any, training: bool = False) -> Any:
        if not is_built_in(type(self).forward):
            return super().call(inputs, training)  # a subclass's `forward` runs as it is written
        for part in self.before_activation():
            inputs = apply_forward(part, inputs, training)
        if activation_name(self.activation) == "linear":
            return inputs
        return Activation(self.activation, name=self.name, dtype=self.dtype)(inputs)
