"""Nonlinearities. Each formula returns its value and its backward pass."""

import math

import numpy as np

from minidl.ops.operation import Array, Result, operation


@operation
def relu(x: Array) -> Result:
    """y = max(x, 0). The slope at 0 is taken to be 0."""
    return np.maximum(x, 0), lambda dy: dy * (x > 0)


@operation
def sigmoid(x: Array) -> Result:
    """y = 1 / (1 + e⁻ˣ), written so that no exponential can overflow."""
    y = np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x)))
    return y, lambda dy: dy * y * (1 - y)


@operation
def tanh(x: Array) -> Result:
    """y = tanh(x)."""
    y = np.tanh(x)
    return y, lambda dy: dy * (1 - y**2)


@operation
def silu(x: Array) -> Result:
    """y = x · sigmoid(x), also called swish."""
    s, _ = sigmoid.formula(x)
    return x * s, lambda dy: dy * s * (1 + x * (1 - s))


@operation
def gelu(x: Array, approximate: bool = True) -> Result:
    """y = x · Φ(x), where Φ(x) is the chance that a standard normal number is below x.

    The approximation is Φ(x) ≈ (1 + tanh(√(2/π) · (x + 0.044715 x³))) / 2.
    """
    if approximate:
        c = math.sqrt(2 / math.pi)
        phi = (1 + np.tanh(c * x * (1 + 0.044715 * x * x))) / 2
        return x * phi, lambda dy: dy * phi * (1 + 2 * c * x * (1 - phi) * (1 + 0.134145 * x * x))
    from scipy.special import ndtr

    phi = ndtr(x)
    return x * phi, lambda dy: dy * (phi + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi))


@operation
def softmax(x: Array, axis: int = -1) -> Result:
    """yᵢ = exp(xᵢ) / Σⱼ exp(xⱼ), along `axis`."""
    e = np.exp(x - x.max(axis, keepdims=True))  # the shift cancels, and prevents overflow
    y = e / e.sum(axis, keepdims=True)
    return y, lambda dy: y * (dy - (dy * y).sum(axis, keepdims=True))


@operation
def log_softmax(x: Array, axis: int = -1) -> Result:
    """yᵢ = xᵢ − ln Σⱼ exp(xⱼ), along `axis`."""
    shifted = x - x.max(axis, keepdims=True)
    y = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    return y, lambda dy: dy - np.exp(y) * dy.sum(axis, keepdims=True)
