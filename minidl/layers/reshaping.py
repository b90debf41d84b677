"""Layers that rearrange values without changing them."""

import math
from typing import Any

import numpy as np

from minidl.layer import Array, Backward, Elementwise, Layer, Shape, expect_rank
from minidl.layers.window import Margins, crop, pad


class Flatten(Layer):
    """(batch, ...) to (batch, everything else), the last axis changing fastest."""

    per_sample = True

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, *sizes = expect_rank(input_shape)
        return (batch, None if None in sizes else math.prod(sizes))

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        shape = x.shape
        return x.reshape(len(x), -1), lambda dy: dy.reshape(shape)


class Reshape(Layer):
    """Gives each sample `target_shape`, in which one size may be -1 for "the rest"."""

    per_sample = True

    def __init__(self, target_shape: Shape, **options: Any) -> None:
        super().__init__(**options)
        self.target_shape = tuple(target_shape)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, *sizes = expect_rank(input_shape)
        if None in sizes:
            return (batch, *(None if size == -1 else size for size in self.target_shape))
        return (batch, *np.broadcast_to(0, math.prod(sizes)).reshape(self.target_shape).shape)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        shape = x.shape
        return x.reshape(len(x), *self.target_shape), lambda dy: dy.reshape(shape)


class Permute(Layer):
    """Puts the axes after the batch in the order of `dims`, which counts them from 1."""

    per_sample = True

    def __init__(self, dims: Shape, **options: Any) -> None:
        super().__init__(**options)
        self.dims = tuple(dims)
        if sorted(self.dims) != list(range(1, len(self.dims) + 1)):
            raise ValueError(f"dims must hold each of 1 to {len(self.dims)} once; got {dims!r}.")

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        expect_rank(input_shape, len(self.dims) + 1)
        return tuple(input_shape[axis] for axis in (0, *self.dims))

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        order = (0, *self.dims)
        return x.transpose(order), lambda dy: dy.transpose(np.argsort(order))


class Identity(Elementwise):
    """y = x: a way to give a value a name, or to fill a place where a layer is optional."""

    per_sample = True

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return x, lambda dy: dy


class ZeroPadding2D(Layer):
    """Adds a border of zeros: n, (rows, columns), or ((top, bottom), (left, right)) wide."""

    per_sample = True

    def __init__(self, padding: Any = 1, **options: Any) -> None:
        super().__init__(**options)
        self.padding = margins_of("padding", padding)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, *sizes, channels = expect_rank(input_shape, 4)
        grown = (n and n + sum(extra) for n, extra in zip(sizes, self.padding, strict=True))
        return (batch, *grown, channels)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return pad(x, self.padding), lambda dy: crop(dy, self.padding)


def margins_of(name: str, given: Any) -> Margins:
    """((top, bottom), (left, right)), from that, from (rows, columns) or from one number."""
    sides = [_twice(axis) for axis in _twice(given)]
    if len(sides) != 2 or any(len(side) != 2 or min(side) < 0 for side in sides):
        raise ValueError(f"{name} must be n, (n, m) or ((n, m), (p, q)); got {given!r}.")
    return tuple((int(before), int(after)) for before, after in sides)


def _twice(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value, value)
