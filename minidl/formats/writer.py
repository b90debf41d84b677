"""A model as Keras's config.json.

Keras lets `base(x, training=False)` spill into every later layer, which turns the head's dropout
off. So that flag is left out, and its effect written instead: beneath it batch norm is frozen and
dropout has rate 0. minidl.json keeps the real settings.
"""

import inspect
import re
import zlib
from collections import Counter
from typing import Any, TypeGuard

import numpy as np

from minidl import layers
from minidl.formats import operations
from minidl.formats.values import Entry, ValueWriter, entry_of
from minidl.graph.conventions import keywords, shapes_of
from minidl.layer import Layer, Symbol, Weight
from minidl.layers.graph import Graph, inputs_for
from minidl.ops.bound import BoundOperation
from minidl.ops.operation import Operation
from minidl.support.trees import map_leaves

History = dict[Symbol, list[Any]]  # the (layer, call, output) that makes each symbol

# The settings with which a layer that is in training acts as it does outside it.
_IN_INFERENCE: dict[type, Entry] = {
    layers.BatchNormalization: {"trainable": False},
    layers.Dropout: {"rate": 0.0},
    layers.SpatialDropout2D: {"rate": 0.0},
    layers.GaussianNoise: {"stddev": 0.0},
}


def is_graph(thing: object) -> TypeGuard[Graph]:
    """Whether a file describes it by its layers. One with a `call` is described by its class."""
    return isinstance(thing, Graph) and not thing.is_subclass


def class_name(thing: object) -> str:
    """The name of its class in a file."""
    if is_graph(thing):
        return "Sequential" if "_chain" in vars(thing) else "Functional"
    return type(thing).__name__


