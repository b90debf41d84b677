"""The step for group normalization."""

import numpy as np

from minidl.fast.kernels.channelwise import affine, sums
from minidl.fast.steps.base import Compiled
from minidl.layer import Array, Backward


class NormalizeGroups(Compiled):
    """Kernels give each sample's sums by channel, and those few numbers are gathered by group."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        norm, batch = self.layer, len(x)

        def mean(totals: Array) -> Array:
            by_group = totals.reshape(batch, norm.groups, -1).sum(axis=2)
            return by_group.repeat(norm.channels // norm.groups, axis=1) * share

        share, ones = batch * norm.groups / x.size, np.ones((batch, norm.channels), np.float32)
        centred = affine(x, ones, -mean(sums(x, x, groups=batch)[0]))
        spread = mean(sums(centred, centred, groups=batch)[1]) + norm.epsilon
        scale = (norm.gamma.value if norm.scale else 1) / np.sqrt(spread)

        def backward(dy: Array) -> Array | None:
            total, moment = sums(dy, centred, groups=batch)
            if norm.trainable and norm.scale:
                norm.gamma.grad += (moment / np.sqrt(spread)).sum(axis=0)
            if norm.trainable and norm.center:
                norm.beta.grad += total.sum(axis=0)
            if not self.needs_dx:
                return None
            # Every x also moved its group's mean and variance, which adds a straight line in x.
            line = affine(centred, -mean(scale * moment) / spread, -mean(scale * total))
            return affine(dy, scale, 0 * ones, other=line, out=line)

        return affine(centred, scale, ones * (norm.beta.value if norm.center else 0)), backward
