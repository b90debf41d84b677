"""What every compiled step is made from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minidl.layer import Array, Backward, Shape


@dataclass(frozen=True)
class Site:
    """A layer at one place in a program."""

    layer: Any
    shapes: tuple[Shape, ...]  # of its inputs
    output_shape: Shape
    training: bool
    needs_dx: bool  # whether anything upstream wants a gradient
    goes_backward: bool  # whether that, or the layer's own weights, call for a backward pass


class Compiled:
    """Stands in for a chain of layers: the same `forward` contract, on the same weights.

    It reads the weights afresh on every call, and its `backward` returns None for a gradient that
    nothing needs.
    """

    def __init__(self, chain: list[Site]) -> None:
        self.chain = chain
        self.layer = chain[0].layer
        self.needs_dx = chain[0].needs_dx
        self.goes_backward = any(site.goes_backward for site in chain)
        self.output_shape = chain[-1].output_shape[1:]  # of one sample

    def find(self, *kinds: type) -> Any:
        """The chain's layer of one of these kinds, or None."""
        return next((site.layer for site in self.chain if type(site.layer) in kinds), None)

    def forward(self, x: Any, training: bool) -> tuple[Array, Backward]:
        raise NotImplementedError


def no_gradient(dy: Array) -> None:
    """The backward pass of a step that has nothing to learn and nothing upstream that does."""


class Checked:
    """A learner's own layer, held to its shapes and to float32: kernels trust what they are given."""

    def __init__(self, site: Site) -> None:
        self.site = site

    def forward(self, x: Any, training: bool) -> tuple[Array, Backward]:
        y, backward = self.site.layer.forward(x, training)
        several = isinstance(x, tuple)
        shapes = [one.shape for one in (x if several else [x])]

        def checked_backward(dy: Array) -> Any:
            dx = backward(dy)
            if not self.site.needs_dx:
                return dx
            pairs = zip(dx if several else [dx], shapes, strict=True)
            held = tuple(self._held("backward", one, shape) for one, shape in pairs)
            return held if several else held[0]

        return self._held(
            "forward", y, (shapes[0][0], *self.site.output_shape[1:])
        ), checked_backward

    def _held(self, what: str, array: Any, shape: Shape) -> Array:
        if np.shape(array) != shape:
            raise ValueError(
                f"The {what} pass of {self.site.layer!r} gave shape {np.shape(array)}, not {shape}."
            )
        return np.asarray(array, np.float32)
