"""Steps for pooling."""

import math

import numpy as np

from minidl.fast.kernels.channelwise import channel_means
from minidl.fast.kernels.offset_tables import NO_MARGINS, Sweep
from minidl.fast.kernels.pooling import Pooler
from minidl.fast.kernels.summing import add_up, table
from minidl.fast.runtime import recording
from minidl.fast.steps.base import Compiled, Site
from minidl.layer import Array, Backward
from minidl.layers import AveragePooling2D, ZeroPadding2D


class Pool(Compiled):
    """MaxPooling2D or AveragePooling2D, after any border of zeros."""

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        pool, border = chain[-1].layer, self.find(ZeroPadding2D)
        sweep = Sweep(pool.window, chain[0].shapes[0], border.padding if border else NO_MARGINS)
        self.pooler = Pooler(sweep, type(pool) is AveragePooling2D)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        y, winners = self.pooler.forward(x, self.needs_dx)
        return y, lambda dy: self.pooler.backward(dy, winners)


class GlobalAverage(Compiled):
    """GlobalAveragePooling2D."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        shape = x.shape

        def backward(dy: Array) -> Array:
            pixels = math.prod(shape[1:3])
            if recording.current.get():  # only a kernel can be replayed
                return add_up(dy, table((len(dy), shape[3]), (pixels, 0)), table(), shape, pixels)
            return np.broadcast_to(dy.reshape(len(dy), 1, 1, -1) / pixels, shape)

        return channel_means(x).reshape(len(x), *self.output_shape), backward
