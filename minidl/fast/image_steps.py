"""Steps for pooling and augmentation."""

import math

import numpy as np

from minidl.fast import buffers, warping
from minidl.fast.activating import CLIP, Curve
from minidl.fast.channelwise import affine, constant, sums
from minidl.fast.pooling import Pooler
from minidl.fast.step import Compiled, Site, no_gradient
from minidl.fast.tables import Sweep
from minidl.layer import Array, Backward
from minidl.layers import AveragePooling2D, RandomBrightness


def pooler_for(site: Site) -> Pooler:
    cells = Sweep(site.layer.window, site.shapes[0]).cells
    return Pooler(cells, site.output_shape[1:], type(site.layer) is AveragePooling2D)


class Pool(Compiled):
    """MaxPooling2D or AveragePooling2D."""

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        self.pooler = pooler_for(chain[0])

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        shape = x.shape
        y, winners = self.pooler.forward(x, constant(1.0, shape[-1]), self.needs_dx)
        return y, lambda dy: self.pooler.backward(dy, winners, buffers.empty(shape))


class GlobalAverage(Compiled):
    """GlobalAveragePooling2D."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        shape = x.shape

        def backward(dy: Array) -> Array:
            dx = buffers.empty(shape)
            dx[...] = dy.reshape(len(dy), 1, 1, -1) / math.prod(shape[1:3])
            return dx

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
