"""A look inside a model: one batch's gradients, at the weights and at any layer's output."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from minidl.graph.values import values_of
from minidl.layer import Array, Layer
from minidl.support import seeding
from minidl.training.batches import Batch
from minidl.training.engine import Purpose
from minidl.training.input_gradient import set_aside
from minidl.training.objective import Objective
from minidl.training.step import Runnable


@dataclass(frozen=True)
class Gradients:
    """What `Model.gradients` found."""

    loss: float
    weights: list[Array]  # dL/dw, in the order of `trainable_variables`
    outputs: list[Array]  # the output of each layer in `at`
    at: list[Array]  # dL/d(that output)


class HalfStep:
    """What a pass in training would have changed. That happens once its gradients are applied.

    So a look at the gradients changes nothing, and a step by hand still trains as `fit` does.
    """

    def __init__(self, model: Runnable, before: list[Array]) -> None:
        self.model, self.before = model, dict(zip(model.weights, before, strict=True))
        self.moved = {w: w.value for w, old in self.before.items() if w.value is not old}
        for weight in self.before:
            weight.on_applied = self

    def was_applied(self) -> bool:
        return any(weight.value is not old for weight, old in self.before.items())

    def __call__(self) -> None:
        for weight, old in self.before.items():
            weight.on_applied = None
            if weight in self.moved and weight.value is old:
                weight.value = self.moved[weight]  # such as batch normalization's averages
        self.model.steps_trained += 1  # so the next step draws other dropout masks


def gradients_of(
    model: Runnable, batch: Batch, at: Sequence[str | Layer], training: bool, objective: Objective
) -> Gradients:
    """Go forward and backward once, then put back the weights and gradients that the model had."""
    watch = tuple(_find(model, wanted) for wanted in at)
    purpose, weights = Purpose(training, scored=True, backward=True, watch=watch), model.weights
    if weights and (earlier := weights[0].on_applied) and earlier.was_applied():
        earlier()  # the weights were changed by hand, with no optimizer
    before = values_of(weights)
    with set_aside(weights):
        with seeding.moment(model.steps_trained):
            done = model.current_engine().run(batch.inputs, purpose, check=True)
        if training:
            HalfStep(model, before)
        loss = objective(batch.labels, done.tagged(), None, done.penalties)
        found = done.backward(dy := loss.backward())
        symbols = [done.program.made_by[layer] for layer in watch]
        for output, d in zip(done.program.outputs, dy, strict=True):
            if output in symbols and output not in found and d is not None:
                found[output] = d  # the loss went round it, to the logits
        return Gradients(
            loss.total,
            [weight.grad for weight in model.trainable_variables],
            [done.values[one].copy() for one in symbols],
            [np.array(found[one]) if one in found else 0 * done.values[one] for one in symbols],
        )


def _find(model: Runnable, wanted: str | Layer) -> Layer:
    starts = [symbol.node.layer for symbol in model.inputs if symbol.node]
    for layer in (*starts, *model.layers, *model.all_layers()):
        if wanted in (layer, layer.name):
            return layer
    raise ValueError(f"{model!r} has no layer {wanted!r}.")
