"""The helpers of `keras.utils` that image tutorials call."""

from typing import TYPE_CHECKING, Any

import numpy as np

from minidl.data.directory import image_dataset_from_directory
from minidl.data.images import Size, read_picture
from minidl.support.files import PathLike
from minidl.support.seeding import set_random_seed

if TYPE_CHECKING:
    from PIL.Image import Image

__all__ = [
    "image_dataset_from_directory",
    "img_to_array",
    "load_img",
    "set_random_seed",
    "to_categorical",
]


def load_img(
    path: PathLike,
    color_mode: str = "rgb",
    target_size: Size | None = None,
    interpolation: str = "bilinear",
    keep_aspect_ratio: bool = False,
) -> "Image":
    """A Pillow image with the pixels that a dataset would hold.

    Keras resizes with "nearest" here and "bilinear" in training; we use "bilinear" for both.
    """
    if isinstance(target_size, tuple | list) and len(target_size) == 3:  # a model's input shape
        target_size = target_size[:2]
    aspect = "crop" if keep_aspect_ratio else "stretch"
    return read_picture(
        path, target_size, color_mode=color_mode, interpolation=interpolation, aspect=aspect
    )


def img_to_array(img: Any, *, dtype: Any = "float32") -> np.ndarray:
    """An image as an array of shape (height, width, channels), in 0-255."""
    array = np.array(img, dtype=dtype)
    if array.ndim not in (2, 3):
        raise ValueError(f"An image has 2 or 3 axes, not the shape {array.shape}.")
    return np.atleast_3d(array)


def to_categorical(x: Any, num_classes: int | None = None) -> np.ndarray:
    """One-hot rows for class numbers: shape (N,) or (N, 1) gives (N, num_classes)."""
    labels = np.asarray(x)
    if labels.ndim > 1 and labels.shape[-1] == 1:
        labels = labels[..., 0]
    if labels.dtype.kind not in "iubf":
        raise ValueError(f"to_categorical takes class numbers, not {labels.ravel()[:3].tolist()}.")
    classes = np.arange(num_classes or int(labels.max()) + 1)
    if (wrong := labels[~np.isin(labels, classes)]).size:
        raise ValueError(
            f"The label {wrong[0]} is not one of the class numbers 0 to {len(classes) - 1}. "
            "Number the classes from 0."
        )
    return (labels[..., None] == classes).astype(np.float32)
