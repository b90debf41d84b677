"""The less common nonlinearities. Each formula returns its value and its backward pass."""

from typing import Any

import numpy as np

from minidl.ops.operation import Array, Result, operation

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
LEAK = float(np.float32(0.2))  # rounded as in Keras, so that float64 models agree too


@operation
def leaky_relu(x: Array, negative_slope: Any = LEAK) -> Result:
    """y = x where x > 0, and negative_slope · x elsewhere."""
    y = np.where(x > 0, x, negative_slope * x)
    return y, lambda dy: np.where(x > 0, dy, negative_slope * dy)


@operation
def relu6(x: Array) -> Result:
    """y = x, held between 0 and 6."""
    return np.clip(x, 0, 6), lambda dy: dy * ((x > 0) & (x < 6))


@operation
def elu(x: Array, alpha: float = 1.0) -> Result:
    """y = x where x > 0, and α · (eˣ − 1) elsewhere."""
    below = alpha * np.expm1(np.minimum(x, 0))
    return np.maximum(x, 0) + below, lambda dy: dy * np.where(x > 0, 1, below + alpha)


@operation
def selu(x: Array) -> Result:
    """y = scale · elu(x, α), with the two numbers that keep a mean of 0 and a variance of 1."""
    y, backward = elu.formula(x, SELU_ALPHA)
    return SELU_SCALE * y, lambda dy: SELU_SCALE * backward(dy)


@operation
def softplus(x: Array) -> Result:
    """y = log(1 + eˣ), a smooth ReLU. Its slope is sigmoid(x), which is 1 − e⁻ʸ."""
    y = np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))
    return y, lambda dy: dy * -np.expm1(-y)


@operation
def mish(x: Array) -> Result:
    """y = x · tanh(softplus(x))."""
    soft, back_soft = softplus.formula(x)
    t = np.tanh(soft)
    return x * t, lambda dy: dy * t + back_soft(dy * x * (1 - t**2))


@operation
def softsign(x: Array) -> Result:
    """y = x / (1 + |x|)."""
    return x / (1 + np.abs(x)), lambda dy: dy / (1 + np.abs(x)) ** 2


@operation
def hard_sigmoid(x: Array) -> Result:
    """y = x / 6 + ½, held between 0 and 1."""
    y, backward = relu6.formula(x + 3)
    return y / 6, lambda dy: backward(dy) / 6


@operation
def hard_silu(x: Array) -> Result:
    """y = x · hard_sigmoid(x), also called hard swish."""
    gate, back_gate = hard_sigmoid.formula(x)
    return x * gate, lambda dy: dy * gate + back_gate(dy * x)
