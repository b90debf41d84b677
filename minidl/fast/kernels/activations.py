"""Activations and their slopes on blocks, for any kernel to apply before it stores."""

import math
from typing import Any, NamedTuple

from minidl import layers
from minidl.fast.runtime.cache import inlined
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import fma, keep_rolled, load, low_bits_as_exponent, store, where
from minidl.fast.runtime.threads import Floats

CLIP, SWISH, SIGMOID, TANH = range(4)
# 2ʳ ≈ 1 + C1·r + ... + C5·r⁵, fitted for the least relative error on |r| ≤ ½
C1, C2, C3, C4, C5 = 0.693146978, 0.240222421, 0.0555073375, 0.00967151305, 0.00132647273
_ROUNDER = 1.5 * 2**23 + 127  # adding this leaves a float32 no bits for a fraction


class Activation(NamedTuple):
    """An activation, as three arguments of a kernel. The identity and ReLU are both clips."""

    kind: int = CLIP
    low: float = -math.inf
    high: float = math.inf


IDENTITY = Activation()
_NAMED = {
    "relu": Activation(CLIP, 0.0),
    "silu": Activation(SWISH),
    "sigmoid": Activation(SIGMOID),
    "tanh": Activation(TANH),
}


def activation_of(layer: Any) -> Activation | None:
    """The activation that stands in for `layer`, if there is one."""
    if type(layer) is layers.ReLU and not layer.negative_slope:
        return Activation(CLIP, 0.0, math.inf if layer.max_value is None else layer.max_value)
    return _NAMED.get(layer.activation) if type(layer) is layers.Activation else None


@inlined
def clip(z: Any, low: float, high: float) -> Any:
    """Both comparisons are false for NaN, which therefore passes through."""
    above = where(z < low, low, z)
    return where(above > high, high, above)


@inlined
def _one_plus_exp_minus(z: Any) -> Any:
    """1 + e⁻ᶻ, with e⁻ᶻ = 2ⁿ · 2ʳ for a whole n and |r| ≤ ½. The error is about 2e-7."""
    power = clip(z * -1.4426950408889634, -126.0, 126.0)
    n = power + _ROUNDER
    r = power - (n - _ROUNDER)
    series = fma(fma(fma(r, C5, C4), r, C3), r, C2)
    return fma(fma(fma(series, r, C1), r, 1.0), low_bits_as_exponent(n), 1.0)


@inlined
def activate(z: Any, kind: int, low: float, high: float) -> Any:
    return clip(z, low, high) if kind == CLIP else smooth(z, kind)


@inlined
def smooth(z: Any, kind: int) -> Any:
    """Any activation but a clip. It takes many registers, so give it small blocks."""
    if kind == SWISH:
        return z / _one_plus_exp_minus(z)
    stretch = 2.0 if kind == TANH else 1.0  # tanh z = 2·sigmoid(2z) − 1
    return stretch / _one_plus_exp_minus(z * stretch) - (stretch - 1.0)


@inlined
def smooth_in_place(y: Floats, start: int, stop: int, kind: int) -> None:
    """Apply `smooth` to y[start:stop], which was just stored and so is still in cache."""
    whole = stop - (stop - start) % (2 * LANES)
    for at in range(start, whole, 2 * LANES):
        keep_rolled()
        store(y, 0, at, 2 * LANES, smooth(load(y, 0, at, 2 * LANES, 2), kind))
    if whole < stop:
        store(y, 0, whole, stop - whole, smooth(load(y, 0, whole, stop - whole, 2), kind))


@inlined
def times_slope(dy: Any, z: Any, kind: int, low: float, high: float) -> Any:
    """dy · (the derivative of `activate` at z)."""
    if kind == CLIP:
        return where((z > low) & (z < high), dy, 0.0)
    stretch = 2.0 if kind == TANH else 1.0
    s = 1.0 / _one_plus_exp_minus(z * stretch)
    if kind == SWISH:
        return dy * s * fma(z, 1.0 - s, 1.0)
    return dy * s * (1.0 - s) * (stretch * stretch)


@inlined
def larger(best: Any, winner: Any, challenger: Any, name: Any) -> tuple[Any, Any]:
    """One round of max pooling: a tie goes to the earlier value, and NaN always wins."""
    wins = (challenger > best) | (challenger != challenger)
    return where(wins, challenger, best), where(wins, name, winner)
