"""Layers where paths meet. Each takes a tuple of arrays, and returns a tuple of gradients."""

import operator
from functools import reduce
from typing import Any

import numpy as np

from minidl import ops
from minidl.layer import Array, Backward, Layer, Shape
from minidl.ops.operation import sum_to


class Merge(Layer):
    """Combines inputs entry by entry. An axis of size 1 is repeated to match the others.

    An input with fewer axes gets the missing ones after its batch axis. So (batch, channels) can
    weigh the channels of (batch, height, width, channels).
    """

    def call(self, inputs: Any, training: bool = False) -> Any:
        if isinstance(inputs, list | tuple) and len(ranks := set(map(ops.ndim, inputs))) > 1:
            missing = [tuple(range(1, 1 + max(ranks) - ops.ndim(x))) for x in inputs]
            pairs = zip(inputs, missing, strict=True)
            inputs = [ops.expand_dims(x, axes) if axes and ops.ndim(x) else x for x, axes in pairs]
        return super().call(inputs, training)

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        return tuple(_agreed(sizes, stretch=True) for sizes in _by_axis(input_shape))


class Add(Merge):
    """y = x₁ + x₂ + ..."""

    per_sample = True

    def forward(self, x: tuple[Array, ...], training: bool) -> tuple[Array, Backward]:
        shapes = [one.shape for one in x]
        return reduce(operator.add, x), lambda dy: tuple(sum_to(dy, shape) for shape in shapes)


class Multiply(Merge):
    """y = x₁ · x₂ · ..."""

    per_sample = True

    def forward(self, x: tuple[Array, ...], training: bool) -> tuple[Array, Backward]:
        def backward(dy: Array) -> tuple[Array, ...]:
            times_others = (reduce(operator.mul, x[:i] + x[i + 1 :], dy) for i in range(len(x)))
            return tuple(sum_to(dx, one.shape) for dx, one in zip(times_others, x, strict=True))

        return reduce(operator.mul, x), backward


class Concatenate(Layer):
    """Lays its inputs end to end along `axis`."""

    per_sample = True

    def __init__(self, axis: int = -1, **options: Any) -> None:
        super().__init__(**options)
        self.axis = axis

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        axes = _by_axis(input_shape)
        if not 0 < abs(self.axis) < len(axes):
            raise ValueError(f"axis={self.axis} is not one of the axes after the batch.")
        joined = self.axis % len(axes)
        total = None if None in axes[joined] else sum(axes[joined])
        return tuple(total if axis == joined else _agreed(sizes) for axis, sizes in enumerate(axes))

    def forward(self, x: tuple[Array, ...], training: bool) -> tuple[Array, Backward]:
        cuts = np.cumsum([one.shape[self.axis] for one in x[:-1]])
        return np.concatenate(x, self.axis), lambda dy: tuple(np.split(dy, cuts, self.axis))


def add(inputs: list[Any], **options: Any) -> Any:
    """Short for `Add()(inputs)`."""
    return Add(**options)(inputs)


def multiply(inputs: list[Any], **options: Any) -> Any:
    """Short for `Multiply()(inputs)`."""
    return Multiply(**options)(inputs)


def concatenate(inputs: list[Any], axis: int = -1, **options: Any) -> Any:
    """Short for `Concatenate(axis)(inputs)`."""
    return Concatenate(axis, **options)(inputs)


def _by_axis(shapes: list[Shape]) -> list[tuple[Any, ...]]:
    if not isinstance(shapes, list) or len({len(shape) for shape in shapes}) != 1:
        raise ValueError("it takes a list of two or more inputs with the same number of axes.")
    return list(zip(*shapes, strict=True))


def _agreed(sizes: tuple[Any, ...], stretch: bool = False) -> Any:
    known = set(sizes) - {None, 1 if stretch else None}
    if len(known) > 1:
        raise ValueError(f"sizes {' and '.join(map(str, sorted(known)))} do not match.")
    return known.pop() if known else None if None in sizes else 1
