"""The random changes that `ImageDataGenerator` makes, for a batch of images at a time.

A transform is a dict with Keras's keys. Here each value holds one number for each image.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from minidl.layer import Array

UNCHANGED: dict[str, Any] = {
    "theta": 0.0,  # degrees
    "tx": 0.0,  # pixels across
    "ty": 0.0,  # pixels down
    "shear": 0.0,  # degrees
    "zx": 1.0,
    "zy": 1.0,
    "flip_horizontal": False,
    "flip_vertical": False,
    "channel_shift_intensity": None,
    "brightness": None,
}


def shifts(rng: np.random.Generator, limit: Any, size: int, count: int) -> Array:
    """Shifts in pixels: within ±`limit`, or ± one of a list. Below 1, they are shares of `size`."""
    if isinstance(limit, float | np.floating) or not np.any(limit):
        drawn = rng.uniform(-np.max(limit), np.max(limit), count)
    else:
        drawn = rng.choice(limit, count) * rng.choice([-1, 1], count)
    return drawn * (size if np.max(limit) < 1 else 1)


def source_maps(transform: Mapping[str, Any], count: int) -> Array:
    """For `layers.warp`: (count, 2, 3) maps from (row, column, 1) to that pixel's source.

    On (x, y), the source is turn @ (shift + shear @ zoom @ flip @ position).
    """

    def each(name: str) -> Array:
        return np.broadcast_to(np.asarray(transform[name], float), count)

    theta, shear = np.deg2rad(each("theta")), np.deg2rad(each("shear"))
    across = each("zx") * (1 - 2 * each("flip_horizontal"))
    down = each("zy") * (1 - 2 * each("flip_vertical"))
    turn = [[np.cos(theta), -np.sin(theta)], [np.sin(theta), np.cos(theta)]]
    rest = [
        [across, -np.sin(shear) * down, each("tx")],
        [np.zeros(count), np.cos(shear) * down, each("ty")],
    ]
    return np.einsum("ijn,jkn->nik", turn, rest)[:, ::-1][:, :, [1, 0, 2]]


def transformed(
    x: Array, transform: Mapping[str, Any], interpolation: str, fill_mode: str, fill: float
) -> Array:
    """The float32 batch `x` after `transform`. It may write into `x`."""
    from minidl.fast.kernels.warping import Warper

    maps = source_maps(transform, len(x))
    if (maps != np.eye(2, 3)).any():
        x = Warper(x.shape, maps, interpolation, fill_mode, fill)(x, slice(None))
    shift, brightness = transform["channel_shift_intensity"], transform["brightness"]
    if shift is None and brightness is None:
        return x
    low, high = x.min((1, 2, 3), keepdims=True), x.max((1, 2, 3), keepdims=True)
    if shift is not None:
        x += np.reshape(shift, (-1, 1, 1, 1)).astype(x.dtype)
        np.clip(x, low, high, out=x)
    if brightness is not None:
        # Pixels in 0-1 or 0-255 keep that range. Any others stay within the image's own.
        if low.min() >= 0 and high.max() <= 255:
            low, high = np.float32(0), np.float32(1 if high.max() <= 1 else 255)
        x -= low
        x *= np.reshape(brightness, (-1, 1, 1, 1)).astype(x.dtype)
        x += low
        np.clip(x, low, high, out=x)
    return x