class Writer(ValueWriter):
    """Describes one model: its layers, and the calls between them."""

    def __init__(self, model: Graph, for_export: bool = False) -> None:
        super().__init__(for_export)
        self.model = model
        for graph in (one for one in model.all_layers() if is_graph(one)):
            for name, count in Counter(one.name for one in graph.layers).items():
                if count > 1:
                    raise ValueError(
                        f"{count} layers were renamed {name!r}; give each its own name."
                    )
        self._training = layers_in_training(model, True)
        self._entries: dict[Layer, Entry] = {}
        self._calls: Counter[Layer] = Counter()  # Keras numbers a layer's calls across all models

    def config(self) -> Entry:
        entry = self._layer(self.model)
        if is_graph(self.model):
            entry["config"]["trainable"] |= bool(self.model.trainable_variables)
        else:
            entry["build_config"] = {"input_shape": self.value(shapes_of(self.model.input))}
        if getattr(self.model, "optimizer", None) and not self.for_export:
            parts = ("optimizer", "loss", "loss_weights", "metrics")
            entry["compile_config"] = {one: self.value(getattr(self.model, one)) for one in parts}
        return entry

    def trained_in_keras(self) -> list[Weight]:
        """The weights that Keras will expect optimizer state for."""
        fixed = {w for one in self.model.all_layers() if self._fixed(one) for w in one.weights}
        return [weight for weight in self.model.trainable_variables if weight not in fixed]

    def _fixed(self, layer: Layer) -> bool:
        return type(layer) in _IN_INFERENCE and layer not in self._training

    def _layer(self, layer: Layer) -> Entry:
        if first := self._entries.get(layer):
            first.setdefault("shared_object_id", list(self._entries).index(layer) + 1)
            return {key: first[key] for key in first if key not in ("inbound_nodes", "first_node")}
        name = keras_name(layer)
        if is_graph(layer):
            entry = self._chain(layer) if class_name(layer) == "Sequential" else self._graph(layer)
        elif self.for_export and isinstance(layer, layers.RandomCrop):
            config = {"height": layer.height, "width": layer.width, "crop_to_aspect_ratio": True}
            entry = entry_of("keras.layers", "Resizing", config)
        elif self.for_export and (layer.augments or isinstance(layer, layers.Dropout)):
            entry = entry_of("keras.layers", "Identity", {})
        elif self.for_export and type(layer) is layers.Normalization:
            mean, deviation = layer.statistics(float)  # in ONNX, Keras's would become extra inputs
            config = {"scale": (1 / deviation).tolist(), "offset": (-mean / deviation).tolist()}
            entry = entry_of("keras.layers", "Rescaling", config)
        elif type(layer) is layers.Lambda:
            entry = self._lambda(layer)
        else:
            entry = self._object(layer)
        if entry["module"].startswith("keras"):
            entry["config"] |= {"name": name, "trainable": layer.trainable}
        elif self.for_export:
            raise ValueError(
                f"{layer!r} is written in NumPy, so Keras cannot export it. Build the model from "
                "minidl's own layers."
            )
        if layer.weights and not any(weight.trainable for weight in layer.weights):
            entry["config"] |= {"trainable": False} if entry["module"] == "keras.layers" else {}
        if self._fixed(layer) and not self.for_export:
            entry["config"] |= _IN_INFERENCE[type(layer)]
        if entry["class_name"] == "SpatialDropout2D":  # Keras's takes no such argument
            entry["config"].pop("trainable", None)
        self._entries[layer] = entry
        entry["name"] = name
        return entry

    def _lambda(self, layer: Any) -> Entry:
        """A function without a name is written as the operations that it makes."""
        function, arguments = layer.function, layer.arguments
        named = isinstance(function, Operation) or (
            inspect.isfunction(function) and function.__name__.isidentifier()
        )
        if self.for_export or not named:
            function, arguments = Graph(name=f"{keras_name(layer)}_function"), {}
            start = inputs_for(layer.built_for, layer.dtype)
            function.connect(start, layer.call(start))
            has_mode = (type(one) in _IN_INFERENCE or one.augments for one in function.all_layers())
            needs_mode = not self.for_export and any(has_mode)
            if function.weights or needs_mode or "training" in keywords(layer.function):
                raise ValueError(f"{layer!r} cannot be saved. Give it a function made with def.")
        shape = None if callable(layer.output_shape) else layer.output_shape
        config = {"function": function, "output_shape": shape, "arguments": arguments}
        return entry_of("keras.layers", "Lambda", self.value(config | {"dtype": layer.dtype}, True))

    def _chain(self, model: Graph) -> Entry:
        if not model.inputs:  # a subclass holds it, and has not called it
            return entry_of("keras", "Sequential", {"layers": list(map(self._layer, model.layers))})
        shape = model.inputs[0].shape
        if model.augments and not model.declared:  # it may be called on other sizes too
            shape = (*[None] * (len(shape) - 1), shape[-1])
        start = self._input(f"{keras_name(model)}_input", shape, model.dtype)
        entry = entry_of(
            "keras", "Sequential", {"layers": [start, *map(self._layer, model.layers)]}
        )
        self._calls.update(model.layers)
        return entry | {"build_config": {"input_shape": list(shape)}}

    def _graph(self, model: Graph) -> Entry:
        entries: list[Entry] = []
        history: History = {}
        for index, symbol in enumerate(model.inputs):  # one may be the output of an outer layer
            source = symbol.node.layer if symbol.node and not symbol.node.args else None
            name = keras_name(source) if source else f"{keras_name(model)}_input_{index}"
            entries.append(self._input(name, symbol.shape, model.dtype) | {"inbound_nodes": []})
            history[symbol] = [name, 0, 0]
        called: dict[Any, Entry] = {
            one: self._layer(one) for one in model.layers if not is_input(one)
        }
        for layer, entry in called.items():
            entry["inbound_nodes"] = []
            if self._calls[layer]:
                entry["first_node"] = self._calls[layer]
        for at, node in enumerate(model.calls):
            if isinstance(node.layer, BoundOperation):
                called[node.layer] = self._operation(
                    node.layer, f"{node.layer.name}_op_{at}", history
                )
            else:
                always = {"training": True} if node.training and not self.for_export else {}
                call = self._call(node.args, node.kwargs | always, history)
                called[node.layer]["inbound_nodes"].append(call)
            for index, symbol in enumerate(node.outputs):
                name = called[node.layer]["name"]
                history.setdefault(symbol, [name, self._calls[node.layer], index])
            self._calls[node.layer] += isinstance(node.layer, Layer)
        nested = {one["name"] for one in called.values() if one["class_name"] == "Functional"}

        def end(symbol: Symbol) -> list[Any]:
            """Here alone, Keras counts a nested functional model's calls from 1."""
            name, call, index = history[symbol]
            return [name, call + (name in nested), index]

        config = {
            "layers": [*entries, *called.values()],
            "input_layers": self.value(map_leaves(end, model.input)),
            "output_layers": self.value(map_leaves(end, model.output)),
        }
        return entry_of("keras.src.models.functional", "Functional", config)

    def _input(self, name: str, shape: tuple[Any, ...], dtype: str) -> Entry:
        config = {"batch_shape": shape, "dtype": self._dtype(dtype), "name": name}
        return entry_of("keras.layers", "InputLayer", self.value(config)) | {"name": name}

    def _operation(self, bound: BoundOperation, name: str, history: History) -> Entry:
        module, kind, config, args, kwargs = operations.describe(bound)
        if self.for_export and module == operations.OWN_MODULE:
            raise ValueError(f"Keras cannot export {bound!r} with a size that is not yet known.")
        entry = entry_of(module, kind, self.value(config) | {"name": name}, kind)
        return entry | {"name": name, "inbound_nodes": [self._call(args, kwargs, history)]}

    def _call(self, args: Any, kwargs: Entry, history: History) -> Entry:
        def spelled(leaf: Any) -> Any:
            if isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f":
                return leaf.astype(self._dtype(self.model.dtype))
            if not isinstance(leaf, Symbol):
                return leaf
            config = {"shape": leaf.shape, "dtype": self._dtype(leaf.dtype)}
            config["keras_history"] = history[leaf]
            return {"class_name": "__keras_tensor__", "config": config}

        return self.value(map_leaves(spelled, {"args": args, "kwargs": kwargs}))


def is_input(layer: Layer) -> bool:
    return isinstance(layer, layers.InputLayer)


def keras_name(layer: Layer) -> str:
    """The layer's name, or a stand-in for one that TensorFlow would refuse."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", layer.name):
        return layer.name
    return f"layer_{zlib.crc32(ascii(layer.name).encode()):08x}"


def layers_in_training(layer: Layer, training: bool) -> set[Layer]:
    """The layers that `fit` calls in training mode at least once."""
    if not is_graph(layer):
        return set(layer.all_layers() if training else ())
    nodes = (one for one in layer.calls if isinstance(one.layer, Layer))
    calls = {(one.layer, training if one.training is None else one.training) for one in nodes}
    return set().union(*(layers_in_training(*call) for call in calls))
