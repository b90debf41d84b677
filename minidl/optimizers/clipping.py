"""Getting gradients ready for a step: in their weights' form, and within the limit, if any."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from minidl.layer import Array, Weight


def each_once(weights: Iterable[Weight]) -> list[Weight]:
    """Two models that share a layer both list its weights, which must still take one step."""
    if not (listed := list(dict.fromkeys(weights))):
        raise ValueError(
            "There are no weights to change. Ask for trainable_variables when the model has "
            "been built and is not frozen."
        )
    return listed


def set_gradients(pairs: Iterable[tuple[Any, Weight]]) -> list[Weight]:
    """Put each gradient into its weight's `grad`. As in Keras, None leaves a weight out."""
    given = [(np.asarray(g), weight) for g, weight in pairs if g is not None]
    for g, weight in given:
        if g.squeeze().shape != weight.grad.squeeze().shape:
            raise ValueError(f"{weight!r} was given a gradient of shape {g.shape}.")
    for g, weight in given:
        weight.grad[...] = g.reshape(weight.shape)
    return [weight for _, weight in given]


def gradient_of(weight: Weight) -> Array:
    """`weight.grad`, laid out as the value is, even if a layer put another array in its place."""
    g, w = weight.grad, weight.value
    if g.shape != w.shape:
        raise ValueError(f"{weight!r} was given a gradient of shape {g.shape}. Add to it with +=.")
    if not isinstance(g, Array) or g.dtype != w.dtype or not g.flags.carray:
        weight.grad = np.array(g, w.dtype, order="C")
    return weight.grad


def check_limits(*given: float | None) -> None:
    limits = [limit for limit in given if limit is not None]
    if len(limits) > 1 or any(limit <= 0 for limit in limits):
        raise ValueError("Set at most one of clipnorm, clipvalue and global_clipnorm, above 0.")


def clip(optimizer: Any, gradients: list[Array]) -> None:
    """Limit each entry, each gradient's length, or the length of all together, in place."""
    if optimizer.clipvalue:
        for g in gradients:
            np.clip(g, -optimizer.clipvalue, optimizer.clipvalue, out=g)
    if limit := optimizer.clipnorm or optimizer.global_clipnorm:
        norms = [math.sqrt(np.square(g, dtype=float).sum()) for g in gradients]
        together = math.hypot(*norms)
        for g, norm in zip(gradients, norms, strict=True):
            g *= limit / max(norm if optimizer.clipnorm else together, limit)
