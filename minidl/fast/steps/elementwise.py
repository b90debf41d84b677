"""Steps that scale, shift, add or activate, entry by entry."""

from functools import partial
from typing import Any

import numpy as np

from minidl.fast.kernels.activations import ACTIVATING, IDENTITY, activation_of
from minidl.fast.kernels.channelwise import activation_backward, add, affine, constant, masked, sums
from minidl.fast.runtime.recording import drawn
from minidl.fast.steps.base import Compiled, no_gradient
from minidl.layer import Array, Backward, Elementwise, Shape
from minidl.layers import Normalization, Rescaling


class Cast(Elementwise):
    """The first step of a compiled program: whatever the caller passed, as float32."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return as_floats(x), no_gradient


def as_floats(x: Array) -> Array:
    if x.dtype == np.uint8 and x.size:
        return affine(x, constant(1.0, x.shape[-1]), constant(0.0, x.shape[-1]))
    return np.ascontiguousarray(x, np.float32)


class Rescale(Compiled):
    """A run of Cast, Rescaling and Normalization, as one scale and one shift."""

    @property
    def is_by_constants(self) -> bool:
        """Whether both are plain numbers, the same for all channels."""
        scaling = [site.layer for site in self.chain if site.kind is not Cast]
        return all(
            type(one) is Rescaling and type(one.scale) is type(one.offset) is float
            for one in scaling
        )

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        if x.dtype != np.uint8:
            x = np.ascontiguousarray(x, np.float32)
            if len(self.chain) == 1 and type(self.layer) is Cast:
                return x, no_gradient
        scale: Any = 1.0
        shift: Any = 0.0
        for layer in (site.layer for site in self.chain):
            if type(layer) is Rescaling:
                factor, offset = _numbers(layer.scale), _numbers(layer.offset)
                scale, shift = scale * factor, shift * factor + offset
            elif type(layer) is Normalization:
                mean, deviation = layer.statistics(float)
                scale, shift = scale / deviation, (shift - mean) / deviation
        scale, shift, zeros = (_per_channel(one, x.shape[-1]) for one in (scale, shift, 0.0))
        y = affine(x, scale, shift)
        return y, (lambda dy: affine(dy, scale, zeros)) if self.needs_dx else no_gradient


def _numbers(given: float | list[float]) -> Any:
    """A list as an array. A single number stays a float, whose arithmetic is much quicker."""
    return given if type(given) is float else np.array(given)


def _per_channel(numbers: Any, channels: int) -> Array:
    if type(numbers) is float:
        return constant(numbers, channels)
    return np.full(channels, numbers, np.float32)


class Activate(Compiled):
    """An activation that no step before it took in."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        activation, channels = activation_of(self.layer) or IDENTITY, x.shape[-1]
        y = affine(x, constant(1.0, channels), constant(0.0, channels), activation)
        return y, lambda dy: activation_backward(dy, x, activation)[0]


class Residual(Compiled):
    """Add of two arrays of one shape, and the clip that follows it."""

    def forward(self, x: tuple[Array, Array], training: bool) -> tuple[Array, Backward]:
        activation = activation_of(self.find(*ACTIVATING))
        y = add(*x, activation or IDENTITY)
        if activation is None:
            return y, lambda dy: (dy, dy)
        return y, lambda dy: (activation_backward(dy, y, activation)[0],) * 2


class Gate(Compiled):
    """Multiply of images by one number for each sample and channel, as in squeeze-excite."""

    def forward(self, x: tuple[Array, Array], training: bool) -> tuple[Array, Backward]:
        order = 1 if x[0].size >= x[1].size else -1
        images, gate = x[::order]
        scale = gate.reshape(len(gate), -1)
        zeros = constant(0.0, scale.size).reshape(scale.shape)

        def backward(dy: Array) -> tuple[Array, ...]:
            dgate = sums(dy, images, groups=len(dy))[1].reshape(gate.shape)
            return (affine(dy, scale, zeros), dgate)[::order]

        return affine(images, scale, zeros), backward


class Drop(Compiled):
    """Dropout in training, with the layer's own draw."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        keep, scale = drawn(partial(self._keep, x.shape)), 1 / (1 - self.layer.rate)
        return masked(x, keep, scale), lambda dy: masked(dy, keep, scale)

    def _keep(self, shape: Shape) -> Array:
        keep = self.layer.draw(shape)
        return np.ascontiguousarray(keep if keep.shape == shape else np.broadcast_to(keep, shape))
