"""Resampling images through affine maps: what flips, turns, zooms and shifts have in common."""

import numpy as np

from minidl.layer import Array, Backward

FILL_MODES = ("reflect", "nearest", "wrap", "constant")


def warp(
    x: Array, maps: Array, interpolation: str, fill_mode: str, fill_value: float
) -> tuple[Array, Backward]:
    """y[n, p] = x[n, maps[n] @ (p, 1)], with each position p measured from the image's centre.

    A source between pixels is a weighted sum of its neighbours, so the backward pass hands each
    neighbour its share of the gradient. x is (batch, height, width, channels); maps (batch, 2, 3).
    """
    batch, height, width, _ = shape = x.shape
    centre = np.array([height - 1, width - 1])[:, None, None] / 2
    grid = np.concatenate([np.indices((height, width)) - centre, np.ones((1, height, width))])
    source = np.tensordot(maps, grid, axes=1) + centre  # (batch, 2, height, width)
    image = np.arange(batch)[:, None, None]
    neighbours = [
        ((image, row, column), (row_share * column_share)[..., None].astype(x.dtype))
        for row, row_share in _neighbours(source[:, 0], height, interpolation, fill_mode)
        for column, column_share in _neighbours(source[:, 1], width, interpolation, fill_mode)
    ]
    y = np.full_like(x, fill_value)  # what is left where the shares add to less than 1
    for at, share in neighbours:
        y += (x[at] - fill_value) * share

    def backward(dy: Array) -> Array:
        dx = np.zeros(shape, dy.dtype)
        for at, share in neighbours:
            np.add.at(dx, at, dy * share)
        return dx

    return y, backward


def _neighbours(
    source: Array, size: int, interpolation: str, fill_mode: str
) -> list[tuple[Array, Array]]:
    """Along one axis: the pixels on either side of each source, and the share of each."""
    if interpolation == "nearest":
        sides = [(np.floor(source + 0.5), np.ones_like(source))]
    else:
        before = np.floor(source)
        sides = [(before, before + 1 - source), (before + 1, source - before)]
    folded = [(fold(at.astype(np.intp), size, fill_mode), share) for at, share in sides]
    return [(at, share * (at >= 0)) for at, share in folded]


def fold(index: Array, size: int, fill_mode: str) -> Array:
    """The pixel that stands in for each index, which may lie outside; -1 stands for the fill."""
    if fill_mode == "reflect":  # b a | a b c | c b
        return np.minimum(index % (2 * size), (-1 - index) % (2 * size))
    if fill_mode == "wrap":  # b c | a b c | a b
        return index % size
    inside = np.clip(index, 0, size - 1)  # a a | a b c | c c
    return inside if fill_mode == "nearest" else np.where(inside == index, index, -1)
