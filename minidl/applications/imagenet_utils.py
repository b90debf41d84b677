"""The pixels that Keras's ImageNet models take, and the names of their 1,000 classes."""

from pathlib import Path
from typing import Any

import numpy as np

from minidl.layer import Symbol
from minidl.layers import Rescaling
from minidl.support.arguments import one_of

MEAN = np.array([0.485, 0.456, 0.406])  # of ImageNet's red, green and blue, in 0–1
DEVIATION = np.array([0.229, 0.224, 0.225])

# Each mode keeps (1) or reverses (-1) the channels of pixels in 0–255, then multiplies, then adds.
MODES: dict[str, tuple[int, Any, Any]] = {
    "caffe": (-1, 1.0, -np.array([103.939, 116.779, 123.68])),
    "tf": (1, 1 / 127.5, -1.0),
    "torch": (1, 1 / (255 * DEVIATION), -MEAN / DEVIATION),
}


def preprocess_input(x: Any, data_format: str | None = None, mode: str = "caffe") -> Any:
    """Scale RGB pixels in 0–255, in an array or inside a model. `x` itself is not changed.

    "caffe" gives blue, green and red, less their means; "tf" gives -1 to 1; "torch" gives each
    channel a mean of 0 and a deviation of 1.
    """
    one_of("data_format", data_format, None, "channels_last")
    step, scale, offset = MODES[one_of("mode", mode, *MODES)]
    if not isinstance(x, Symbol):
        x = np.asanyarray(x, np.float32)
    if mode != "tf" and x.shape[-1:] != (3,):
        raise ValueError(f"preprocess_input takes red, green and blue; got the shape {x.shape}.")
    if step != 1:  # x[..., ::-1], spelled so that Keras can read it from an .h5 file
        x = x[*[slice(None)] * (len(x.shape) - 1), ::step]
    if isinstance(x, Symbol):
        return Rescaling(scale, offset)(x)
    return x * np.float32(scale) + np.float32(offset)


def decode_predictions(preds: Any, top: int = 5) -> list[list[tuple[str, str, Any]]]:
    """For each image, its `top` classes as (WordNet id, name, score), the best first."""
    scores = np.asarray(preds)
    if scores.ndim != 2 or scores.shape[1] != 1000:
        raise ValueError(
            "decode_predictions names the 1000 classes of ImageNet, so it takes the shape "
            f"(images, 1000); got {scores.shape}. For your own classes, use model.class_names."
        )
    lines = Path(__file__).with_name("imagenet_classes.txt").read_text("utf-8").splitlines()
    classes = [line.split() for line in lines if not line.startswith("#")]
    return [
        [(classes[at][0], classes[at][1], row[at]) for at in np.argsort(-row, stable=True)[:top]]
        for row in scores
    ]
