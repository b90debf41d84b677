"""The pixels that Keras's ImageNet models take."""

from typing import Any

import numpy as np

from minidl.support.arguments import one_of

MEAN = np.array([0.485, 0.456, 0.406])  # of ImageNet's red, green and blue, in 0–1
DEVIATION = np.array([0.229, 0.224, 0.225])

# Each mode reorders the channels of pixels in 0–255, then multiplies, then adds.
MODES = {
    "caffe": ([2, 1, 0], np.ones(3), -np.array([103.939, 116.779, 123.68])),
    "tf": ([0, 1, 2], np.full(3, 1 / 127.5), -np.ones(3)),
    "torch": ([0, 1, 2], 1 / (255 * DEVIATION), -MEAN / DEVIATION),
}


def preprocess_input(x: Any, data_format: str | None = None, mode: str = "caffe") -> Any:
    """Scale RGB pixels in 0–255. Unlike in Keras, `x` itself is never changed.

    "caffe" gives blue, green and red, less their means; "tf" gives -1 to 1; "torch" gives each
    channel a mean of 0 and a deviation of 1.
    """
    one_of("data_format", data_format, None, "channels_last")
    order, scale, offset = MODES[one_of("mode", mode, *MODES)]
    return np.asarray(x, np.float32)[..., order] * np.float32(scale) + np.float32(offset)
