"""A graph of calls, which is itself a layer: its `call` makes the same calls again."""

from collections import Counter
from typing import Any

from minidl.graph.conventions import required_arguments, shapes_of
from minidl.graph.symbols import Node, nodes_between, trace
from minidl.graph.tracing import naming
from minidl.layer import Layer, Shape, Symbol
from minidl.layers.input import Input, InputLayer
from minidl.layers.normalization import Rescaling
from minidl.support.trees import leaves, map_leaves, one_or_list, refill


class Graph(Layer):
    """The calls that lead from `inputs` to `outputs`. It has no backward code of its own.

    A subclass may define `call` instead. Its two ends then come from the first data.
    """

    _taken_names = Layer._taken_names | {"calls", "declared", "ends", "inputs", "layers", "outputs"}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.built_for: Any = None
        self.inputs: list[Symbol] = []
        self.outputs: list[Symbol] = []
        self.ends: tuple[Any, Any] = None, None  # the same two, as one symbol, a list or a dict
        self.calls: list[Node] = []  # each after the calls that it reads from
        self.declared = True  # False: `inputs` came from the first data, and other sizes may do
        self._layers: list[Layer] | None = None

    def connect(self, inputs: Any, outputs: Any) -> None:
        """Find the calls between the two ends."""
        nodes, met = nodes_between(leaves(inputs), leaves(outputs))
        layers = _in_keras_order(leaves(inputs), nodes, met)
        for name, count in Counter(layer.name for layer in layers).items():
            if count > 1:
                raise ValueError(f"{count} layers are named {name!r}; each needs its own name.")
        self._set_ends(inputs, outputs)
        self.calls, self._layers = [node for node in nodes if node.args], layers
        self.dtype = next((layer for layer in layers if layer.weights), [*layers, self][0]).dtype

    def _set_ends(self, *ends: Any) -> None:
        start, end = (one_or_list(one) if isinstance(one, list) else one for one in ends)
        self.built, self.ends, self.outputs = True, (start, end), leaves(end)
        self.inputs = leaves(start)  # last, since other threads take it as the sign to go ahead

    def build(self, input_shape: Any) -> None:
        """A subclass's layers are built when `call` first reaches them."""

    def start_from(self, shapes: Any) -> None:
        """Give a model that has no `Input` its shapes: those of one array, a list or a dict."""
        if not self.is_subclass:
            with naming(self, lambda: shapes):
                self.build(shapes)
            return
        start = inputs_for(shapes, self.dtype)
        self.declared = False
        self._set_ends(start, self(*start) if required_arguments(self) > 1 else self(start))

    def _after_build(self) -> None:
        """A script has called `build`: build a subclass's layers too, by tracing its `call`."""
        if self.is_subclass and self.built_for and required_arguments(self) == 1:
            self._connected()

    @property
    def is_subclass(self) -> bool:
        """Whether it is described by a `call` of its own, rather than by calls on an `Input`."""
        return type(self).call is not Graph.call

    def _inner_layers(self) -> list[Layer]:
        if not self.is_subclass:
            return list(self._layers or ())
        return list(dict.fromkeys([*(self._layers or ()), *super()._inner_layers()]))

    def call(self, inputs: Any, training: bool = False) -> Any:
        given = self.in_order(inputs)
        if found := trace.get():  # so that `gradients` can be asked about the input layers
            for symbol, value in zip(self.inputs, given, strict=True):
                found.made_by.setdefault(symbol.node and symbol.node.layer, value)
        self.check_input([(None, *one.shape[1:]) for one in given])
        known = dict(zip(self.inputs, given, strict=True))
        for node in self.calls:
            args, kwargs = refill((node.args, node.kwargs), map(known.get, node.inputs), Symbol)
            mode = {} if node.training is None else {"training": node.training}
            result = node.layer(*args, **kwargs, **mode)
            known.update(zip(node.outputs, leaves(result), strict=True))
        return map_leaves(known.get, self.ends[1])

    def in_order(self, given: Any) -> list[Any]:
        """Inputs in the order of `inputs`. A dict names them by its keys, or by their layers."""
        if not isinstance(given, dict):
            return leaves(given)
        if sorted(given) != sorted(names := self.input_names):
            raise ValueError(f"The inputs are named {names}; got {list(given)}.")
        return [given[name] for name in names]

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

    def arguments_for(self, inputs: list[Symbol]) -> tuple[Any, ...]:
        if self.is_subclass and len(inputs) == len(self.inputs) and required_arguments(self) < 2:
            return (refill(self.ends[0], inputs),)
        return super().arguments_for(inputs)

    @property
    def augments(self) -> bool:  # type: ignore[override]
        working = [one for one in self.layers if not isinstance(one, InputLayer | Rescaling)]
        return bool(working) and all(layer.augments for layer in working)

    @property
    def input(self) -> Any:
        return self._connected().ends[0]

    @property
    def output(self) -> Any:
        return self._connected().ends[1]

    @property
    def input_shape(self) -> Any:
        return shapes_of(self.input)

    @property
    def output_shape(self) -> Any:
        return shapes_of(self.output)

    @property
    def input_names(self) -> list[str]:
        return self._names(self.input, "input")

    @property
    def output_names(self) -> list[str]:
        """The keys of a dict of outputs, or else the names of the layers that make them."""
        return self._names(self.output, "output")

    def _names(self, end: Any, kind: str) -> list[str]:
        if isinstance(end, dict) and len(end) == len(leaves(end)):
            return sorted(end, key=str)
        names = [one.node.layer.name for one in leaves(end)]
        distinct = len(set(names)) == len(names) and not self.is_subclass
        return names if distinct else [f"{kind}_{at + 1}" for at in range(len(names))]

    def _connected(self) -> Any:
        if not self.inputs and self.built_for:
            self.start_from(self.built_for)
        if not self.inputs:
            advice = "call it on a batch" if self.is_subclass else "start it with Input(shape)"
            raise ValueError(f"{self!r} has no shapes yet: {advice}.")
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


def fits(shape: Shape, declared: Shape) -> bool:
    """Whether two shapes agree after the batch axis. None agrees with any size."""
    pairs = zip(shape[1:], declared[1:], strict=False)
    return len(shape) == len(declared) and all(a == b or None in (a, b) for a, b in pairs)


def inputs_for(shapes: Any, dtype: str) -> Any:
    """An `Input` for a batch's shape, or for each in a list or a dict."""
    if isinstance(shapes, dict):
        return {key: inputs_for(one, dtype) for key, one in shapes.items()}
    if isinstance(shapes[0], tuple | list):
        return [inputs_for(one, dtype) for one in shapes]
    return Input(tuple(shapes[1:]), dtype=dtype)


def _in_keras_order(inputs: list[Symbol], nodes: list[Node], met: list[Node]) -> list[Layer]:
    """The layers, in the order in which Keras's files number their weights.

    Keras lists them by their longest distance to an output, and breaks ties by which one a
    depth-first search from the outputs meets first. Operations count as distance only.
    """
    node_depth: Counter[Node | None] = Counter()
    depth: Counter[Layer] = Counter()
    for node in reversed(nodes):
        depth[node.layer] = max(depth[node.layer], node_depth[node])
        for symbol in node.inputs:
            node_depth[symbol.node] = max(node_depth[symbol.node], depth[node.layer] + 1)
    used = dict.fromkeys(node.layer for node in met if isinstance(node.layer, Layer))
    starts = [one.node.layer for one in inputs if one.node and not one.node.args]
    unused = [layer for layer in starts if layer not in used]
    return sorted([*unused, *used], key=lambda layer: -depth[layer])
