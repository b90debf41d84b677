"""Steps that resize images, give or take a border, or join arrays."""

from minidl.fast.kernels.joining import cut, join
from minidl.fast.kernels.moving import crop, pad
from minidl.fast.kernels.resampling import resample, taps_of
from minidl.fast.steps.base import Compiled, Site
from minidl.layer import Array, Backward
from minidl.layers import ZeroPadding2D


class Resample(Compiled):
    """A layer that resizes, by tables that are made from the layer's matrices."""

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        _, height, width, channels = chain[0].shapes[0]
        down, across = self.layer.matrices(height, width)
        self.there = taps_of(down, across, channels)
        self.back = taps_of(down.T, across.T, channels)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return resample(x, *self.there), lambda dy: resample(dy, *self.back)


class Border(Compiled):
    """Cropping2D, or a ZeroPadding2D that no convolution took in."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        if type(self.layer) is ZeroPadding2D:
            return pad(x, self.layer.padding), lambda dy: crop(dy, self.layer.padding)
        return crop(x, self.layer.cropping), lambda dy: pad(dy, self.layer.cropping)


class Join(Compiled):
    """Concatenate."""

    def forward(self, x: tuple[Array, ...], training: bool) -> tuple[Array, Backward]:
        axis = self.layer.axis
        lengths = [one.shape[axis] for one in x]
        return join(x, axis), lambda dy: cut(dy, lengths, axis)
