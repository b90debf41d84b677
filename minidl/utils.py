"""The helpers of `keras.utils` that image tutorials call."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from minidl.data.directory import image_dataset_from_directory
from minidl.data.images import Size, read_picture
from minidl.datasets.download import get_file
from minidl.saving import (
    custom_object_scope,
    deserialize_keras_object,
    get_custom_objects,
    register_keras_serializable,
    serialize_keras_object,
)
from minidl.support.arguments import clear_session, refuse_unsupported
from minidl.support.files import PathLike
from minidl.support.missing import fallback
from minidl.support.seeding import set_random_seed
from minidl.training.diagram import plot_model

if TYPE_CHECKING:
    from PIL.Image import Image

__all__ = [  # noqa: F822 - `fallback` finds PyDataset and Sequence
    "PyDataset",
    "Sequence",
    "array_to_img",
    "clear_session",
    "custom_object_scope",
    "deserialize_keras_object",
    "get_custom_objects",
    "get_file",
    "image_dataset_from_directory",
    "img_to_array",
    "load_img",
    "normalize",
    "plot_model",
    "register_keras_serializable",
    "save_img",
    "serialize_keras_object",
    "set_random_seed",
    "to_categorical",
]

__getattr__ = fallback(__name__)


def load_img(
    path: PathLike | BinaryIO,
    color_mode: str = "rgb",
    target_size: Size | None = None,
    interpolation: str = "nearest",
    keep_aspect_ratio: bool = False,
) -> "Image":
    """A Pillow image. As in Keras it is resized by "nearest", which keeps a mask's class numbers.

    Datasets resize by "bilinear", and `minidl.data.read_image` gives exactly their pixels.
    """
    if hasattr(path, "read"):  # an open file, such as a web form's upload
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, "upload")).write_bytes(path.read())
            return load_img(copy, color_mode, target_size, interpolation, keep_aspect_ratio)
    if isinstance(target_size, tuple | list) and len(target_size) == 3:  # a model's input shape
        target_size = target_size[:2]
    aspect = "crop" if keep_aspect_ratio else "stretch"
    return read_picture(
        path, target_size, color_mode=color_mode, interpolation=interpolation, aspect=aspect
    )


def img_to_array(img: Any, data_format: str | None = None, dtype: Any = "float32") -> np.ndarray:
    """An image as an array of shape (height, width, channels), in 0-255."""
    refuse_unsupported("img_to_array", {"data_format": data_format})
    array = np.array(img, dtype=dtype or "float32")
    if array.ndim not in (2, 3):
        raise ValueError(f"An image has 2 or 3 axes, not the shape {array.shape}.")
    return np.atleast_3d(array)


def array_to_img(x: Any, data_format: str | None = None, scale: bool = True) -> "Image":
    """An array of shape (height, width, 1, 3 or 4) as an image. `scale` stretches it to 0-255."""
    from PIL import Image

    refuse_unsupported("array_to_img", {"data_format": data_format})
    pixels = np.asarray(x, np.float32)
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4):
        raise ValueError(f"An image has the shape (height, width, 1, 3 or 4), not {pixels.shape}.")
    if scale:
        pixels = (pixels - pixels.min()) / (np.ptp(pixels) or 1) * 255
    pixels = pixels.clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def save_img(
    path: PathLike,
    x: Any,
    data_format: str | None = None,
    file_format: str | None = None,
    scale: bool = True,
    **options: Any,
) -> None:
    """Write `array_to_img(x)` to a file. `options` are Pillow's, such as `quality`."""
    array_to_img(x, data_format, scale).save(
        path, "jpeg" if file_format == "jpg" else file_format, **options
    )


def normalize(x: Any, axis: int = -1, order: int = 2) -> np.ndarray:
    """x / ‖x‖ along `axis`. Where the length is zero, x stays as it is."""
    lengths = np.linalg.norm(x, order, axis, keepdims=True)
    return np.asarray(x) / np.where(lengths == 0, 1, lengths)


def to_categorical(x: Any, num_classes: int | None = None) -> np.ndarray:
    """One-hot rows for class numbers: shape (N,) or (N, 1) gives (N, num_classes)."""
    labels = np.asarray(x)
    if labels.ndim > 1 and labels.shape[-1] == 1:
        labels = labels[..., 0]
    if labels.dtype.kind in "OSU":  # digits cut from a file's name, or a column of a table
        with suppress(ValueError, TypeError):
            labels = labels.astype(float)
    if labels.dtype.kind not in "iubf":
        raise ValueError(f"to_categorical takes class numbers, not {labels.ravel()[:3].tolist()}.")
    classes = np.arange(num_classes or int(labels.max()) + 1)
    if (wrong := labels[~np.isin(labels, classes)]).size:
        raise ValueError(
            f"The label {wrong[0]:g} is not one of the class numbers 0 to {len(classes) - 1}. "
            "Number the classes from 0."
        )
    return (labels[..., None] == classes).astype(np.float32)
