"""The step for a run of augmentation layers at the start of a model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.fast.kernels.activations import CLIP, Activation
from minidl.fast.kernels.channelwise import affine, channel_means, constant
from minidl.fast.kernels.warping import Warper
from minidl.fast.runtime import buffers
from minidl.fast.staging import samples_in_cache
from minidl.fast.steps.base import Compiled, no_gradient
from minidl.fast.steps.elementwise import Cast, as_floats
from minidl.layer import Array, Backward
from minidl.layers import RandomBrightness
from minidl.layers.augmentation import Geometric

Change = Callable[[Array, slice], Array]  # some images, and which of the batch they are


class Augment(Compiled):
    """Each layer draws for the whole batch. Then a few images at a time go through them all."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        changes = [_change(site.layer, x.shape) for site in self.chain]
        y, count = buffers.empty(x.shape), samples_in_cache(4 * x[0].size)
        for start in range(0, len(x), count):
            which = slice(start, start + count)
            some = x[which]
            for change in changes:
                some = change(some, which)
            affine(some, constant(1.0, x.shape[3]), constant(0.0, x.shape[3]), out=y[which])
        return y, no_gradient


def _change(layer: Any, shape: tuple[int, ...]) -> Change:
    if type(layer) is Cast:
        return lambda x, _: as_floats(x)
    drawn = layer.draw(shape[0])
    if isinstance(layer, Geometric):
        maps = layer.maps(drawn, shape)
        return Warper(shape, maps, layer.interpolation, layer.fill_mode, layer.fill_value)
    ones = np.ones((shape[0], shape[3]), np.float32)
    amount, (low, high) = np.asarray(drawn, np.float32)[:, None] * ones, layer.value_range
    limits = Activation(CLIP, low, high)
    if type(layer) is RandomBrightness:
        return lambda x, some: affine(x, ones[some], amount[some] * (high - low), limits)
    return lambda x, some: affine(x, amount[some], channel_means(x) * (1 - amount[some]), limits)
