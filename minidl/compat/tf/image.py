"""`tf.image`, for one image or a batch.

Like the `Random` layers, the `random_` functions change nothing in a dataset that is being
validated, evaluated or predicted.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minidl import ops
from minidl.compat import image_ops
from minidl.compat.tf.random import generator_for
from minidl.compat.tf.system import namespace
from minidl.graph.calling import augmenting
from minidl.graph.symbols import Symbol
from minidl.support.missing import fallback

ResizeMethod = namespace(
    "image.ResizeMethod",
    NEAREST_NEIGHBOR="nearest",
    **{name.upper(): name for name in ("bilinear", "bicubic", "lanczos3", "lanczos5")},
)
rgb_to_grayscale = image_ops.rgb_to_grayscale
_PIXELS = (-3, -2, -1)


def _sides(image: Any) -> tuple[int, int]:
    if len(shape := ops.shape(image)) not in (3, 4):
        raise ValueError(
            f"An image is (height, width, channels), or a batch of them; got the shape {shape}. "
            "A grey image needs its last axis: x[..., None]."
        )
    return shape[-3:-1]


def resize(
    images: Any,
    size: Any,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
) -> Any:
    sides = np.array(_sides(images)) if preserve_aspect_ratio else _sides(images)
    if preserve_aspect_ratio:
        size = np.round(sides * np.min(np.divide(size, sides)))
    return image_ops.resize(images, size, method, antialias)


def resize_with_pad(
    image: Any,
    target_height: int,
    target_width: int,
    method: str = "bilinear",
    antialias: bool = False,
) -> Any:
    target, sides = np.array([(target_height, target_width), _sides(image)], np.float32)
    inner = sides / np.max(sides / target)
    top, left = np.maximum((target - inner) // 2, 0).astype(int).tolist()
    small = image_ops.resize(image, inner, method, antialias)
    return pad_to_bounding_box(small, top, left, target_height, target_width)


def crop_to_bounding_box(
    image: Any, offset_height: int, offset_width: int, target_height: int, target_width: int
) -> Any:
    (height, width), bottom = _sides(image), offset_height + target_height
    right = offset_width + target_width
    if min(offset_height, offset_width, height - bottom, width - right) < 0:
        raise ValueError(f"The box must lie within the image of {height}x{width} pixels.")
    return ops.convert_to_tensor(image)[..., offset_height:bottom, offset_width:right, :]


def pad_to_bounding_box(
    image: Any, offset_height: int, offset_width: int, target_height: int, target_width: int
) -> Any:
    height, width = _sides(image)
    rows = offset_height, target_height - height - offset_height
    columns = offset_width, target_width - width - offset_width
    return ops.pad(image, [(0, 0), rows, columns, (0, 0)][-ops.ndim(image) :])


def resize_with_crop_or_pad(image: Any, target_height: int, target_width: int) -> Any:
    height, width = _sides(image)
    rows, columns = min(height, target_height), min(width, target_width)
    cut = crop_to_bounding_box(image, (height - rows) // 2, (width - columns) // 2, rows, columns)
    top, left = (target_height - rows) // 2, (target_width - columns) // 2
    return pad_to_bounding_box(cut, top, left, target_height, target_width)


def central_crop(image: Any, central_fraction: float) -> Any:
    height, width = _sides(image)
    top, left = (int((side - side * central_fraction) / 2) for side in (height, width))
    return crop_to_bounding_box(image, top, left, height - 2 * top, width - 2 * left)


def extract_patches(images: Any, sizes: Any, strides: Any, rates: Any, padding: str) -> Any:
    return image_ops.extract_patches(images, sizes[1:3], strides[1:3], rates[1:3], padding.lower())


def flip_left_right(image: Any) -> Any:
    return ops.flip(image, -2)


def flip_up_down(image: Any) -> Any:
    return ops.flip(image, -3)


def rot90(image: Any, k: int = 1) -> Any:
    for _ in range(int(k) % 4):
        image = ops.swapaxes(flip_left_right(image), -3, -2)
    return ops.convert_to_tensor(image)


def grayscale_to_rgb(images: Any) -> Any:
    if ops.shape(images)[-1] != 1:
        raise ValueError(f"Grey images end in an axis of 1; got the shape {ops.shape(images)}.")
    return ops.concatenate([images] * 3, -1)


def convert_image_dtype(image: Any, dtype: Any) -> Any:
    """Fractions run from 0 to 1, and whole numbers up to their type's largest. It keeps that so."""
    image = ops.convert_to_tensor(image)
    old, new = np.dtype(image.dtype), np.dtype(dtype)
    if old == new or old.kind == new.kind == "f":
        return ops.cast(image, new)
    if new.kind == "f":
        return ops.cast(image, new) / np.iinfo(old).max
    top = np.iinfo(new).max
    scale = top + 0.5 if old.kind == "f" else (top + 1) / (np.iinfo(old).max + 1)
    return ops.cast(ops.clip(ops.cast(image, "float64") * scale, 0, top), new)


