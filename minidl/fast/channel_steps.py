"""Steps that scale, shift, add or activate, entry by entry."""

import numpy as np

from minidl.fast.activating import IDENTITY, curve_of
from minidl.fast.channelwise import affine, affine_backward, constant, curve_backward, masked, sums
from minidl.fast.step import Compiled, no_gradient
from minidl.layer import Array, Backward, Elementwise
from minidl.layers import Activation, BatchNormalization, Normalization, ReLU, Rescaling


class Cast(Elementwise):
    """The first step of a compiled program: whatever the caller passed, as float32."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return np.ascontiguousarray(x, np.float32), no_gradient


class Rescale(Compiled):
    """A run of Cast, Rescaling and Normalization, as one scale and one shift."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        if x.dtype != np.uint8:
            x = np.ascontiguousarray(x, np.float32)
            if len(self.chain) == 1 and type(self.layer) is Cast:
                return x, no_gradient
        scale = constant(1.0, x.shape[-1])
        shift = zeros = constant(0.0, x.shape[-1])
        for layer in (site.layer for site in self.chain):
            if type(layer) is Rescaling:
                factor = np.float32(layer.scale)
                scale, shift = scale * factor, shift * factor + np.float32(layer.offset)
            elif type(layer) is Normalization:
                mean, deviation = layer.statistics(np.float32)
                scale, shift = scale / deviation, (shift - mean) / deviation
        y = affine(x, scale, shift)
        return y, (lambda dy: affine(dy, scale, zeros)) if self.needs_dx else no_gradient


def scale_and_shift(norm: BatchNormalization, mean: Array, variance: Array) -> tuple[Array, Array]:
    """Batch norm with these statistics, as y = x · scale + shift."""
    scale = (norm.gamma.value if norm.scale else 1) / np.sqrt(variance + norm.epsilon)
    return scale, (norm.beta.value if norm.center else 0) - mean * scale


class Normalize(Compiled):
    """BatchNormalization and its activation. The backward pass keeps only x."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        norm, curve = self.layer, curve_of(self.chain[-1].layer) or IDENTITY
        count = x.size // x.shape[-1]
        if from_batch := norm.uses_batch(training):
            # Measured from a rough mean, the squares stay small enough for float32.
            rows = x.reshape(count, -1)
            sample = rows[:: count // 16 | 1]
            guess = np.add.reduce(sample) / len(sample)
            gap, squares = sums(x, x, centre=guess)[:, 0] / count
            mean, variance = guess + gap, np.maximum(squares - gap * gap, 0)
            norm.remember(mean, variance)
        else:
            mean, variance = norm.moving_mean.value, norm.moving_variance.value
        scale, shift = scale_and_shift(norm, mean, variance)

        def backward(dy: Array) -> Array:
            dx, dbeta, moment = affine_backward(dy, x, scale, shift, curve, mean)
            spread = variance + norm.epsilon
            if norm.trainable and norm.scale:
                norm.gamma.grad += moment / np.sqrt(spread)
            if norm.trainable and norm.center:
                norm.beta.grad += dbeta
            if from_batch and self.needs_dx:
                slope = scale * moment / (spread * -count)
                return affine(x, slope, scale * dbeta / -count - slope * mean, other=dx)
            return dx

        return affine(x, scale, shift, curve), backward


class Activate(Compiled):
    """An activation that no step before it took in."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        curve, channels = curve_of(self.layer) or IDENTITY, x.shape[-1]
        y = affine(x, constant(1.0, channels), constant(0.0, channels), curve)
        return y, lambda dy: curve_backward(dy, x, curve)[0]


class Residual(Compiled):
    """Add of two arrays of one shape, and the clip that follows it."""

    def forward(self, x: tuple[Array, Array], training: bool) -> tuple[Array, Backward]:
        curve, channels = curve_of(self.find(Activation, ReLU)), x[0].shape[-1]
        y = affine(x[0], constant(1.0, channels), constant(0.0, channels), curve or IDENTITY, x[1])
        if curve is None:
            return y, lambda dy: (dy, dy)
        return y, lambda dy: (curve_backward(dy, y, curve)[0],) * 2


class Gate(Compiled):
    """Multiply of images by one number for each sample and channel, as in squeeze-excite."""

    def forward(self, x: tuple[Array, Array], training: bool) -> tuple[Array, Backward]:
        order = 1 if x[0].size >= x[1].size else -1
        images, gate = x[::order]
        scale = gate.reshape(len(gate), -1)
        zeros = np.zeros(scale.shape, np.float32)

        def backward(dy: Array) -> tuple[Array, ...]:
            dgate = sums(dy, images, groups=len(dy))[1].reshape(gate.shape)
            return (affine(dy, scale, zeros), dgate)[::order]

        return affine(images, scale, zeros), backward


class Drop(Compiled):
    """Dropout in training, with the layer's own draw."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        keep, scale = self.layer.draw(x.shape), 1 / (1 - self.layer.rate)
        if keep.shape != x.shape:
            keep = np.ascontiguousarray(np.broadcast_to(keep, x.shape))
        return masked(x, keep, scale), lambda dy: masked(dy, keep, scale)
