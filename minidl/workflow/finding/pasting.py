"""Cutting objects out and pasting them elsewhere: far more balls at feet than were ever filmed."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from minidl.workflow.finding.variations import moved

_NEAREST, _FARTHEST = 6, 14  # pixels from the middle of a square, at which an object is pasted
_PLACES = 4  # that are tried in a square
_FLYING, _BEHIND = 0.3, 0.5  # shares of the pasted objects
_DARK = 10  # is added to a brightness before dividing by it


class Cutout(NamedTuple):
    """An object without its ground. Over a ground, it gives `colour + (1 - opacity) * ground`."""

    layer: np.ndarray  # (side, side, 4): the colour, and then the opacity
    brightness: float  # of the ground that it was cut from


def cut_out(square: np.ndarray, size: np.ndarray) -> Cutout | None:
    """The object of (width, height) `size` in the middle of `square`, if its ground is plain."""
    reach = int(0.85 * size.max()) + 2
    edge = len(square) // 2 - reach
    if edge < 0 or size.min() < 3:
        return None
    pixels = square[edge : edge + 2 * reach, edge : edge + 2 * reach].astype(np.float32)
    down, across = np.mgrid[-reach:reach, -reach:reach] + 0.5
    radius = 2 * np.hypot(across / size[0], down / size[1])  # 1 on the oval that fills the box
    around = (radius > 1.15) & (radius < 1.7)
    ground = np.median(pixels[around], axis=0)
    difference = np.linalg.norm(pixels - ground, axis=2)
    contrast = np.quantile(difference[radius < 0.8], 0.8)
    if np.quantile(difference[around], 0.9) >= 0.45 * contrast:
        return None
    # The middle is opaque. Further out, a pixel is as opaque as it is unlike the ground.
    opacity = np.maximum(difference / (0.7 * contrast), 4 * (0.7 - radius)).clip(0, 1)[..., None]
    fading = (4 * (1.3 - radius)).clip(0, 1)[..., None]
    layer = fading * np.dstack([pixels - (1 - opacity) * ground, opacity])
    return Cutout(layer.astype(np.float32), float(ground.mean()))


def pasted(
    cutouts: Sequence[Cutout],
    grounds: Sequence[np.ndarray],
    shifts: np.ndarray,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """A patch of each square in `grounds`, with an object at `shifts` from the patch's middle."""
    colours = [_usual_colour(ground) for ground in grounds]
    places = [_free_place(*pair, rng) for pair in zip(grounds, colours, strict=True)]
    unders = moved(grounds, shifts, rng, np.reshape(places, (-1, 2)))
    layers, patches = moved([cutout.layer for cutout in cutouts], shifts, rng), []
    for cutout, layer, under, usual in zip(cutouts, layers, unders, colours, strict=True):
        if rng.random() < _FLYING:
            layer = cv2.filter2D(layer, -1, _streak(rng))
        brightness = float(usual.sum()) / 3
        light = ((brightness + _DARK) / (cutout.brightness + _DARK)) ** 0.8
        change = light * layer[..., :3] - layer[..., 3:] * under
        if rng.random() < _BEHIND:  # whatever has not the usual colour, such as a leg, hides it
            unlike = np.linalg.norm(under - usual, axis=2, keepdims=True) / (brightness / 4 + _DARK)
            change *= (2 - unlike).clip(0, 1)
        patches.append((under + change).clip(0, 255).astype(np.uint8))
    return patches


def _usual_colour(square: np.ndarray) -> np.ndarray:
    """The median of some pixels from the square's middle half."""
    some = slice(len(square) // 4, -len(square) // 4, 6)
    colours = np.sort(square[some, some].reshape(-1, 3), axis=0)
    return colours[len(colours) // 2].astype(np.float32)


def _free_place(square: np.ndarray, usual: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An (x, y) from the square's middle, with about the `usual` colour.

    So a ball lands on the grass beside a boot, and seldom on a shirt, as if a part of the kit.
    """
    places = rng.integers(-_FARTHEST, _FARTHEST + 1, (_PLACES, 2))
    spots = (square[y - 3 : y + 3, x - 3 : x + 3] for x, y in (len(square) // 2 + places).tolist())
    unlike = np.abs([cv2.mean(spot)[:3] for spot in spots] - usual).sum(axis=1)
    return places[np.argmin(unlike + 100 * (np.abs(places).max(axis=1) < _NEAREST))]


def _streak(rng: np.random.Generator) -> np.ndarray:
    """The kernel that blurs along a line, as a fast object is blurred. Most lines are flat."""
    angle, length = rng.uniform(0, np.pi), rng.uniform(1, 6)
    x, y = round(length * np.cos(angle)), round(0.6 * length * np.sin(angle))
    line = cv2.line(np.zeros((13, 13), np.float32), (6 - x, 6 - y), (6 + x, 6 + y), [1])
    return line / line.sum()
