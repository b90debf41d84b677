"""The less common activations. Each has a kernel of its own, so that no other grows by it."""

from functools import cache
from typing import Any, NamedTuple

from minidl import layers
from minidl.fast.kernels.activations import clip, one_plus_exp_minus
from minidl.fast.kernels.channelwise import NOTHING
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import inlined
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import fma, keep_rolled, load, store, where
from minidl.fast.runtime.threads import Floats, Kernel, share, tasks_for
from minidl.layer import Array
from minidl.ops.other_activations import LEAK, SELU_ALPHA, SELU_SCALE

LEAKY, ELU, HARD_SIGMOID, HARD_SWISH, MISH = range(5)


class Rectifier(NamedTuple):
    """For LEAKY and ELU, `below` and `above` multiply the two sides of zero."""

    kind: int
    below: float = 1.0
    above: float = 1.0


_NAMED = {
    "leaky_relu": Rectifier(LEAKY, LEAK),
    "elu": Rectifier(ELU),
    "selu": Rectifier(ELU, SELU_SCALE * SELU_ALPHA, SELU_SCALE),
    "hard_sigmoid": Rectifier(HARD_SIGMOID),
    "hard_silu": Rectifier(HARD_SWISH),
    "hard_swish": Rectifier(HARD_SWISH),
    "mish": Rectifier(MISH),
}


def rectifier_of(layer: Any) -> Rectifier | None:
    """The rectifier that stands in for `layer`, if there is one."""
    if type(layer) is layers.LeakyReLU or (type(layer) is layers.ReLU and layer.max_value is None):
        return Rectifier(LEAKY, layer.negative_slope)
    if type(layer) is layers.ELU:
        return Rectifier(ELU, layer.alpha)
    return _NAMED.get(layer.activation) if type(layer) is layers.Activation else None


@inlined
def _value_and_slope(z: Any, kind: int, below: float, above: float) -> tuple[Any, Any]:
    if kind == LEAKY:
        slope = where(z > 0.0, above, below)
        return z * slope, slope
    if kind == ELU:
        fall = (one_plus_exp_minus(z * -1.0) - 2.0) * below
        return where(z > 0.0, z * above, fall), where(z > 0.0, above, fall + below)
    if kind == MISH:  # with u = 1 + eᶻ, tanh(log u) = 1 − 2 / (u² + 1)
        u = one_plus_exp_minus(clip(z * -1.0, -20.0, 100.0))
        rest = 2.0 / fma(u, u, 1.0)
        return z * (1.0 - rest), fma(z * rest * rest, u * (u - 1.0), 1.0 - rest)
    gate, rise = clip(z + 3.0, 0.0, 6.0) / 6.0, where((z > -3.0) & (z < 3.0), 1 / 6, 0.0)
    if kind == HARD_SIGMOID:
        return gate, rise
    return z * gate, fma(z, rise, gate)


@cache
def _rectifier_kernel(kind: int) -> Kernel:
    @Kernel
    def rectify(
        task: int, tasks: int, x: Floats, below: float, above: float, dy: Floats, out: Floats
    ) -> None:
        start, stop = share(task, tasks, -(-len(x) // LANES))
        for at in range(start * LANES, stop * LANES, LANES):
            keep_rolled()
            n = len(x) - at
            value, slope = _value_and_slope(load(x, 0, at, n, 1), kind, below, above)
            store(out, 0, at, n, load(dy, 0, at, n, 1) * slope if len(dy) else value)

    return rectify


def rectify(x: Array, rectifier: Rectifier, dy: Array = NOTHING) -> Array:
    """rectifier(x); or, given `dy`, that times the slope at x."""
    out, tasks = buffers.empty(x.shape), tasks_for(x.size, x.size)
    _rectifier_kernel(rectifier.kind)(tasks, tasks, x, rectifier.below, rectifier.above, dy, out)
    return out
