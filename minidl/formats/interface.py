"""What a program must know in order to feed a model, and to name its answers."""

from typing import Any

import numpy as np

from minidl.layer import Layer
from minidl.layers import Normalization, Rescaling

BYTES = (0, 255)
COLOR_MODES = {1: "grayscale", 3: "rgb", 4: "rgba"}


def trained_on_fractions(model: object) -> bool:
    """Whether its `pixel_range` says so. Keras lets a model that rescales train on 0–1 too."""
    seen = getattr(model, "pixel_range", None)
    return seen is not None and 0.05 < seen[1] <= 1


def pixel_range(model: Any) -> tuple[float, float] | None:
    """0–255 if a layer scales that down, or else the range that training saw, if it is known."""
    if trained_on_fractions(model):
        return model.pixel_range
    program = model.lower([one.shape for one in model.inputs], training=False)
    pixels = {program.inputs[0]}
    for step in (step for step in program.instructions if step.inputs and step.inputs[0] in pixels):
        if isinstance(step.layer, Rescaling | Normalization):
            return BYTES if _shrinks(step.layer) else model.pixel_range
        if isinstance(step.layer, Layer) and not step.layer.weights:
            pixels.add(step.output)  # after augmentation, resizing or padding
    return model.pixel_range


def _shrinks(layer: Rescaling | Normalization) -> bool:
    """Whether the layer divides by so much that only pixels in 0–255 can have been meant."""
    if isinstance(layer, Rescaling):
        return all(1 / 300 < abs(scale) < 1 / 10 for scale in np.ravel(layer.scale))
    return all(10 < deviation < 300 for deviation in np.ravel(layer.statistics(float)[1]))


def describe(model: Any) -> dict[str, Any]:
    """The class names, the image size, and the arguments of `read_image` that training used."""
    names, shape = model.class_names, model.inputs[0].shape
    return {
        "class_names": None if names is None else [str(name) for name in names],
        "input_size": list(shape[1:3]) if len(shape) == 4 else None,
        "preprocessing": model.preprocessing,
    }


def spelled_out(model: Any) -> dict[str, Any]:
    """`describe`, for a program that has no minidl, and so cannot know its defaults."""
    described, shape = describe(model), model.inputs[0].shape
    if len(shape) == 4 and shape[3] in COLOR_MODES:
        defaults = {
            "pixel_range": pixel_range(model),
            "layout": "batch, height, width, channels",
            "channel_order": {1: "grey", 3: "RGB", 4: "RGBA"}[shape[3]],
            "color_mode": COLOR_MODES[shape[3]],
            "aspect": "stretch",
            "interpolation": "bilinear",
        }
        described["preprocessing"] = defaults | model.preprocessing
        described["preprocessing"]["antialias"] = (
            described["preprocessing"]["interpolation"] != "nearest"
        )
    return described