def per_image_standardization(image: Any) -> Any:
    x = ops.cast(image, "float32")
    least = float(np.prod(x.shape[-3:])) ** -0.5
    return (x - ops.mean(x, _PIXELS, True)) / ops.maximum(ops.std(x, _PIXELS, True), least)


def psnr(a: Any, b: Any, max_val: float) -> Any:
    """The peak signal-to-noise ratio of each image, in decibels."""
    a, b, peak = (convert_image_dtype(one, "float32") for one in (a, b, ops.cast(max_val, a.dtype)))
    return ops.log(ops.square(peak) / ops.mean(ops.square(a - b), _PIXELS)) * (10 / math.log(10))


def _as_fractions(image: Any, change: Callable[[Any], Any]) -> Any:
    image = ops.convert_to_tensor(image)
    return convert_image_dtype(change(convert_image_dtype(image, "float32")), image.dtype)


def _in_hsv(image: Any, channel: int, change: Callable[[Any], Any]) -> Any:
    from matplotlib.colors import hsv_to_rgb, rgb_to_hsv

    def changed(x: Any) -> Any:
        x = np.maximum(np.asarray(x), 0)
        top = max(x.max(), 1)  # hue and saturation do not depend on the scale
        hsv = rgb_to_hsv(x / top)
        hsv[..., channel] = change(hsv[..., channel])
        return hsv_to_rgb(hsv) * top

    return _as_fractions(image, changed)


def adjust_brightness(image: Any, delta: float) -> Any:
    return _as_fractions(image, lambda x: ops.add(x, delta))


def adjust_contrast(images: Any, contrast_factor: float) -> Any:
    def changed(x: Any) -> Any:
        mean = ops.mean(x, (-3, -2), True)
        return ops.multiply(x - mean, contrast_factor) + mean

    return _as_fractions(images, changed)


def adjust_hue(image: Any, delta: float) -> Any:
    return _in_hsv(image, 0, lambda hue: (hue + delta) % 1)


def adjust_saturation(image: Any, saturation_factor: float) -> Any:
    return _in_hsv(image, 1, lambda saturation: np.clip(saturation * saturation_factor, 0, 1))


def _randomly(image: Any, change: Callable[..., Any], low: float, high: float, seed: Any) -> Any:
    """`change(image, amount)`, with one amount for the whole batch."""
    if isinstance(image, Symbol):
        raise ValueError(
            "Inside a model, use the layers RandomFlip, RandomBrightness and the like."
        )
    if not augmenting.get():
        return ops.convert_to_tensor(image)
    return change(image, generator_for(seed).uniform(low, high))


def random_brightness(image: Any, max_delta: float, seed: int | None = None) -> Any:
    return _randomly(image, adjust_brightness, -max_delta, max_delta, seed)


def random_contrast(image: Any, lower: float, upper: float, seed: int | None = None) -> Any:
    return _randomly(image, adjust_contrast, lower, upper, seed)


def random_hue(image: Any, max_delta: float, seed: int | None = None) -> Any:
    return _randomly(image, adjust_hue, -max_delta, max_delta, seed)


def random_saturation(image: Any, lower: float, upper: float, seed: int | None = None) -> Any:
    return _randomly(image, adjust_saturation, lower, upper, seed)


def _flip_half(image: Any, axis: int, seed: int | None) -> Any:
    def flipped(x: Any, _: float) -> Any:
        coins = generator_for(seed).random((*np.shape(x)[:-3], 1, 1, 1)) < 0.5
        return ops.convert_to_tensor(np.where(coins, np.flip(x, axis), x))

    return _randomly(image, flipped, 0, 1, seed)


def random_flip_left_right(image: Any, seed: int | None = None) -> Any:
    return _flip_half(image, -2, seed)


def random_flip_up_down(image: Any, seed: int | None = None) -> Any:
    return _flip_half(image, -3, seed)


def random_crop(value: Any, size: Any, seed: int | None = None) -> Any:
    """A window of `size`, which has a number for every axis. Outside training, the middle one."""
    value = np.asarray(value)
    if len(size) != value.ndim or (spare := value.shape - np.asarray(size)).min() < 0:
        raise ValueError(f"Cannot crop the shape {value.shape} to {size}.")
    starts = generator_for(seed).integers(spare + 1) if augmenting.get() else spare // 2
    return ops.convert_to_tensor(value[tuple(map(slice, starts, starts + np.asarray(size)))])


__getattr__ = fallback(__name__)
