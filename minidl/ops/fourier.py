"""The discrete Fourier transform, with complex numbers as pairs of real and imaginary parts."""

from typing import Any

import numpy as np

from minidl.ops.operation import Array, Result, operation


@operation
def fourier(x1: Array, x2: Array) -> Result:
    """F(x1 + i·x2) over the last two axes. F is linear, so the backward pass is its conjugate."""
    y = np.fft.fft2(x1 + 1j * x2)

    def backward(dy: Array) -> tuple[Array, Array]:
        dx = np.fft.ifft2(dy[..., 0] + 1j * dy[..., 1], norm="forward")
        return dx.real, dx.imag

    return np.stack([y.real, y.imag], axis=-1), backward


def fft2(x: Any) -> tuple[Any, Any]:
    """The (real, imaginary) parts of the transform of x, which is such a pair too."""
    y = fourier(*x)
    return y[..., 0], y[..., 1]
