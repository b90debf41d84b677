"""A graph of layer calls, which is itself a layer, and its lowering to a flat program."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minidl.graph.backprop import Program, Step, downstream
from minidl.layer import Array, Backward, Layer, Node, Shape, Symbol, one_or_list
from minidl.layers import InputLayer, Rescaling


class Graph(Layer):
    """The calls that lead from `inputs` to `outputs`. It has no backward code of its own."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.inputs: list[Symbol] = []
        self.outputs: list[Symbol] = []
        self.calls: list[Node] = []  # each after the calls that it reads from
        self.declared = True  # False: `inputs` came from the first data, and other sizes may do
        self._layers: list[Layer] = []

    def connect(self, inputs: Sequence[Symbol], outputs: Sequence[Symbol]) -> None:
        """Find the calls between the two ends."""
        calls, layers = _trace(inputs, outputs)
        for name, count in Counter(layer.name for layer in layers).items():
            if count > 1:
                raise ValueError(f"{count} layers are named {name!r}; each needs its own name.")
        self.inputs, self.outputs = list(inputs), list(outputs)
        self.calls, self._layers, self.built = calls, layers, True
        self.dtype = next((layer for layer in layers if layer.weights), [*layers, self][0]).dtype

    @property
    def layers(self) -> list[Layer]:
        return list(self._layers)

    @property
    def augments(self) -> bool:  # type: ignore[override]
        working = [one for one in self.layers if not isinstance(one, InputLayer | Rescaling)]
        return bool(working) and all(layer.augments for layer in working)

    @property
    def input(self) -> Any:
        return one_or_list(self._connected().inputs)

    @property
    def output(self) -> Any:
        return one_or_list(self._connected().outputs)

    @property
    def input_shape(self) -> Any:
        return one_or_list([symbol.shape for symbol in self._connected().inputs])

    @property
    def output_shape(self) -> Any:
        return one_or_list([symbol.shape for symbol in self._connected().outputs])

    def _connected(self) -> "Graph":
        if not self.built:
            raise ValueError(f"{self!r} has no shapes yet: start it with Input(shape).")
        return self

    def get_layer(self, name: str | None = None, index: int | None = None) -> Layer:
        """One of `layers`, by name or by position."""
        if (name is None) == (index is None):
            raise ValueError("Give get_layer a name or an index: one of the two.")
        if index is not None:
            return self.layers[index]
        for layer in self.layers:
            if layer.name == name:
                return layer
        names = ", ".join(layer.name for layer in self.layers)
        raise ValueError(f"{self!r} has no layer named {name!r}. It has: {names}.")

    def parts(self) -> list[Layer]:
        return [self]

    def follow(self, given: Sequence[Any], call: Callable[[Node, list[Any]], Any]) -> list[Any]:
        """Carry `given` from the inputs to the outputs; `call` returns a node's results."""
        known = dict(zip(self.inputs, given, strict=True))
        for node in self.calls:
            results = call(node, [known[symbol] for symbol in node.inputs])
            several = len(node.outputs) > 1
            known.update(zip(node.outputs, results if several else [results], strict=True))
        return [known[symbol] for symbol in self.outputs]

    def check_input(self, shapes: list[Shape]) -> None:
        """Refuse shapes other than those that the inputs declare."""
        if len(shapes) != len(self.inputs):
            raise ValueError(f"it takes {len(self.inputs)} input(s).")
        for shape, symbol in zip(shapes, self.inputs, strict=True):
            if not self.declared or fits(shape, symbol.shape):
                continue
            advice = ""
            if len(shape) == 4 and fits((None, *shape[2:], shape[1]), symbol.shape):
                advice = " Channels go last: use x.transpose(0, 2, 3, 1)."
            elif fits((*shape, 1), symbol.shape) and shape[-1] != 1:
                advice = " Add the channel axis: x[..., None]."
            elif len(shape) == len(symbol.shape) - 1:
                advice = " A single sample needs a batch axis: x[None]."
            raise ValueError(f"it expects {symbol.shape}.{advice}")

    def compute_output_shape(self, input_shape: Any) -> Any:
        shapes = input_shape if isinstance(input_shape, list) else [input_shape]
        self.check_input(shapes)
        return one_or_list(self.follow(shapes, lambda node, given: node.layer.shape_after(given)))

    def lower(self, shapes: list[Shape], training: bool) -> Program:
        """Flatten for inputs of `shapes`: nested graphs inlined, activations split off."""
        self.shape_after(shapes)
        steps: list[Step] = []
        made_by: dict[Layer, Symbol] = {}

        def inline(layer: Layer, values: list[Symbol], training: bool) -> Any:
            if isinstance(layer, Graph):
                for symbol, value in zip(layer.inputs, values, strict=True):
                    made_by.setdefault(symbol.node.layer if symbol.node else layer, value)
                values = layer.follow(
                    values,
                    lambda node, given: inline(
                        node.layer, given, training if node.training is None else node.training
                    ),
                )
            else:
                for part in layer.parts():
                    output = Symbol(part.shape_after([value.shape for value in values]))
                    steps.append(Step(part, tuple(values), output, training))
                    values = [output]
            made_by.setdefault(layer, values[0])
            return one_or_list(values)

        inputs = [Symbol(shape) for shape in shapes]
        outputs = inline(self, inputs, training)
        several = len(self.outputs) > 1
        return Program(
            tuple(inputs), tuple(steps), tuple(outputs if several else [outputs]), made_by
        )

    def forward(self, x: Any, training: bool) -> tuple[Any, Backward]:
        arrays = x if isinstance(x, tuple) else (x,)
        program = self.lower([(None, *one.shape[1:]) for one in arrays], training)
        values, walk_back = differentiable(program, watch=program.inputs).run(arrays)
        several = len(program.outputs) > 1

        def backward(dy: Any) -> Any:
            start: dict[Symbol, Array] = {}
            for symbol, d in zip(program.outputs, dy if several else [dy], strict=True):
                start[symbol] = start[symbol] + d if symbol in start else d
            found = walk_back(start)
            dx = tuple(
                found[symbol] if symbol in found else np.zeros_like(one)
                for symbol, one in zip(program.inputs, arrays, strict=True)
            )
            return dx if isinstance(x, tuple) else dx[0]

        return one_or_list([values[symbol] for symbol in program.outputs]), backward


