"""The step for batch normalization, with the activation and the max pooling that follow it."""

from minidl.fast.kernels import batch_norm
from minidl.fast.kernels.activations import ACTIVATING, IDENTITY, activation_of
from minidl.fast.kernels.channelwise import NOTHING, affine, affine_backward, constant
from minidl.fast.kernels.offset_tables import Sweep
from minidl.fast.kernels.pooling import Pooler
from minidl.fast.runtime.recording import effect
from minidl.fast.steps.base import Compiled, Site
from minidl.layer import Array, Backward
from minidl.layers import BatchNormalization, MaxPooling2D
from minidl.optimizers.clipping import gradient_of


def folded(norm: BatchNormalization, mean: Array, variance: Array, bias: Array = NOTHING) -> Array:
    """`batch_norm.fold` for this layer, these statistics, and any bias that is added before it."""
    gamma = norm.gamma.value if norm.scale else constant(1.0, len(mean))
    beta = norm.beta.value if norm.center else constant(0.0, len(mean))
    return batch_norm.fold(gamma, beta, mean, variance, bias, norm.epsilon)


class Normalize(Compiled):
    """Pooling is done first, on x · scale: the same values win, and the rest has less to do."""

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        self.activation_layer = self.find(*ACTIVATING)
        self.learns = self.layer.trainable
        pool = self.find(MaxPooling2D)
        self.pooler = Pooler(Sweep(pool.window, chain[0].shapes[0]), False) if pool else None

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        norm, pooler, activation = (
            self.layer,
            self.pooler,
            activation_of(self.activation_layer) or IDENTITY,
        )
        if from_batch := norm.uses_batch(training):
            mean, variance = batch_norm.moments(x)
            effect(norm.remember, mean, variance)
        else:
            mean, variance = norm.moving_mean.value, norm.moving_variance.value
        scale, shift, mean, _ = numbers = folded(norm, mean, variance)
        kept, winners = pooler.forward(x, self.needs_dx, scale) if pooler else (x, NOTHING)

        def backward(dy: Array) -> Array | None:
            dkept, total, moment = affine_backward(dy, kept, scale, shift, activation, mean)
            dgamma = gradient_of(norm.gamma) if self.learns and norm.scale else NOTHING
            dbeta = gradient_of(norm.beta) if self.learns and norm.center else NOTHING
            count = x.size // x.shape[-1]
            slope, offset = batch_norm.backward(numbers, total, moment, count, dgamma, dbeta)
            if not self.needs_dx:
                return None
            if not from_batch:
                return pooler.backward(dkept, winners) if pooler else dkept
            if pooler:
                return pooler.backward(dkept, winners, (x, slope, offset))
            return affine(x, slope, offset, other=dkept, out=dkept)

        return affine(kept, scale, shift, activation), backward
