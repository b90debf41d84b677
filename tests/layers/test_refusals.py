"""Arguments and shapes that the layers of autoencoders and segmenters cannot work with."""

import pytest

from minidl import Input, layers

IMAGE = (6, 6, 4)


@pytest.mark.parametrize(
    ("make", "shape", "message"),
    [
        (lambda: layers.Conv2D(6, 3, groups=3), IMAGE, "groups=3 has to divide"),
        (lambda: layers.Conv2D(3, 3, groups=2), IMAGE, "groups=2 has to divide"),
        (lambda: layers.Conv2D(2, 3, 2, dilation_rate=2), IMAGE, "cannot both be above 1"),
        (lambda: layers.Conv2D(2, 3, dilation_rate=3), IMAGE, "7x7 window is larger"),
        (lambda: layers.SeparableConv2D(2, 3, groups=2), IMAGE, "groups=2"),
        (lambda: layers.Conv2DTranspose(2, 3, 2, output_padding=2), IMAGE, "below the stride"),
        (lambda: layers.Conv2DTranspose(2, 4, 2, "same", 0), IMAGE, "at least 1"),
        (lambda: layers.Cropping2D(3), IMAGE, "nothing of the image"),
        (lambda: layers.Resizing(4, 4, "area"), IMAGE, "interpolation must be"),
        (lambda: layers.Resizing(4, 4, "nearest", True, True), IMAGE, "not both"),
        (lambda: layers.Resizing(4, 4), (6,), "4 axes"),
        (lambda: layers.UpSampling2D(1.5), IMAGE, "whole number"),
        (lambda: layers.GroupNormalization(), IMAGE, "groups=32 has to divide"),
        (lambda: layers.PReLU(), (None, None, 3), "shared_axes"),
        (lambda: layers.PReLU(shared_axes=[0]), IMAGE, "among the axes"),
        (lambda: layers.Permute((0, 1, 2)), IMAGE, "each of 1 to 3"),
        (lambda: layers.Subtract(), IMAGE, "two inputs"),
        (lambda: layers.SpatialDropout2D(0.5), (6,), "4 axes"),
        (lambda: layers.GaussianNoise(25), IMAGE, "between 0 and 1"),
    ],
)
def test_a_mistake_is_named(make, shape, message):
    with pytest.raises(ValueError, match=message):
        make()(Input(shape))
