"""Checks that pixels are scaled once: twice leaves a model almost blind, and nothing else fails."""

from functools import cache

import numpy as np

from minidl.graph.backprop import Program
from minidl.layer import Array, Symbol
from minidl.layers import RandomBrightness, RandomContrast, Rescaling
from minidl.layers.augmentation import Augmentation
from minidl.support.terminal import note

Expecting = Rescaling | RandomBrightness


def input_rescalers(program: Program) -> dict[int, Expecting]:
    """The first layer that needs each input to be in 0–255, by the input's position.

    Raises if a layer needs that after another has scaled the pixels down.
    """
    origin = {symbol: position for position, symbol in enumerate(program.inputs)}
    scaled_by: dict[Symbol, Rescaling] = {}
    found: dict[int, Expecting] = {}
    for step in program.instructions:
        if not isinstance(layer := step.layer, Rescaling | Augmentation):
            continue
        if (source := step.inputs[0]) not in origin:
            continue
        origin[step.output] = origin[source]
        if earlier := scaled_by.get(source):
            _refuse_if_it_expects_bytes(layer, earlier)
        if isinstance(layer, Augmentation):
            if earlier:
                scaled_by[step.output] = earlier
            elif step.training and isinstance(layer, RandomBrightness) and _takes_bytes(layer):
                found.setdefault(origin[source], layer)
        elif _shrinks(layer):
            scaled_by[step.output] = layer
            found.setdefault(origin[source], layer)
        else:
            del origin[step.output]
    return found


def _shrinks(layer: Rescaling) -> bool:
    return bool(np.all((np.abs(layer.scale) > 1 / 300) & (np.abs(layer.scale) < 1 / 100)))


def _takes_bytes(layer: Rescaling | Augmentation) -> bool:
    return vars(layer)["value_range"][1] > 100


def _refuse_if_it_expects_bytes(layer: Rescaling | Augmentation, earlier: Rescaling) -> None:
    if isinstance(layer, Rescaling) and _shrinks(layer):
        raise ValueError(
            f"{earlier!r} scales the pixels down from 0-255, and {layer!r} does so again. Remove "
            "the first. (EfficientNet rescales its own input.)"
        )
    # Contrast only clips, which does no harm to pixels in 0–1.
    harmed = isinstance(layer, RandomBrightness) or (
        isinstance(layer, RandomContrast) and np.min(earlier.offset) < 0
    )
    if harmed and _takes_bytes(layer):
        low, high = np.min(earlier.offset), np.max(255 * np.array(earlier.scale) + earlier.offset)
        raise ValueError(
            f"{layer!r} expects pixels in 0-255, but comes after {earlier!r}. Put it first, or "
            f"give it value_range=({low:g}, {high:g})."
        )


def refuse_scaled_pixels(x: Array, layer: Expecting, predicting: bool = False) -> None:
    """Raise if `x` looks already divided by 255. A dark photo has whole numbers, and passes.

    A prediction may be wanted for a faint image, as in integrated gradients. So it is refused only
    if every value is a whole number of 255ths.
    """
    if x.ndim < 3 or x.dtype.kind != "f" or x[0].max() > 1:  # the first image usually settles it
        return
    if not (x.min() >= 0 and 0.05 < x.max() <= 1 and ((x > 0) & (x < 1)).any()):
        return
    if predicting and not (x.max() > 0.5 and np.abs(x * 255 - np.rint(x * 255)).max() < 1e-3):
        return _remark_once(repr(layer))
    raise ValueError(
        f"The pixels run from {x.min():.3g} to {x.max():.3g}, but {layer!r} in the model "
        "expects 0-255. Pass 0-255 images: do not divide by 255. If the model was trained on "
        "such pixels all the same, set model.pixel_range = (0, 1)."
    )


@cache
def _remark_once(layer: str) -> None:
    note(f"These pixels are at most 1, and {layer} expects 0-255, so it sees a nearly black image.")


def range_of(x: Array) -> tuple[float, float] | None:
    """(0, 255) for images as files give them; for other images, the least and greatest value."""
    if x.ndim != 4:
        return None
    low, high = float(x.min()), float(x.max())
    return (0, 255) if low >= 0 and 32 < high < 256 else (round(low, 3), round(high, 3))
