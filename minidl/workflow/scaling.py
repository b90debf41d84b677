"""From the pixels of a file to the numbers that a model was trained on. It is never a guess."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minidl.applications.imagenet_utils import preprocess_input
from minidl.formats import interface

Scale = Callable[[np.ndarray], np.ndarray]


def scaling(
    model: Any,
    pixel_range: Sequence[float] | None = None,
    preprocess: str | None = None,
    bgr: bool = False,
) -> Scale:
    """The function for images in 0–255, by the options of `minidl predict` or by the model."""
    if pixel_range is not None and preprocess is not None:
        raise ValueError("Give --pixel-range or --preprocess, but not both.")
    if bgr and model.inputs[0].shape[-1] != 3:
        raise ValueError("--bgr is for a model that takes three colours.")
    step = -1 if bgr else 1
    if preprocess is not None:
        return lambda images: preprocess_input(images[..., ::step], mode=preprocess)
    black, white = _recorded(model) if pixel_range is None else map(float, pixel_range)
    if black == white or not np.isfinite([black, white]).all():
        raise ValueError(f"--pixel-range needs two different numbers; got {black} {white}.")
    if (black, white) == interface.BYTES:
        return lambda images: images[..., ::step]
    return lambda images: images[..., ::step] * np.float32((white - black) / 255) + black


def _recorded(model: Any) -> tuple[float, float]:
    """What black and white were in training, if the model leaves no doubt."""
    known = interface.pixel_range(model)
    # Colours that came as arrays may have been in OpenCV's order.
    order_is_known = model.class_names or model.preprocessing or model.inputs[0].shape[-1] == 1
    if known and (known == interface.BYTES or (known in ((0, 1), (-1, 1)) and order_is_known)):
        return known
    cause = (
        "This model was trained on pixels from about {:g} to {:g}, scaled outside it".format(*known)
        if known
        else "This model has no layer that scales pixels, and does not record how they were scaled"
    )
    raise ValueError(
        f"{cause}. Say what black and white were in training: --pixel-range 0 1 for x / 255, "
        "--pixel-range -1 1 for MobileNet, --pixel-range 0 255 for no scaling. For the "
        "preprocess_input of VGG16 or ResNet50, pass --preprocess caffe. Add --bgr if cv2.imread "
        "read the training images."
    )
