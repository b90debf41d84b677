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
from minidl.graph.backprop import Program, Step
from minidl.layer import Array, Backward, Layer
from minidl.layers.graph import Graph, differentiable
from minidl.losses import Loss
from minidl.support import seeding
from minidl.training.objective import Objective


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
    targets = chosen.targets(np.asarray(y_true), inputs["y_pred"])
    subject = Subject(lambda outputs: chosen.forward(targets.copy(), outputs), inputs, seed)
    return compare(type(chosen).__name__, subject, entries, seed)


def check_layer(
    layer: Layer, x: Any, *, training: bool = True, entries: int | None = None, seed: int = 0
) -> Report:
    """Check the gradients of a layer's trainable weights and of `x`: an array, or a list of them.

    A model is a layer too. It is left exactly as it was, even if it has not been built yet.
    """
    if not isinstance(layer, Layer):
        raise ValueError(f"Expected a layer such as Dense(10); got {layer!r}.")
    if isinstance(layer, Graph):
        return _check_graph(layer, _named(x), None, None, training, entries, seed)

    def forward(y: Any) -> tuple[Array, Backward]:
        if len(parts := layer.parts()) == 1:
            return parts[0].forward(y, training)
        tape = []
        for part in parts:
            y, back = part.forward(y, training)
            tape.append(back)

        def backward(dy: Array) -> Any:
            for back in reversed(tape):
                dy = back(dy)
            return dy

        return y, backward

    inputs = _named(x)
    with borrowed(layer, seed):
        _build(layer, inputs)
        return compare(repr(layer), Subject(forward, inputs, seed, layer), entries, seed)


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
    if not (loss := loss or getattr(model, "loss", None)):
        raise ValueError(f"{model!r} has no loss to check. Compile it, or pass loss=.")
    return _check_graph(model, _named(x), losses.get(loss), np.asarray(y), training, entries, seed)


def _check_graph(
    graph: Graph,
    inputs: Point,
    loss: Loss | None,
    labels: Any,
    training: bool,
    entries: int | None,
    seed: int,
) -> Report:
    with borrowed(graph, seed):
        program = graph.lower(_build(graph, inputs), training)
        objective = Objective(loss, program) if loss else None
        subject = Subject(_forward(program, objective, labels), inputs, seed, graph)
        report = compare(repr(graph), subject, entries, seed)
    if report:
        return report
    # One wrong layer spoils every gradient upstream of it, so look for the layer itself.
    with borrowed(graph, seed):
        program = graph.lower(_build(graph, inputs), training)
        culprits = list(dict.fromkeys(_culprits(program, inputs, loss, labels, seed)))
    return replace(report, problems=culprits or report.problems)


def _forward(program: Program, objective: Objective | None, labels: Any) -> Forward:
    """A lowered model as one function: to its loss if it has one, or else to all its outputs."""
    program = differentiable(program, [*program.inputs, *([objective.source] if objective else [])])

    def forward(x: Any) -> tuple[Any, Backward]:
        arrays = x if isinstance(x, tuple) else (x,)
        values, walk_back = program.run(arrays)
        y: Array | float
        if objective:
            y, slopes = objective(values, labels, None)
        else:
            outputs = {symbol: values[symbol] for symbol in program.outputs}
            y = np.concatenate(list(outputs.values()), axis=None)

        def backward(dy: Array) -> Any:
            if objective:
                found = walk_back({symbol: dy * slope for symbol, slope in slopes.items()})
            else:
                pieces = np.split(dy, np.cumsum([one.size for one in outputs.values()])[:-1])
                pairs = zip(outputs.items(), pieces, strict=True)
                found = walk_back({key: piece.reshape(one.shape) for (key, one), piece in pairs})
            ends = zip(program.inputs, arrays, strict=True)
            dx = tuple(found.get(symbol, np.zeros_like(one)) for symbol, one in ends)
            return dx if isinstance(x, tuple) else dx[0]

        return y, backward

    return forward


def _culprits(
    program: Program, inputs: Point, loss: Loss | None, labels: Any, seed: int
) -> Iterator[Problem]:
    """The problems of each step, and of the loss, checked alone on the values that reach it."""
    values = dict(zip(program.inputs, inputs.values(), strict=True))
    for step in program.steps:
        x = [values[symbol].copy() for symbol in step.inputs]
        yield from _blamed(_check_step(step, x, seed))
        with seeding.moment(seed):
            values[step.output], _ = step.layer.forward(tuple(x) if x[1:] else x[0], step.training)
        if not np.isfinite(values[step.output]).all():
            return
    if loss:
        yield from _blamed(check_loss(loss, labels, values[program.outputs[0]], seed=seed))


def _check_step(step: Step, x: list[Array], seed: int) -> Report:
    layer: Any = step.layer
    with borrowed(layer, seed):
        subject = Subject(lambda x: layer.forward(x, step.training), _named(x), seed, layer)
        return compare(repr(layer), subject, 4, seed)


def _blamed(report: Report) -> list[Problem]:
    return [one._replace(tensor=f"{report.subject}, {one.tensor}") for one in report.problems]


def _named(x: Any, name: str = "x") -> Point:
    """Float64 copies of the inputs. A list of arrays is several inputs; a nested list is one."""
    several = isinstance(x, list | tuple) and len(x) and all(isinstance(one, Array) for one in x)
    arrays = [np.array(one, float, order="C") for one in (x if several else [x])]
    for array in arrays:
        if not array.size or not np.isfinite(array).all():
            raise ValueError(f"A gradient check needs finite numbers; {name} is {array!r:.80}.")
    return {f"{name}[{at}]" if arrays[1:] else name: one for at, one in enumerate(arrays)}


def _build(layer: Layer, inputs: Point) -> list[tuple[Any, ...]]:
    shapes = [(None, *one.shape[1:]) for one in inputs.values()]
    layer.shape_after(shapes)
    layer.astype("float64")
    return shapes
