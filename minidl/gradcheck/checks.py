"""Gradient checks of a function, a loss, a layer or a model. Each returns a `Report`.

`entries` is how many entries of each tensor are measured one by one; the others are measured
together. `seed` fixes that choice, the gradient sent backward, and draws such as dropout's.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from minidl import losses
from minidl.gradcheck.comparison import compare
from minidl.gradcheck.report import Problem, Report
from minidl.gradcheck.subject import Forward, Point, Subject, borrowed
from minidl.graph.backprop import Instruction, Program
from minidl.layer import Array, Backward, Layer
from minidl.layers.activations import Activated
from minidl.layers.graph import Graph
from minidl.losses import Loss
from minidl.ops.operation import widest_float
from minidl.support import seeding
from minidl.support.trees import one_or_list
from minidl.training.batches import as_batch
from minidl.training.engine import Engine, Purpose
from minidl.training.objective import Objective
from minidl.training.passes import Pass


def check_function(
    function: Forward, x: Any, *, entries: int | None = None, seed: int = 0
) -> Report:
    """Check a `function(x)` that returns (y, backward), such as an activation."""
    title = getattr(function, "__name__", "The function")
    return compare(title, Subject(function, _named(x), seed), entries, seed)


def check_loss(
    loss: str | Loss, y_true: Any, y_pred: Any, *, entries: int | None = None, seed: int = 0
) -> Report:
    """Check a loss's gradient by `y_pred`."""
    chosen, inputs = losses.get(loss), _named(np.asarray(y_pred), "y_pred")
    chosen.targets(np.asarray(y_true), inputs["y_pred"])  # wrong labels are no fault of the loss
    subject = Subject(lambda outputs: chosen.forward(np.array(y_true), outputs), inputs, seed)
    return compare(type(chosen).__name__, subject, entries, seed)


def check_layer(
    layer: Layer, x: Any, *, training: bool = True, entries: int | None = None, seed: int = 0
) -> Report:
    """Check the gradients of a layer's trainable weights and of `x`: an array, or a list of them.

    A model is a layer too. It is left exactly as it was, even if it has not been built yet.
    """
    if not isinstance(layer, Layer):
        raise ValueError(f"Expected a layer such as Dense(10); got {layer!r}.")
    inputs = _named(x, layer=layer)
    if type(layer).call is not Layer.call and not isinstance(layer, Activated):
        return _check_traced(layer, inputs, None, None, training, entries, seed)
    with borrowed(layer, seed):
        _build(layer, inputs)
        subject = Subject(lambda x: layer.forward(x, training), inputs, seed, layer)
        return compare(repr(layer), subject, entries, seed)


def check_model(
    model: Graph,
    x: Any,
    y: Any,
    *,
    loss: str | Loss | None = None,
    training: bool = True,
    entries: int | None = None,
    seed: int = 0,
) -> Report:
    """Check the gradients of a batch's mean loss, which by default is the compiled one."""
    if not isinstance(model, Graph):
        raise ValueError(f"Expected a model; got {model!r}. For one layer, use check_layer.")
    if not loss and getattr(model, "optimizer", None) is None:
        raise ValueError(f"{model!r} has no loss to check. Compile it, or pass loss=.")
    chosen = (loss, None) if loss else (model.loss, model.loss_weights)  # type: ignore[attr-defined]
    return _check_traced(model, _named(x, layer=model), chosen, y, training, entries, seed)


def _check_traced(
    layer: Layer, inputs: Point, loss: Any, y: Any, training: bool, entries: int | None, seed: int
) -> Report:
    """Check a layer that is made of others: to its loss if it has one, or else to its outputs."""
    objective = labels = None
    with borrowed(layer, seed):
        _build(layer, inputs)
        if loss and isinstance(layer, Graph):
            labels = as_batch(layer, one_or_list(list(inputs.values())), y).labels
            objective = Objective(layer.output_names, *loss)
        forward = _forward(Engine(layer, "numpy"), training, objective, labels)
        report = compare(repr(layer), Subject(forward, inputs, seed, layer), entries, seed)
    if report:
        return report
    # One wrong layer spoils every gradient upstream of it, so look for the layer itself.
    with borrowed(layer, seed):
        program = layer.lower(_build(layer, inputs), training)
        culprits = list(dict.fromkeys(_culprits(program, inputs, objective, labels, seed)))
    return replace(report, problems=culprits or report.problems)


