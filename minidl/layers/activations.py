"""Nonlinearities. Each function returns its value and its backward pass."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.layer import Array, Backward, Elementwise, Layer
from minidl.layers.other_activations import OTHERS
from minidl.support.arguments import one_of


def linear(x: Array) -> tuple[Array, Backward]:
    """y = x."""
    return x, lambda dy: dy


def relu(x: Array) -> tuple[Array, Backward]:
    """y = max(x, 0). The slope at 0 is taken to be 0."""
    return np.maximum(x, 0), lambda dy: dy * (x > 0)


def sigmoid(x: Array) -> tuple[Array, Backward]:
    """y = 1 / (1 + e⁻ˣ), written so that no exponential can overflow."""
    y = np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))
    return y, lambda dy: dy * y * (1 - y)


def tanh(x: Array) -> tuple[Array, Backward]:
    """y = tanh(x)."""
    y = np.tanh(x)
    return y, lambda dy: dy * (1 - y**2)


def swish(x: Array) -> tuple[Array, Backward]:
    """y = x · sigmoid(x), also called SiLU."""
    s, _ = sigmoid(x)
    return x * s, lambda dy: dy * s * (1 + x * (1 - s))


def softmax(x: Array) -> tuple[Array, Backward]:
    """yᵢ = exp(xᵢ) / Σⱼ exp(xⱼ), over the last axis."""
    e = np.exp(x - x.max(axis=-1, keepdims=True))  # the shift cancels, and prevents overflow
    y = e / e.sum(axis=-1, keepdims=True)
    return y, lambda dy: y * (dy - (dy * y).sum(axis=-1, keepdims=True))


FUNCTIONS: dict[str, Callable[[Array], tuple[Array, Backward]]] = {
    "linear": linear,
    "relu": relu,
    "sigmoid": sigmoid,
    "tanh": tanh,
    "silu": swish,
    "softmax": softmax,
} | OTHERS


def activation_name(name: Any) -> str:
    """The name under which Keras stores an activation."""
    name = name.__name__ if getattr(name, "__module__", "") == "minidl.activations" else name
    one_of("activation", name, *FUNCTIONS, "swish", None)
    return "silu" if name == "swish" else name or "linear"


class Activation(Elementwise):
    """One of the functions above, by name."""

    def __init__(self, activation: str | None, **options: Any) -> None:
        super().__init__(**options)
        self.activation = activation_name(activation)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return FUNCTIONS[self.activation](x)


class Softmax(Elementwise):
    """Turns scores into probabilities, over the last axis."""

    activation = "softmax"

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return softmax(x)


class ReLU(Elementwise):
    """y = min(x, max_value) where x > 0, and negative_slope · x elsewhere."""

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


class Activated(Layer):
    """A layer that takes `activation=`.

    Its `forward` stops before the activation, which runs as a layer of its own. So each derivative
    is written once, and a loss can reach the scores before a final sigmoid or softmax.
    """

    activation: str

    def parts(self) -> list[Layer]:
        if activation_name(self.activation) == "linear":
            return [self]
        return [self, Activation(self.activation, name=self.name)]
