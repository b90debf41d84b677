"""The thing under test, as a function of named float64 arrays: its inputs and its weights."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from minidl.graph.weight import Weight
from minidl.layer import Array, Backward, Layer
from minidl.support import seeding
from minidl.support.tagged import Deferred

Point = dict[str, Array]  # a value for each input and each trainable weight
Forward = Callable[[Any], tuple[Any, Backward]]


class Subject:
    """`forward` with its `inputs`, and the weights of the `borrowed` layer that it runs, if any."""

    def __init__(self, forward: Forward, inputs: Point, seed: int, layer: Layer | None = None):
        self._forward, self._seed = forward, seed
        self.inputs = list(inputs)
        self.weights = _named_weights(layer, taken=self.inputs) if layer else {}
        self.given = inputs | {name: weight.value for name, weight in self.weights.items()}
        for weight in layer.weights if layer else ():
            if not weight.trainable:
                weight.__class__ = _Held

    def forward(self, point: Point) -> tuple[Any, Backward]:
        """Run at `point`, always with the same random draws and the same moving averages."""
        for name, weight in self.weights.items():
            weight.value = point[name]
        x = tuple(point[name] for name in self.inputs)
        with seeding.moment(self._seed):
            result = self._forward(x if len(x) > 1 else x[0])
        if not (isinstance(result, tuple) and len(result) == 2 and callable(result[1])):
            raise ValueError("forward must end in `return y, backward`, without calling backward.")
        return result

    def output(self, point: Point) -> Array:
        return np.array(self.forward(point)[0])

    def backward(self, back: Backward, dy: Array, start: float = 0.0) -> dict[str, Any]:
        """Whatever `back` gives for each tensor, when each weight's gradient begins at `start`."""
        for weight in self.weights.values():
            weight.grad = np.full(weight.shape, start).view(_Gradient)
        dx = back(dy)
        if len(self.inputs) == 1:
            dx = (dx,)
        elif not isinstance(dx, tuple | list) or len(dx) != len(self.inputs):
            dx = (None,) * len(self.inputs)
        found = dict(zip(self.inputs, dx, strict=True))
        found |= {name: weight.grad for name, weight in self.weights.items()}
        return {
            name: np.array(one) if isinstance(one, Array | float | Deferred) else one
            for name, one in found.items()
        }

    def gradients(self, point: Point, dy: Array, start: float = 0.0) -> dict[str, Any]:
        """One forward and one backward pass."""
        return self.backward(self.forward(point)[1], dy.copy(), start)

    def nearby(self, rng: np.random.Generator) -> Point:
        """A point close to the given one, at which no two entries are equal and none is zero.

        Real data sits exactly on kinks and ties, where there is no derivative to measure. Entries
        move inward, so that a probability stays one and a positive number stays positive. Weights
        that start out all alike move further: a forgotten factor of γ is invisible while γ = 1.
        """
        point = {}
        for name, value in self.given.items():
            share = rng.uniform(0, 1, value.shape)
            if name in self.weights and np.ptp(value) == 0:
                moved = value + (0.4 * share - 0.2) * np.where(value, value, 1)
            else:
                moved = value + 1e-3 * share * np.where(value, -value, np.abs(value).max() or 1)
            point[name] = np.asarray(moved)
        return point


class _Held(Weight):
    """State that ignores updates, because a backward pass takes a moving average for a constant."""

    @property
    def value(self) -> Array:
        return self._value.copy()

    @value.setter
    def value(self, update: Array) -> None: ...


class _Gradient(np.ndarray):
    """Becomes a term that does not fit it, so that the term's shape can be diagnosed."""

    def __iadd__(self, term: Any) -> Any:  # type: ignore[misc]
        try:
            return super().__iadd__(term)
        except ValueError:
            return np.asarray(term)


def _named_weights(layer: Layer, taken: list[str]) -> dict[str, Weight]:
    owners = {weight: one for one in layer.all_layers() for weight in one.weights}  # the innermost
    seen, named = Counter(taken), {}
    for weight in layer.trainable_variables:
        name = weight.name if owners[weight] is layer else f"{owners[weight].name}.{weight.name}"
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = weight
    return named


@contextmanager
def borrowed(layer: Layer, seed: int) -> Iterator[None]:
    """Let the block build, convert and run `layer`, then put everything back as it was."""
    owners: list[Any] = [*layer.all_layers(), *layer.weights]
    kept = [(owner, type(owner), dict(vars(owner))) for owner in owners]
    sequence = seeding._seeds.getstate()
    try:
        seeding._seeds.seed(seed)
        for owner, _, originals in kept:
            for name, value in originals.items():
                if isinstance(value, Array | list | dict | set):
                    vars(owner)[name] = copy.copy(value)
        yield
    finally:
        seeding._seeds.setstate(sequence)
        for owner, kind, originals in kept:
            owner.__class__, owner.__dict__ = kind, originals
