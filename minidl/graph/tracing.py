"""From calls to a program: each `call` runs once on symbols, and what it does is written down."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from minidl import ops
from minidl.graph.backprop import Instruction, Program
from minidl.graph.conventions import Arguments, build_for, run_call, shapes_of
from minidl.graph.examples import Shape, examples_of
from minidl.graph.symbols import (
    Node,
    Symbol,
    Trace,
    caller,
    nodes_between,
    record_operation,
    trace,
    tracing,
)
from minidl.ops.bound import BoundOperation
from minidl.support.trees import leaves, map_leaves, one_or_list


def lower(layer: Any, shapes: list[Shape], training: bool, penalised: bool = False) -> Program:
    """`layer` as a flat program. A `penalised` one also computes its weights' penalties."""
    inputs = [Symbol(shape, dtype=layer.dtype) for shape in shapes]
    with tracing(Trace()) as found:
        structure = enter(layer, layer.arguments_for(inputs), {}, training)
        structure = map_leaves(as_symbol, structure)
        for weight in layer.trainable_variables if penalised else ():
            if weight.regularizer:
                add_penalty(weight.regularizer(weight))
    outputs, frozen = leaves(structure), set(layer.non_trainable_variables)
    instructions = []
    for node in nodes_between(inputs, [*outputs, *found.penalties])[0]:
        if isinstance(node.layer, BoundOperation):
            learning = (w for w in node.layer.weights if w.trainable and w not in frozen)
            node.layer.trainable_variables = list(learning)
        mode, (output,) = bool(node.training), node.outputs
        instructions.append(Instruction(node.layer, node.inputs, output, mode, node.owner))
    program = Program(tuple(inputs), tuple(instructions), tuple(outputs), structure)
    return replace(program, penalties=tuple(found.penalties), made_by=found.made_by)


def enter(layer: Any, args: Arguments, kwargs: dict[str, Any], training: bool) -> Any:
    """Build `layer` if it is new, and run its `call`, on symbols or on arrays."""
    token, new = caller.set((layer, training)), not layer.built
    try:
        with naming(layer, lambda: shapes_of(args[0])):
            with tracing(None):
                build_for(layer, args, kwargs)
            result = run_call(layer, args, kwargs, training)
    finally:
        caller.reset(token)
    if new:
        layer._take_in()
    if (found := trace.get()) and (made := leaves(result, Symbol)):
        found.made_by.setdefault(layer, made[0])
        if regularizer := layer.regularizers.get("activity"):
            for y in made:
                add_penalty(regularizer(y) / ops.shape(y)[0])
    return result


def record_forward(layer: Any, x: Any, training: bool) -> Symbol:
    """Write down one `layer.forward(x)`. This is where the tracing of a plain layer ends."""
    several = isinstance(x, list | tuple) and leaves(x, Symbol | np.ndarray)
    inputs = [ops.cast(as_symbol(one), layer.dtype) for one in (x if several else [x])]
    with tracing(None):
        shape = tuple(layer.shape_after([one.shape for one in inputs]))
    node = Node(layer, (one_or_list(inputs),), {}, training)
    node.outputs = (Symbol(shape, node, layer.dtype, examples_of(shape, layer.dtype, inputs[0])),)
    return node.outputs[0]


def record_call(layer: Any, args: Arguments, kwargs: dict[str, Any], training: bool | None) -> Any:
    """Write down a call of the whole layer, as `Model(inputs, outputs)` will find it."""
    node = Node(layer, args, kwargs, training)
    with tracing(Trace()):  # only to build the layer, and to see the shapes of its outputs
        result = map_leaves(as_symbol, enter(layer, args, kwargs, bool(training)))
    result = map_leaves(lambda symbol: symbol.twin(node), result)
    node.outputs = tuple(leaves(result))
    layer.nodes.append(node)
    return result


def add_penalty(penalty: Any) -> None:
    """Add a number, or the sum of an array, to the loss of the model that is being traced."""
    if found := trace.get():
        found.penalties.append(ops.sum(as_symbol(penalty)))


def as_symbol(value: Any) -> Symbol:
    """A symbol for a constant or a weight, so that a layer can be called on it."""
    if value is None:
        raise ValueError("its call gives None where an array should be. Is a `return` missing?")
    return value if isinstance(value, Symbol) else record_operation(ops.copy, (value,))


@contextmanager
def naming(layer: Any, shapes: Callable[[], Any]) -> Iterator[None]:
    """Make a refusal in the block name the layer, and the `shapes` that it was given."""
    try:
        yield
    except ValueError as error:
        if str(error).startswith(repr(layer)):
            raise
        raise ValueError(f"{layer!r} cannot take shape {shapes()}: {error}") from error
