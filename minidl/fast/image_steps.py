"""Steps for pooling and augmentation."""

import math

import numpy as np

from minidl.fast import buffers, pooling, warping
from minidl.fast.activating import CLIP, Curve
from minidl.fast.channelwise import NOTHING, affine, sums
from minidl.fast.step import Compiled, Site, no_gradient
from minidl.fast.tables import Sweep
from minidl.layer import Array, Backward
from minidl.layers import AveragePooling2D, RandomBrightness


class Pool(Compiled):
    """MaxPooling2D or AveragePooling2D."""

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        self.cells = Sweep(self.layer.window, chain[0].shapes[0]).cells
        self.shares = NOTHING
        if type(self.layer) is AveragePooling2D:
            self.shares = (1 / (self.cells >= 0).sum(axis=1)).astype(np.float32)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        y, shape = buffers.empty((len(x), *self.output_shape)), x.shape
        winners = buffers.empty(y.shape) if self.needs_dx and self.shares is NOTHING else NOTHING
        pooling.pool(x, self.cells, self.shares, y, winners)
        return y, lambda dy: pooling.unpool(dy, self.cells, self.shares, winners, shape)


class GlobalAverage(Compiled):
    """GlobalAveragePooling2D."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        shape = x.shape

        def backward(dy: Array) -> Array:
            each = dy.reshape(len(dy), 1, 1, -1) / math.prod(shape[1:3])
            return np.broadcast_to(each, shape)

        return _means(x).reshape(len(x), *self.output_shape), backward


def _means(x: Array) -> Array:
    """(samples, channels)."""
    return sums(x, x, groups=len(x))[0] / (x.shape[1] * x.shape[2])


class Warp(Compiled):
    """RandomFlip, RandomRotation, RandomZoom or RandomTranslation, with the layer's own draw."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        layer = self.layer
        maps = layer.maps(layer.draw(len(x)), x.shape)
        return warping.warp(
            x, maps, layer.interpolation, layer.fill_mode, layer.fill_value
        ), no_gradient


class Tone(Compiled):
    """RandomBrightness or RandomContrast, with the layer's own draw."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        low, high = self.layer.value_range
        ones = np.ones((len(x), x.shape[-1]), np.float32)
        drawn = np.asarray(self.layer.draw(len(x)), np.float32)[:, None] * ones
        if type(self.layer) is RandomBrightness:
            scale, shift = ones, drawn * (high - low)
        else:
            scale, shift = drawn, _means(x) * (1 - drawn)
        return affine(x, scale, shift, Curve(CLIP, low, high)), no_gradient
