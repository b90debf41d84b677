"""`ops.image`: operations on one image or a batch, made of layers and other operations."""

from typing import Any

import numpy as np

from minidl import ops
from minidl.graph.symbols import Symbol
from minidl.layers import Resizing
from minidl.support.arguments import one_of, pair
from minidl.support.missing import fallback

__all__ = ["extract_patches", "resize", "rgb_to_grayscale"]


def resize(
    images: Any,
    size: Any,
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
) -> Any:
    """Images of `size`, (height, width), as the `Resizing` layer gives them."""
    if np.shape(size) != (2,):
        raise ValueError(f"size is (height, width); got {size!r}.")
    symbolic = isinstance(images, Symbol)
    layer = Resizing(
        int(size[0]),
        int(size[1]),
        interpolation,
        crop_to_aspect_ratio,
        pad_to_aspect_ratio,
        fill_mode,
        fill_value,
        antialias,
        name=None if symbolic else "function",  # which uses up none of resizing_1, resizing_2...
    )
    if symbolic:
        return layer(images)
    images = np.asarray(images)
    return ops.cast(layer(images), images.dtype if interpolation == "nearest" else "float32")


def rgb_to_grayscale(images: Any) -> Any:
    """0.2989 red + 0.587 green + 0.114 blue, in the dtype of `images`."""
    images = ops.convert_to_tensor(images)
    if images.shape[-1] != 3:
        raise ValueError(f"RGB images have 3 channels, last; got the shape {images.shape}.")
    grey = ops.matmul(ops.cast(images, "float32"), [[0.2989], [0.587], [0.114]])
    return ops.cast(grey if np.dtype(images.dtype).kind == "f" else ops.round(grey), images.dtype)


def extract_patches(
    images: Any, size: Any, strides: Any = None, dilation_rate: Any = 1, padding: str = "valid"
) -> Any:
    """Each window's pixels as one vector: (batch, rows, columns, size · size · channels)."""
    if ops.ndim(images) == 3:
        return extract_patches(images[None], size, strides, dilation_rate, padding)[0]
    sizes, steps = pair("size", size), pair("strides", strides or size)
    gaps = pair("dilation_rate", dilation_rate)
    _, *sides, channels = images.shape
    margins, places = [], []
    for side, length, step, gap in zip(sides, sizes, steps, gaps, strict=True):
        span, extra = (length - 1) * gap + 1, 0
        if one_of("padding", padding, "valid", "same") == "same":
            extra = max((-(-side // step) - 1) * step + span - side, 0)
        margins.append((extra // 2, extra - extra // 2))
        places.append(
            np.arange(0, side + extra - span + 1, step)[:, None] + np.arange(length) * gap
        )
    if np.any(margins):
        images = ops.pad(images, [(0, 0), *margins, (0, 0)])
    rows, columns = places
    if sizes == steps and gaps == (1, 1):  # the windows tile the image, so no pixel need be picked
        tiled = images[:, : rows.size, : columns.size]
        windows = ops.reshape(tiled, (-1, *rows.shape, *columns.shape, channels))
    else:
        windows = ops.take(ops.take(images, columns, 2), rows, 1)
    shape = (-1, len(rows), len(columns), sizes[0] * sizes[1] * channels)
    return ops.reshape(ops.transpose(windows, (0, 1, 3, 2, 4, 5)), shape)


__getattr__ = fallback("minidl.ops.image")
