"""The gradient at a model's inputs: at once for a model inside a layer, and otherwise on demand.

Finding it means going backward through every layer, frozen ones too. So a model leaves it out
until it is first used. The pass is then made again: training replaces the weights' arrays rather
than writing into them, and the draws depend only on the step's number, so the result is the same.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from minidl.graph.programs import traced_forward
from minidl.layer import Array, Backward, Weight
from minidl.support import seeding
from minidl.support.tagged import Deferred
from minidl.training.engine import Engine, Purpose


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
    return done.packed(done.outputs), lambda dy: done.input_gradients(done.backward(dy))


def later(
    model: Any, inputs: list[Array], purpose: Purpose, step: int, weights: list[Array], dy: Any
) -> Any:
    """dL/dx for the pass that these arguments describe: an array to be, or a tuple of them."""

    def again() -> tuple[Array, ...]:
        model.needs_input_gradient = True  # its later passes find it at once
        engine = model.current_engine()
        with set_aside(engine.weights, weights), seeding.moment(step):
            done = engine.run(inputs, purpose._replace(watch_inputs=True))
            dx = done.input_gradients(done.backward(dy))
        return dx if isinstance(dx, tuple) else (dx,)

    if len(inputs) == 1:
        return Deferred(lambda: again()[0])
    found = cache(again)
    return tuple(Deferred(lambda at=at: found()[at]) for at in range(len(inputs)))  # type: ignore[misc]


@contextmanager
def set_aside(weights: Sequence[Weight], values: Sequence[Array] = ()) -> Iterator[None]:
    """Give the block gradients of zero, and any `values`. Afterwards, put back what was there."""
    kept, grads = [weight.value for weight in weights], [weight.grad for weight in weights]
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
