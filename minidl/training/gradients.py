"""A look inside a model: one batch's gradients, at the weights and at any layer's output."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from minidl.layer import Array, Layer
from minidl.losses import Loss
from minidl.support import seeding
from minidl.training.batches import Batch

if TYPE_CHECKING:
    from minidl.training.model import Model


@dataclass(frozen=True)
class Gradients:
    """What `Model.gradients` found."""

    loss: float
    weights: list[Array]  # dL/dw, in the order of `trainable_variables`
    outputs: list[Array]  # the output of each layer in `at`
    at: list[Array]  # dL/d(that output)


def gradients_of(
    model: Model, batch: Batch, at: Sequence[str | Layer], training: bool, loss: Loss
) -> Gradients:
    """Go forward and backward once, then put back the weights and gradients that the model had."""
    watch = tuple(_find(model, wanted) for wanted in at)
    shapes = [one.shape for one in batch.inputs]
    prepared = model.current_engine().prepare(shapes, training, loss, True, watch)
    prepared.check(batch.inputs)
    kept = [(weight, weight.value, weight.grad) for weight in model.weights]
    try:
        for weight, value, _ in kept:
            weight.grad = np.zeros(value.shape, value.dtype)
        with seeding.moment(model.steps_trained):
            values, backward = prepared.run(batch.inputs)
        mean, start = prepared.objective(values, batch.labels, None)
        found = backward(start)
        symbols, last = [prepared.program.made_by[one] for one in watch], prepared.objective.output
        if last in symbols and last not in found:  # the loss went round it, to the logits
            each, back = loss.forward(loss.targets(batch.labels, values[last]), values[last])
            found[last] = back(np.full_like(each, 1 / len(each)))
        return Gradients(
            mean,
            [weight.grad for weight in model.trainable_variables],
            [values[one].copy() for one in symbols],
            [np.array(found[one]) if one in found else 0 * values[one] for one in symbols],
        )
    finally:
        for weight, value, grad in kept:
            weight.grad = grad
            if weight.value is not value:  # batch normalization moved its averages
                weight.value = value


def _find(model: Model, wanted: str | Layer) -> Layer:
    starts = [symbol.node.layer for symbol in model.inputs if symbol.node]
    for layer in (*starts, *model.layers, *model.all_layers()):
        if wanted in (layer, layer.name):
            return layer
    raise ValueError(f"{model!r} has no layer {wanted!r}.")
