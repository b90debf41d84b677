"""The less common ways for paths to meet: their difference, mean, largest or smallest."""

from typing import Any

import numpy as np

from minidl.layer import Array, Backward, Shape
from minidl.layers.merging import Merge
from minidl.ops.operation import sum_to


class Subtract(Merge):
    """y = x₁ − x₂."""

    per_sample = True

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        if not isinstance(input_shape, list) or len(input_shape) != 2:
            raise ValueError("it takes a list of two inputs.")
        return super().compute_output_shape(input_shape)

    def forward(self, x: tuple[Array, Array], training: bool) -> tuple[Array, Backward]:
        first, second = (one.shape for one in x)
        return x[0] - x[1], lambda dy: (sum_to(dy, first), -sum_to(dy, second))


class Average(Merge):
    """y = (x₁ + ... + xₙ) / n."""

    per_sample = True

    def forward(self, x: tuple[Array, ...], training: bool) -> tuple[Array, Backward]:
        shapes, n = [one.shape for one in x], len(x)
        return sum(x[1:], x[0]) / n, lambda dy: tuple(sum_to(dy / n, shape) for shape in shapes)


class Maximum(Merge):
    """y = max(x₁, x₂, ...). The first largest gets the whole gradient."""

    per_sample = True

    def forward(self, x: tuple[Array, ...], training: bool) -> tuple[Array, Backward]:
        candidates = np.stack(np.broadcast_arrays(*x))
        return candidates.max(axis=0), lambda dy: _to_winners(dy, candidates.argmax(axis=0), x)


class Minimum(Merge):
    """y = min(x₁, x₂, ...). The first smallest gets the whole gradient."""

    per_sample = True

    def forward(self, x: tuple[Array, ...], training: bool) -> tuple[Array, Backward]:
        candidates = np.stack(np.broadcast_arrays(*x))
        return candidates.min(axis=0), lambda dy: _to_winners(dy, candidates.argmin(axis=0), x)


def _to_winners(dy: Array, winner: Array, x: tuple[Array, ...]) -> tuple[Array, ...]:
    return tuple(sum_to(dy * (winner == index), one.shape) for index, one in enumerate(x))


def subtract(inputs: list[Any], **options: Any) -> Any:
    """Short for `Subtract()(inputs)`."""
    return Subtract(**options)(inputs)


def average(inputs: list[Any], **options: Any) -> Any:
    """Short for `Average()(inputs)`."""
    return Average(**options)(inputs)


def maximum(inputs: list[Any], **options: Any) -> Any:
    """Short for `Maximum()(inputs)`."""
    return Maximum(**options)(inputs)


def minimum(inputs: list[Any], **options: Any) -> Any:
    """Short for `Minimum()(inputs)`."""
    return Minimum(**options)(inputs)
