"""Symbols stand for the arrays that a model will compute. Calls on them are recorded as nodes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

from minidl import ops
from minidl.graph.examples import Example, Shape, examples_of, try_out
from minidl.graph.written_sizes import batch_sizes_in, has_open_batch, without_none
from minidl.ops.arrays import with_batch_size
from minidl.ops.bound import BoundOperation
from minidl.ops.operation import Operation, Traced
from minidl.ops.operators import Operators
from minidl.support.arguments import positive
from minidl.support.tensor import Sizes
from minidl.support.trees import leaves, map_leaves

NO_VALUE = (
    "A symbol stands for an array that the model will compute later, so it has no value to give "
    "to NumPy, `if` or `int`. Compute with minidl.ops, and choose with ops.where. A layer that "
    "has to look at values defines forward(self, x, training) in the place of call."
)


@dataclass
class Trace:
    """What is gathered while `call` methods run on symbols."""

    penalties: list[Symbol] = field(default_factory=list)  # from `add_loss`
    made_by: dict[Any, Symbol] = field(default_factory=dict)  # each layer's first output


trace: ContextVar[Trace | None] = ContextVar("trace", default=None)
# The layer whose `call` is running, and its mode, which the layers that it calls inherit.
caller: ContextVar[tuple[Any, bool] | None] = ContextVar("caller", default=None)


@contextmanager
def tracing(into: Trace | None) -> Iterator[Any]:
    """Trace the block `into` that record, or with None, pause the tracing."""
    token = trace.set(into)
    try:
        yield into
    finally:
        trace.reset(token)


class Symbol(Operators):
    """Stands for an array: its shape, its dtype, and the node that makes it."""

    def __init__(
        self,
        shape: Shape,
        node: Node | None = None,
        dtype: str = "float32",
        examples: list[Example] | None = None,
    ) -> None:
        self.shape, self.node, self.dtype = Sizes(shape), node, dtype
        self.examples = examples or examples_of(shape, dtype)

    def record(self, operation: Operation, arguments: tuple[Any, ...]) -> Symbol:
        return record_operation(operation, arguments)

    def twin(self, node: Node | None = None) -> Symbol:
        """Another symbol of the same shape, made by `node`."""
        return Symbol(self.shape, node, self.dtype, self.examples)

    def _compares_with(self, other: Any) -> bool:
        return super()._compares_with(other) or bool(trace.get() and isinstance(other, Traced))

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise ValueError(NO_VALUE)

    __array__ = __bool__ = __float__ = __index__ = __setitem__ = numpy = _refuse

    def __repr__(self) -> str:
        return f"Symbol(shape={self.shape})"


class Node:
    """One call of a layer or an operation on symbols. `training`, if given, holds for it alone."""

    def __init__(
        self,
        layer: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
        training: bool | None = None,
    ) -> None:
        self.layer, self.args, self.kwargs, self.training = layer, args, kwargs or {}, training
        self.inputs: tuple[Symbol, ...] = tuple(leaves((args, kwargs), Symbol))
        self.outputs: tuple[Symbol, ...] = ()
        self.owner = outer[0] if (outer := caller.get()) and trace.get() else None


def record_operation(operation: Operation, arguments: tuple[Any, ...]) -> Symbol:
    """The symbol for the result of `operation`, for any batch size, or else for one it names."""
    if operation is with_batch_size and has_open_batch(arguments[0]):
        return _for_batches_of(positive("A batch size", arguments[1]), arguments[0])
    arguments = without_none(*arguments) if operation is ops.reshape else arguments
    bound, operands = BoundOperation(operation, arguments), leaves(arguments, Traced)
    given = [
        examples_of(one.shape, one.dtype) if one.is_weight else one.examples for one in operands
    ]
    try:
        first, second = examples = try_out(bound, given)
    except (ValueError, TypeError, IndexError, MemoryError) as error:
        for size in batch_sizes_in(arguments):
            with suppress(ValueError):
                fixed = map_leaves(partial(_for_batches_of, size), arguments)
                return record_operation(operation, fixed)
        shapes = " and ".join(str(one.shape) for one in operands)
        unknown = " For a size that is not yet known, use ops.shape(x), or -1 in a reshape."
        tried = " (It was tried with small numbers for each None.)" * ("None" in shapes)
        advice = unknown if "NoneType" in str(error) else tried
        raise ValueError(f"{operation!r} cannot take shape {shapes}: {error}{advice}") from error
    node = Node(bound, arguments)
    shape = tuple(a if a == b else None for a, b in zip(first.shape, second.shape, strict=True))
    node.outputs = (Symbol(shape, node, first.dtype, examples),)
    return node.outputs[0]


def _for_batches_of(size: int, x: Any) -> Any:
    """x, or if its batch size is open, a symbol that has `size` samples and refuses any other."""
    if not has_open_batch(x):
        return x
    node = Node(BoundOperation(with_batch_size, (x, size)), (x, size))
    examples = [one._replace(shape=(size, *one.shape[1:]), value=0) for one in x.examples]
    node.outputs = (Symbol((size, *x.shape[1:]), node, x.dtype, examples),)
    return node.outputs[0]


def nodes_between(inputs: list[Symbol], outputs: list[Symbol]) -> tuple[list[Node], list[Node]]:
    """The nodes that `outputs` depend on: in an order that they can run in, and as first met.

    This is a depth-first search from the outputs. It stops at `inputs`.
    """
    ordered: dict[Node, None] = {}
    met: dict[Node, None] = {}
    starts = set(inputs)
    stack = [(symbol, False) for symbol in reversed(outputs)]
    while stack:
        symbol, inputs_done = stack.pop()
        node = symbol.node
        is_input = node is None or not node.args
        if is_input and symbol not in starts:
            raise ValueError(
                f"The outputs depend on {node.layer if node else symbol!r}, which is not in "
                "`inputs`. The layers of a nested model start from its own input: use "
                "Model(base.input, ...), or see their outputs with "
                "model.gradients(x, y, at=[name])."
            )
        if node is None or node in ordered or (symbol in starts and not is_input):
            continue
        if inputs_done:
            ordered[node] = None
        else:
            met[node] = None
            stack += [(symbol, True), *((one, False) for one in reversed(node.inputs))]
    return list(ordered), list(met)