def _forward(engine: Engine, training: bool, objective: Objective | None, labels: Any) -> Forward:
    """A model as one function, to its loss or to all its outputs and penalties end to end."""
    purpose = Purpose(training, scored=bool(objective), backward=True, watch_inputs=True)

    def to_loss(done: Pass, objective: Objective) -> tuple[Any, Backward]:
        # The loss's gradient is linear in `dy`, and so is every backward pass.
        loss = objective(labels, done.tagged(), None, done.penalties)
        return loss.total, lambda dy: done.backward(loss.backward(dy), [dy] * len(done.penalties))

    def to_outputs(done: Pass) -> tuple[Any, Backward]:
        ends, count = [*done.outputs, *done.penalties], len(done.outputs)

        def backward(dy: Array) -> Any:
            pieces = np.split(dy, np.cumsum([one.size for one in ends])[:-1])
            shaped = [piece.reshape(one.shape) for piece, one in zip(pieces, ends, strict=True)]
            return done.backward(shaped[:count], shaped[count:])

        return np.concatenate(ends, axis=None, dtype=widest_float(ends)), backward

    def forward(x: Any) -> tuple[Any, Backward]:
        done = engine.run(x if isinstance(x, tuple) else (x,), purpose)
        y, back = to_loss(done, objective) if objective else to_outputs(done)
        return y, lambda dy: done.input_gradients(back(dy))

    return forward


def _culprits(
    program: Program, inputs: Point, objective: Objective | None, labels: Any, seed: int
) -> Iterator[Problem]:
    """The problems of each layer, and of each loss, checked alone on the values that reach it."""
    values = dict(zip(program.inputs, inputs.values(), strict=True))
    for one in program.instructions:
        x = [values[symbol].copy() for symbol in one.inputs]
        if isinstance(one.layer, Layer):
            yield from _blamed(_check_instruction(one, x, seed))
        with seeding.moment(seed):
            values[one.output], _ = one.layer.forward(
                x[0] if len(x) == 1 else tuple(x), one.training
            )
        if not np.isfinite(values[one.output]).all():
            return
    if objective:
        ends = zip(objective.losses, objective.listed(labels), program.outputs, strict=True)
        for loss, y, output in ends:
            yield from _blamed(check_loss(loss, y, values[output], seed=seed)) if loss else ()


def _check_instruction(one: Instruction, x: list[Array], seed: int) -> Report:
    with borrowed(one.layer, seed):
        subject = Subject(lambda x: one.layer.forward(x, one.training), _named(x), seed, one.layer)
        return compare(repr(one.layer), subject, 4, seed)


def _blamed(report: Report) -> list[Problem]:
    return [one._replace(tensor=f"{report.subject}, {one.tensor}") for one in report.problems]


def _named(x: Any, name: str = "x", layer: Layer | None = None) -> Point:
    """Float64 copies of the inputs. A list of arrays is several inputs; a nested list is one."""
    if isinstance(x, dict) and isinstance(layer, Graph):
        x = layer.in_order(x)
    several = isinstance(x, list | tuple) and len(x) and all(isinstance(one, Array) for one in x)
    arrays = [np.array(one, float, order="C") for one in (x if several else [x])]
    for array in arrays:
        if not array.size or not np.isfinite(array).all():
            raise ValueError(f"A gradient check needs finite numbers; {name} is {array!r:.80}.")
    return {f"{name}[{at}]" if arrays[1:] else name: one for at, one in enumerate(arrays)}


def _build(layer: Layer, inputs: Point) -> list[tuple[Any, ...]]:
    shapes = [(None, *one.shape[1:]) for one in inputs.values()]
    layer.lower(shapes) if type(layer).call is not Layer.call else layer.shape_after(shapes)
    layer.astype("float64")
    return shapes
