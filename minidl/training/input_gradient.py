"""The gradient at a model's inputs: at once for a model inside a layer, and otherwise on demand.

Finding it means going backward through every layer, frozen ones too. So a model leaves it out
until it is first used. The pass is then made again, on copies of its inputs, with the weights and
the random draws that it had.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from minidl.graph.programs import traced_forward
from minidl.graph.values import values_of
from minidl.layer import Array, Backward, Layer, Weight
from minidl.support import seeding
from minidl.support.tagged import Deferred
from minidl.support.trees import map_leaves
from minidl.training.engine import Engine, Purpose
from minidl.training.passes import Pass


def as_inner_layer(engine: Engine, inputs: list[Array], training: bool) -> tuple[Any, Backward]:
    """`forward` for a model that is part of another's step, which sees to the regularizers."""
    if inputs[0].dtype == np.float64 and engine.layer.dtype != "float64":  # as in a gradient check
        return traced_forward(engine.layer, tuple(inputs) if inputs[1:] else inputs[0], training)
    done = engine.run(inputs, Purpose(training, backward=True, watch_inputs=True))
    if done.penalties:
        raise ValueError(
            f"{engine.layer!r} adds to the loss, which cannot pass through a hand-written forward. "
            "Write the layer that holds it with call."
        )
    return done.prepared.packed(done.outputs), lambda dy: done.input_gradients(done.backward(dy))


class Repeatable:
    """What a forward pass is about to start from, so that it can be made again.

    Training replaces the weights' arrays rather than writing into them, so none is copied.
    """

    def __init__(self, engine: Engine, purpose: Purpose, moment: tuple[int, ...]) -> None:
        self.model, self.purpose, self.moment = engine.layer, purpose, moment
        self.weights, self.values = engine.weights, values_of(engine.weights)
        self.layers, self.learning = engine.layers, [layer._trainable for layer in engine.layers]

    def input_gradient(self, done: Pass, dy: Any) -> Any:
        """dL/dx for the pass `done`: an array to be, or a tuple of them."""
        inputs, outputs, dy = map_leaves(_kept, (done.inputs, done.outputs, dy))
        found = cache(lambda: self._again(inputs, outputs, dy))
        dx = tuple(Deferred(lambda at=at: found()[at]) for at in range(len(inputs)))  # type: ignore[misc]
        return dx if len(dx) > 1 else dx[0]

    def _again(self, inputs: list[Array], outputs: list[Array], dy: Any) -> tuple[Array, ...]:
        self.model.needs_input_gradient = True  # its later passes find it at once
        purpose = self.purpose._replace(watch_inputs=True)
        with (
            set_aside(self.weights, self.values),
            _learning(self.layers, self.learning),
            seeding.moment(*self.moment),
        ):
            done = self.model.current_engine().run(inputs, purpose)
            if not all(map(_agree, done.outputs, outputs)):
                raise ValueError(
                    f"{self.model!r} has changed since the pass whose input gradient this is. Use "
                    "the gradient before the change, or first set needs_input_gradient = True."
                )
            dx = done.input_gradients(done.backward(dy))
        return dx if isinstance(dx, tuple) else (dx,)


def _kept(array: Any) -> Any:
    """A copy, since the caller may use the array again for the next batch."""
    if array is None or (isinstance(array, Deferred) and array.by_logits is not None):
        return copy.copy(array)
    return np.array(array)


def _agree(now: Array, then: Array) -> bool:
    """Equal but for rounding: a pass that keeps more for going backward may use other kernels."""
    rounding = 1e-3 * np.nanmax(np.abs(then, dtype=float), initial=0)
    return now.shape == then.shape and np.allclose(now, then, 0, rounding, equal_nan=True)


@contextmanager
def _learning(layers: Sequence[Layer], flags: Sequence[bool]) -> Iterator[None]:
    """Freeze and thaw the layers as they were, since batch norm's formula depends on that."""
    present = [layer._trainable for layer in layers]
    try:
        for layer, flag in zip(layers, flags, strict=True):
            layer._trainable = flag
        yield
    finally:
        for layer, flag in zip(layers, present, strict=True):
            layer._trainable = flag


@contextmanager
def set_aside(weights: Sequence[Weight], values: Sequence[Array] = ()) -> Iterator[None]:
    """Give the block gradients of zero, and any `values`. Afterwards, put back what was there."""
    kept, grads = values_of(weights), [weight.grad for weight in weights]
    try:
        for weight in weights:
            weight.grad = np.zeros(weight.shape, weight.dtype)
        restore(weights, values)
        yield
    finally:
        for weight, grad in zip(weights, grads, strict=True):
            weight.grad = grad
        restore(weights, kept)


def restore(weights: Sequence[Weight], values: Sequence[Array]) -> None:
    """Give the weights these earlier arrays again."""
    for weight, value in zip(weights, values, strict=False):
        if weight.value is not value:
            weight.value = value
