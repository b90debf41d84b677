"""The step for batch normalization, with the activation and the max pooling that follow it."""

import numpy as np

from minidl.fast.kernels.activations import ACTIVATING, IDENTITY, activation_of
from minidl.fast.kernels.channelwise import NOTHING, affine, affine_backward, sums
from minidl.fast.runtime import buffers
from minidl.fast.steps.base import Compiled, Site
from minidl.fast.steps.pooling import pooler_for
from minidl.layer import Array, Backward
from minidl.layers import BatchNormalization, MaxPooling2D


def scale_and_shift(norm: BatchNormalization, mean: Array, variance: Array) -> tuple[Array, Array]:
    """Batch norm with these statistics, as y = x · scale + shift."""
    scale = (norm.gamma.value if norm.scale else 1) / np.sqrt(variance + norm.epsilon)
    return scale, (norm.beta.value if norm.center else 0) - mean * scale


def _moments(x: Array) -> tuple[Array, Array]:
    """Each channel's mean and variance in one pass. A rough mean keeps the squares small."""
    rows = x.reshape(-1, x.shape[-1])
    sample = rows[:: len(rows) // 16 | 1]
    guess = np.add.reduce(sample) / len(sample)
    gap, squares = sums(x, x, centre=guess)[:, 0] / len(rows)
    return guess + gap, np.maximum(squares - gap * gap, 0)


class Normalize(Compiled):
    """Pooling is done first, on x · scale: the same values win, and the rest has less to do."""

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        self.activation_layer = self.find(*ACTIVATING)
        self.pooler = pooler_for(chain[-1]) if self.find(MaxPooling2D) else None

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        norm, pooler, activation = (
            self.layer,
            self.pooler,
            activation_of(self.activation_layer) or IDENTITY,
        )
        if from_batch := norm.uses_batch(training):
            mean, variance = _moments(x)
            norm.remember(mean, variance)
        else:
            mean, variance = norm.moving_mean.value, norm.moving_variance.value
        scale, shift = scale_and_shift(norm, mean, variance)
        kept, winners = pooler.forward(x, scale, self.needs_dx) if pooler else (x, NOTHING)

        def backward(dy: Array) -> Array | None:
            dkept, dbeta, moment = affine_backward(dy, kept, scale, shift, activation, mean)
            spread = variance + norm.epsilon
            if norm.trainable and norm.scale:
                norm.gamma.grad += moment / np.sqrt(spread)
            if norm.trainable and norm.center:
                norm.beta.grad += dbeta
            if not self.needs_dx:
                return None
            if not from_batch:
                return pooler.backward(dkept, winners, buffers.empty(x.shape)) if pooler else dkept
            # Every x also moved the mean and the variance, which adds a straight line in x.
            share = scale * (-x.shape[-1] / x.size)
            slope = share * moment / spread
            offset = share * dbeta - slope * mean
            if pooler:
                return pooler.backward(dkept, winners, affine(x, slope, offset), fresh=False)
            return affine(x, slope, offset, other=dkept, out=dkept)

        return affine(kept, scale, shift, activation), backward
