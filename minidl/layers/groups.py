"""Grouped convolution: several narrow convolutions side by side, each on its own channels."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.layer import Array, Backward, Weight

Forward = Callable[[Any, Array, bool], tuple[Array, Backward]]


def per_group(channels: int, layer: Any) -> int:
    """How many of the input's channels each filter of `layer` sees."""
    if channels % layer.groups or layer.filters % layer.groups:
        raise ValueError(
            f"groups={layer.groups} has to divide both its {channels} channels and its "
            f"{layer.filters} filters."
        )
    return channels // layer.groups


def split(layer: Any) -> list[Any]:
    """For each group, a plain convolution with a copy of that group's filters."""
    groups = [copy.copy(layer) for _ in range(layer.groups)]
    for group in groups:
        group.groups, group.filters = 1, layer.filters // layer.groups
        group.output_channels = group.filters
    for whole in layer._own_weights:
        for group, value in zip(groups, np.split(whole.value, len(groups), axis=-1), strict=True):
            setattr(group, whole.name, Weight(whole.name, value))
    return groups


def gather_gradients(layer: Any, groups: list[Any]) -> None:
    """Add the gradients of the groups that `split` made to those of `layer`."""
    for whole in layer._own_weights:
        whole.grad += np.concatenate([getattr(one, whole.name).grad for one in groups], axis=-1)


def in_groups(forward: Forward) -> Forward:
    """Extend a convolution's formula to `groups` above 1."""

    @functools.wraps(forward)
    def grouped(layer: Any, x: Array, training: bool) -> tuple[Array, Backward]:
        if layer.groups == 1:
            return forward(layer, x, training)
        groups, shares = split(layer), np.split(x, layer.groups, axis=-1)
        passes = [forward(*pair, training) for pair in zip(groups, shares, strict=True)]

        def backward(dy: Array) -> Array:
            pairs = zip(passes, np.split(dy, layer.groups, axis=-1), strict=True)
            dx = np.concatenate([back(share) for (_, back), share in pairs], axis=-1)
            gather_gradients(layer, groups)
            return dx

        return np.concatenate([y for y, _ in passes], axis=-1), backward

    return grouped
