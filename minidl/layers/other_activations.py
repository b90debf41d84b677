"""The less common nonlinearities. Each function returns its value and its backward pass."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.layer import Array, Backward

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
LEAK = float(np.float32(0.2))  # rounded as in Keras, so that float64 models agree too


def leaky_relu(x: Array, negative_slope: Any = LEAK) -> tuple[Array, Backward]:
    """y = x where x > 0, and negative_slope · x elsewhere."""
    return np.where(x > 0, x, negative_slope * x), lambda dy: np.where(
        x > 0, dy, negative_slope * dy
    )


def relu6(x: Array) -> tuple[Array, Backward]:
    """y = x, held between 0 and 6."""
    return np.clip(x, 0, 6), lambda dy: dy * ((x > 0) & (x < 6))


def elu(x: Array, alpha: float = 1.0) -> tuple[Array, Backward]:
    """y = x where x > 0, and α · (eˣ − 1) elsewhere."""
    below = alpha * np.expm1(np.minimum(x, 0))
    return np.maximum(x, 0) + below, lambda dy: dy * np.where(x > 0, 1, below + alpha)


def selu(x: Array) -> tuple[Array, Backward]:
    """y = scale · elu(x, α), with the two numbers that keep a mean of 0 and a variance of 1."""
    y, backward = elu(x, SELU_ALPHA)
    return SELU_SCALE * y, lambda dy: SELU_SCALE * backward(dy)


def softplus(x: Array) -> tuple[Array, Backward]:
    """y = log(1 + eˣ), a smooth ReLU. Its slope is sigmoid(x), which is 1 − e⁻ʸ."""
    y = np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
    return y, lambda dy: dy * -np.expm1(-y)


def mish(x: Array) -> tuple[Array, Backward]:
    """y = x · tanh(softplus(x))."""
    soft, back_soft = softplus(x)
    t = np.tanh(soft)
    return x * t, lambda dy: dy * t + back_soft(dy * x * (1 - t**2))


def softsign(x: Array) -> tuple[Array, Backward]:
    """y = x / (1 + |x|)."""
    return x / (1 + np.abs(x)), lambda dy: dy / (1 + np.abs(x)) ** 2


def hard_sigmoid(x: Array) -> tuple[Array, Backward]:
    """y = x / 6 + ½, held between 0 and 1."""
    y, backward = relu6(x + 3)
    return y / 6, lambda dy: backward(dy) / 6


def hard_silu(x: Array) -> tuple[Array, Backward]:
    """y = x · hard_sigmoid(x), also called hard swish."""
    gate, back_gate = hard_sigmoid(x)
    return x * gate, lambda dy: dy * gate + back_gate(dy * x)


def exponential(x: Array) -> tuple[Array, Backward]:
    """y = eˣ."""
    y = np.exp(x)
    return y, lambda dy: dy * y


OTHERS: dict[str, Callable[[Array], tuple[Array, Backward]]] = {
    "leaky_relu": leaky_relu,
    "relu6": relu6,
    "elu": elu,
    "selu": selu,
    "softplus": softplus,
    "mish": mish,
    "softsign": softsign,
    "hard_sigmoid": hard_sigmoid,
    "hard_silu": hard_silu,
    "hard_swish": hard_silu,
    "exponential": exponential,
}
