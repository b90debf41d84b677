"""Activations and their slopes on blocks, for any kernel to apply before it stores."""

import math
from typing import Any, NamedTuple

from minidl import layers, ops
from minidl.fast.runtime.cache import formula, linked
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import (
    absolute,
    fma,
    keep_rolled,
    load,
    low_bits_as_exponent,
    store,
    where,
)
from minidl.fast.runtime.threads import Floats
from minidl.ops.bound import BoundOperation

CLIP, SWISH, SIGMOID, TANH, GELU, TANH_GELU = range(6)
LOG2_E = math.log2(math.e)
# 2ʳ ≈ 1 + C1·r + ... + C5·r⁵, fitted for the least relative error on |r| ≤ ½
C1, C2, C3, C4, C5 = 0.693146978, 0.240222421, 0.0555073375, 0.00967151305, 0.00132647273
# log₂ Φ(−a) ≈ −1 + T1·a + ... + T7·a⁷, fitted on 0 ≤ a ≤ 6 so that GELU is within 1e-7
T1, T2, T3, T4 = -1.15111314, -0.459121866, -0.0527966305, 0.00753516789
T5, T6, T7 = -0.000516085232, -2.52028548e-05, 5.22677663e-06
# GELU's tanh form is z · sigmoid(G1·z + G3·z³)
G1, G3 = math.sqrt(8 / math.pi), math.sqrt(8 / math.pi) * 0.044715
_DENSITY_AT_0 = 1 / math.sqrt(2 * math.pi)
_ROUNDER = 1.5 * 2**23 + 127  # adding this leaves a float32 no bits for a fraction


class Activation(NamedTuple):
    """An activation, as three arguments of a kernel. The identity and ReLU are both clips."""

    kind: int = CLIP
    low: float = -math.inf
    high: float = math.inf


IDENTITY = Activation()
ACTIVATING = layers.Activation, layers.ReLU, ops.relu, ops.silu, ops.sigmoid, ops.tanh, ops.gelu
_NAMED = {
    "relu": Activation(CLIP, 0.0),
    "relu6": Activation(CLIP, 0.0, 6.0),
    "silu": Activation(SWISH),
    "sigmoid": Activation(SIGMOID),
    "tanh": Activation(TANH),
    "gelu": Activation(GELU),
}


def activation_of(layer: Any) -> Activation | None:
    """The activation that stands in for `layer`, if there is one."""
    if type(layer) is layers.ReLU and not layer.negative_slope:
        return Activation(CLIP, 0.0, math.inf if layer.max_value is None else layer.max_value)
    if type(layer) is BoundOperation and layer.operation in ACTIVATING:
        approximate = layer.operation is ops.gelu and layer.argument("approximate")
        return Activation(TANH_GELU) if approximate else _NAMED[layer.name]
    return _NAMED.get(layer.activation) if type(layer) is layers.Activation else None


@formula
def clip(z: Any, low: float, high: float) -> Any:
    """Both comparisons are false for NaN, which therefore passes through."""
    above = where(z < low, low, z)
    return where(above > high, high, above)


@formula
def exp2(power: Any) -> Any:
    """2ⁿ · 2ʳ for a whole n and |r| ≤ ½, where |power| ≤ 126. The error is about 2e-7."""
    n = power + _ROUNDER
    r = power - (n - _ROUNDER)
    series = fma(fma(fma(r, C5, C4), r, C3), r, C2)
    return fma(fma(series, r, C1), r, 1.0) * low_bits_as_exponent(n)


@formula
def one_plus_exp_minus(z: Any) -> Any:
    return 1.0 + exp2(clip(z * -LOG2_E, -126.0, 126.0))


@formula
def _normal_tail(a: Any) -> Any:
    """The chance that a standard normal value exceeds a, for 0 ≤ a ≤ 6."""
    series = fma(fma(fma(fma(a, T7, T6), a, T5), a, T4), a, T3)
    return exp2(fma(fma(fma(series, a, T2), a, T1), a, -1.0))


@formula
def activate(z: Any, kind: int, low: float, high: float) -> Any:
    return clip(z, low, high) if kind == CLIP else smooth(z, kind)


@formula
def smooth(z: Any, kind: int) -> Any:
    """Any activation but a clip. It takes many registers, so give it small blocks."""
    if kind == GELU:  # z · Φ(z) = max(z, 0) − |z| · Φ(−|z|)
        a = where(absolute(z) > 6.0, 6.0, absolute(z))
        return where(z < 0.0, 0.0, z) - a * _normal_tail(a)
    if kind == TANH_GELU:
        return z / one_plus_exp_minus(z * fma(z * z, G3, G1))
    if kind == SWISH:
        return z / one_plus_exp_minus(z)
    stretch = 2.0 if kind == TANH else 1.0  # tanh z = 2·sigmoid(2z) − 1
    return stretch / one_plus_exp_minus(z * stretch) - (stretch - 1.0)


@linked
def smooth_in_place(y: Floats, start: int, stop: int, kind: int) -> None:
    """Apply `smooth` to y[start:stop], which was just stored and so is still in cache."""
    whole = stop - (stop - start) % (2 * LANES)
    for at in range(start, whole, 2 * LANES):
        keep_rolled()
        store(y, 0, at, 2 * LANES, smooth(load(y, 0, at, 2 * LANES, 2), kind))
    if whole < stop:
        store(y, 0, whole, stop - whole, smooth(load(y, 0, whole, stop - whole, 2), kind))


@formula
def times_slope(dy: Any, z: Any, kind: int, low: float, high: float) -> Any:
    """dy · (the derivative of `activate` at z)."""
    if kind == CLIP:
        return where((z > low) & (z < high), dy, 0.0)
    if kind == GELU:  # Φ(z) + z · φ(z)
        z = clip(z, -6.0, 6.0)
        tail, bell = _normal_tail(absolute(z)), exp2(z * z * (-0.5 * LOG2_E))
        return dy * fma(z * _DENSITY_AT_0, bell, where(z < 0.0, tail, 1.0 - tail))
    if kind == TANH_GELU:
        z = clip(z, -6.0, 6.0)
        s = 1.0 / one_plus_exp_minus(z * fma(z * z, G3, G1))
        return dy * s * fma(z * fma(z * z, 3 * G3, G1), 1.0 - s, 1.0)
    stretch = 2.0 if kind == TANH else 1.0
    s = 1.0 / one_plus_exp_minus(z * stretch)
    if kind == SWISH:
        return dy * s * fma(z, 1.0 - s, 1.0)
    return dy * s * (1.0 - s) * (stretch * stretch)