def differentiable(program: Program, watch: Sequence[Symbol] = ()) -> Program:
    """`program`, set to find the gradients of its trainable weights and at the `watch`ed values.

    A step upstream of all of these keeps nothing for the backward pass: a frozen base is that.
    """
    learning = {
        step.output
        for step in program.steps
        if isinstance(step.layer, Layer) and step.layer.trainable_variables
    }
    return replace(
        program,
        watched=program.watched | set(watch),
        needs_gradient=downstream(program.steps, learning | set(watch)),
    )


def fits(shape: Shape, declared: Shape) -> bool:
    """Whether two shapes agree after the batch axis. None agrees with any size."""
    pairs = zip(shape[1:], declared[1:], strict=False)
    return len(shape) == len(declared) and all(a == b or None in (a, b) for a, b in pairs)


def _trace(inputs: Sequence[Symbol], outputs: Sequence[Symbol]) -> tuple[list[Node], list[Layer]]:
    """The calls in an order that they can run in, and the layers in Keras's order.

    Keras lists layers by their longest distance to an output, and breaks ties by which one a
    depth-first search from the outputs meets first. Its files number weights in that order.
    """
    ordered: dict[Node, None] = {}
    met: dict[Layer, None] = {}
    stack = [(symbol, False) for symbol in reversed(outputs)]
    while stack:
        symbol, inputs_done = stack.pop()
        node = symbol.node
        if node is None or node in ordered or (symbol in inputs and node.inputs):
            continue
        if not node.inputs and symbol not in inputs:
            raise ValueError(
                f"The outputs depend on {node.layer!r}, which is not in `inputs`. The layers of a "
                "nested model start from its own input: use Model(base.input, ...), or see their "
                "outputs with model.gradients(x, y, at=[name])."
            )
        if inputs_done:
            ordered[node] = None
        else:
            met[node.layer] = None
            stack += [(symbol, True), *((one, False) for one in reversed(node.inputs))]

    node_depth: Counter[Node | None] = Counter()
    depth: Counter[Layer] = Counter()
    for node in reversed(ordered):
        depth[node.layer] = max(depth[node.layer], node_depth[node])
        for symbol in node.inputs:
            node_depth[symbol.node] = max(node_depth[symbol.node], depth[node.layer] + 1)
    starts = [one.node.layer for one in inputs if one.node and not one.node.inputs]
    unused = [layer for layer in starts if layer not in met]
    layers = sorted([*unused, *met], key=lambda layer: -depth[layer])
    return [node for node in ordered if node.inputs], layers
