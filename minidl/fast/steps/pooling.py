"""Steps for pooling."""

import math

import numpy as np

from minidl.fast.kernels.channelwise import channel_means, constant
from minidl.fast.kernels.offset_tables import Sweep
from minidl.fast.kernels.pooling import Pooler
from minidl.fast.steps.base import Compiled, Site
from minidl.layer import Array, Backward
from minidl.layers import AveragePooling2D


def pooler_for(site: Site) -> Pooler:
    return Pooler(Sweep(site.layer.window, site.shapes[0]), type(site.layer) is AveragePooling2D)


class Pool(Compiled):
    """MaxPooling2D or AveragePooling2D."""

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        self.pooler = pooler_for(chain[0])

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        y, winners = self.pooler.forward(x, constant(1.0, x.shape[-1]), self.needs_dx)
        return y, lambda dy: self.pooler.backward(dy, winners)


class GlobalAverage(Compiled):
    """GlobalAveragePooling2D."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        shape = x.shape

        def backward(dy: Array) -> Array:
            return np.broadcast_to(dy.reshape(len(dy), 1, 1, -1) / math.prod(shape[1:3]), shape)

        return channel_means(x).reshape(len(x), *self.output_shape), backward
