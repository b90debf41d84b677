"""Arithmetic, entry by entry. The arguments broadcast against each other as NumPy's do."""

import numpy as np

from minidl.ops.operation import Array, Result, operation


@operation
def add(x1: Array, x2: Array) -> Result:
    """y = x₁ + x₂."""
    return x1 + x2, lambda dy: (dy, dy)


@operation
def subtract(x1: Array, x2: Array) -> Result:
    """y = x₁ − x₂."""
    return x1 - x2, lambda dy: (dy, -dy)


@operation
def multiply(x1: Array, x2: Array) -> Result:
    """y = x₁ · x₂."""
    return x1 * x2, lambda dy: (dy * x2, dy * x1)


@operation
def divide(x1: Array, x2: Array) -> Result:
    """y = x₁ / x₂."""
    y = x1 / x2
    return y, lambda dy: (dy / x2, -dy * y / x2)


@operation
def mod(x1: Array, x2: Array) -> Result:
    """y = x₁ − x₂ · ⌊x₁ / x₂⌋, the remainder."""
    return x1 % x2, lambda dy: (dy, -dy * (x1 // x2))


@operation
def power(x1: Array, x2: Array) -> Result:
    """y = x₁ to the power x₂. The slope by x₂ is taken to be 0 where x₁ has no logarithm."""
    y = x1**x2

    def backward(dy: Array) -> tuple[Array, Array]:
        lowered = np.where(x2 == 0, 0, x2 - 1)  # x⁰ is flat, even where x⁻¹ is infinite
        return dy * x2 * x1**lowered, dy * y * np.log(np.where(x1 > 0, x1, 1))

    return y, backward


@operation
def negative(x: Array) -> Result:
    """y = −x."""
    return -x, lambda dy: -dy


@operation
def reciprocal(x: Array) -> Result:
    """y = 1 / x."""
    y = 1 / x
    return y, lambda dy: -dy * y**2


@operation
def square(x: Array) -> Result:
    """y = x²."""
    return x * x, lambda dy: dy * 2 * x


@operation
def sqrt(x: Array) -> Result:
    """y = √x."""
    y = np.sqrt(x)
    return y, lambda dy: dy / (2 * y)


@operation
def rsqrt(x: Array) -> Result:
    """y = 1 / √x."""
    y = 1 / np.sqrt(x)
    return y, lambda dy: -dy * y**3 / 2


@operation
def exp(x: Array) -> Result:
    """y = eˣ."""
    y = np.exp(x)
    return y, lambda dy: dy * y


@operation
def log(x: Array) -> Result:
    """y = ln x."""
    return np.log(x), lambda dy: dy / x


@operation
def log1p(x: Array) -> Result:
    """y = ln(1 + x), which stays accurate for a tiny x."""
    return np.log1p(x), lambda dy: dy / (1 + x)


@operation
def sin(x: Array) -> Result:
    """y = sin x."""
    return np.sin(x), lambda dy: dy * np.cos(x)


@operation
def cos(x: Array) -> Result:
    """y = cos x."""
    return np.cos(x), lambda dy: -dy * np.sin(x)


@operation
def arccos(x: Array) -> Result:
    """y is the angle from 0 to π whose cosine is x."""
    return np.arccos(x), lambda dy: -dy / np.sqrt(1 - x * x)


@operation
def erf(x: Array) -> Result:
    """y = 2/√π · ∫₀ˣ exp(−t²) dt."""
    from scipy import special

    return special.erf(x), lambda dy: dy * np.exp(-x * x) * (2 / np.pi**0.5)


@operation
def absolute(x: Array) -> Result:
    """y = |x|. The slope at 0 is taken to be 0."""
    return np.abs(x), lambda dy: dy * np.sign(x)


@operation
def maximum(x1: Array, x2: Array) -> Result:
    """y is the larger of the two. On a tie, x₁ gets the gradient."""
    return np.maximum(x1, x2), lambda dy: (dy * (x1 >= x2), dy * (x1 < x2))


@operation
def minimum(x1: Array, x2: Array) -> Result:
    """y is the smaller of the two. On a tie, x₁ gets the gradient."""
    return np.minimum(x1, x2), lambda dy: (dy * (x1 <= x2), dy * (x1 > x2))


@operation
def clip(x: Array, x_min: Array, x_max: Array) -> Result:
    """y = x, held between the two limits."""
    y = np.clip(x, x_min, x_max)
    return y, lambda dy: (dy * (y == x), dy * (y > x), dy * (y < x))


@operation
def where(condition: Array, x1: Array, x2: Array) -> Result:
    """y = x₁ where the condition holds, and x₂ elsewhere."""
    y = np.where(condition, x1, x2)
    return y, lambda dy: (None, np.where(condition, dy, 0), np.where(condition, 0, dy))
