"""A model from Keras's config.json. Classes come from a fixed table: nothing is ever imported."""

import graphlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from minidl import layers
from minidl.formats import versions
from minidl.formats.writer import BUILT_IN, Entry, is_input
from minidl.layer import Layer, Symbol, one_or_list
from minidl.layers.graph import Graph
from minidl.support.arguments import Configurable
from minidl.training.model import Model, Sequential

MAX_NESTING = 20  # of models within models
MAX_CALLS = 10_000  # of layers, counting a nested model's each time that it is called
_ENTRIES_A_CALL = 100  # so many entries in a layer's config count as one more call

# Keras records a + b and a * b as operations, which here are the layers of the same names.
KNOWN = BUILT_IN | {
    ("keras.src.ops.numpy", kind.__name__): kind for kind in (layers.Add, layers.Multiply)
}


class Reader:
    """Builds the model that a config describes."""

    def __init__(self, custom_objects: Mapping[str, Any], version: str) -> None:
        self.custom = custom_objects
        self._writes_defaults = versions.release(version) < (3, 16)
        self._shared: dict[int, Layer] = {}
        self._sizes: dict[Layer, int] = {}
        self._depth = self._work = 0

    def model(self, entry: Entry) -> Any:
        if entry["class_name"] not in ("Functional", "Sequential"):
            raise ValueError(
                f"it holds a {entry['class_name']!r:.80}, and only Sequential and functional "
                "models can be read."
            )
        model = self._layer(entry)
        if not model.built:
            raise ValueError("its model has no input shape: it was saved before being built.")
        return model

    def compile(self, model: Any, config: Entry) -> None:
        """Compile `model` as it was when it was saved."""
        try:
            match config.get("optimizer"):  # loss scaling is needed only in half precision
                case {"class_name": "LossScaleOptimizer", "config": {"inner_optimizer": inner}}:
                    config = config | {"optimizer": inner}
            options = {key: self._value(value) for key, value in config.items()}
            for key in ("jit_compile", "steps_per_execution"):  # only Keras's speed depends on them
                options.pop(key, None)
            if isinstance(options.get("loss"), list):
                options["loss"] = one_or_list(options["loss"])
            model.compile(**options)
        except ValueError as error:
            raise ValueError(f"{error} To open it uncompiled, pass compile=False.") from error

    def _layer(self, entry: Entry) -> Layer:
        if (key := entry.get("shared_object_id")) in self._shared:
            return self._shared[key]
        self._depth += 1
        if self._depth > MAX_NESTING + 1:
            raise ValueError(f"its models are nested more than {MAX_NESTING} deep, the limit.")
        make = {"Sequential": self._chain, "Functional": self._graph}.get(entry["class_name"])
        layer = (make or self._object)(entry)
        if not isinstance(layer, Layer) or not isinstance(layer.name, str):
            raise ValueError(f"{entry['class_name']!r:.80} stands where a named layer should.")
        if make:  # the setter would overwrite the flags of the layers inside
            layer._trainable = bool(entry["config"].get("trainable", True))
        else:  # a layer may go through its lists of numbers at every call
            self._sizes[layer] = 1 + str(entry["config"]).count(",") // _ENTRIES_A_CALL
        self._depth -= 1
        if key is not None:
            self._shared[key] = layer
        return layer

    def _count(self, called: list[Layer]) -> int:
        """How many layers run in these calls. A few nested models could stand for billions."""
        size = sum(self._sizes.get(layer, 1) for layer in called)
        self._work += size  # each level of nesting checks the shapes beneath it again
        if size > MAX_CALLS or self._work > MAX_CALLS * (MAX_NESTING + 1):
            raise ValueError(
                f"it calls more than {MAX_CALLS:,} layers, which is the limit; each "
                f"{_ENTRIES_A_CALL} entries in a layer's options count as one more."
            )
        return max(size, 1)

    def _chain(self, entry: Entry) -> Layer:
        chain = [self._layer(one) for one in entry["config"]["layers"]]
        shape = (entry.get("build_config") or {}).get("input_shape")
        if chain and is_input(chain[0]):
            shape = chain.pop(0).output.shape
        size = self._count(chain)
        if any(map(is_input, chain)) or len(set(chain)) < len(chain):
            raise ValueError("a Sequential model in it repeats a layer, or has a second input.")
        model = Sequential(name=entry["config"].get("name"))
        model._chain, model.declared = chain, self._depth == 1  # `add` would reconnect each time
        if shape:
            model.shape_after([tuple(shape)])
        self._sizes[model] = size
        return model

    def _graph(self, entry: Entry) -> Layer:
        config = entry["config"]
        entries = {one.get("name") or one["config"]["name"]: one for one in config["layers"]}
        made = {name: self._layer(one) for name, one in entries.items()}
        nodes = {
            (name, index): node
            for name, one in entries.items()
            for index, node in enumerate(one["inbound_nodes"], one.get("first_node", 0))
        }
        size = self._count([made[name] for name, _ in nodes])
        sources = {key: _sources(key[0], node) for key, node in nodes.items()}
        if sum(map(len, sources.values())) > 10 * MAX_CALLS:
            raise ValueError(f"it has more than {10 * MAX_CALLS:,} connections, the limit.")
        results = {(name, 0): [layer.output] for name, layer in made.items() if is_input(layer)}
        before = {key: [tuple(one[:2]) for one in found] for key, found in sources.items()}
        try:
            order = list(graphlib.TopologicalSorter(before).static_order())
        except graphlib.CycleError as error:
            raise ValueError("its layers are connected in a loop.") from error
        for key in (key for key in order if key in nodes):
            layer = made[key[0]]
            if is_input(layer):
                raise ValueError(f"{layer!r} is called as if it were no input.")
            given = [results[name, call][index] for name, call, index in sources[key]]
            outputs = layer(one_or_list(given), training=self._flag(layer, nodes[key]))
            results[key] = outputs if isinstance(outputs, list) else [outputs]

        def ends(tree: Any) -> list[Symbol]:
            if isinstance(tree, dict):
                return ends([tree[key] for key in sorted(tree)])
            if not isinstance(tree[0], str):
                return [symbol for branch in tree for symbol in ends(branch)]
            name, call, index = tree
            return [results[name, call - (entries[name]["class_name"] == "Functional")][index]]

        inputs, outputs = ends(config["input_layers"]), ends(config["output_layers"])
        model = Model(inputs, outputs, name=config.get("name"))
        self._sizes[model] = size
        return model

    def _flag(self, layer: Layer, node: Entry) -> bool | None:
        """The `training` argument of a call."""
        options = dict(node["kwargs"])
        training, mask = options.pop("training", None), options.pop("mask", None)
        if masked := any(mask) if isinstance(mask, list) else mask:
            options["mask"] = masked
        if options or training not in (None, True, False):
            name = next(iter(options), "training")
            raise ValueError(f"{layer!r} is called with {name}=, which is not supported.")
        if self._writes_defaults and not isinstance(layer, Graph) and training == layer.augments:
            return None  # older versions write each layer's default here, and then override it
        return training

    def _object(self, entry: Entry) -> Any:
        name, module = entry["class_name"], entry.get("module", "")
        built_in = KNOWN.get((module, name))
        kind = built_in or self.custom.get(name)
        if not (isinstance(kind, type) and issubclass(kind, Configurable)):
            raise ValueError(
                f"it uses {name!r:.80} (from {module!r:.80}), which minidl does not have. Give a "
                f"class of your own for it in custom_objects={{{name!r:.80}: ...}}."
            )
        config = {}
        for key, value in entry["config"].items():
            if key == "dtype" and isinstance(value, dict):
                value = value["config"]["name"]
            if key == "dtype" and value in versions.HALF_PRECISION:
                value = "float32"
            if built_in and key.endswith("_initializer"):
                with suppress(ValueError):  # one that minidl lacks has done its work already
                    config[key] = self._value(value)
            elif built_in and isinstance(value, dict) and _is_class(value):
                config[key] = value["class_name"]  # such as a regularizer: it is refused by name
            elif not (built_in and _needless(kind, key, value)):
                config[key] = self._value(value)
        try:
            return getattr(kind, "from_config", lambda config: kind(**config))(config)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{name} {config.get('name')!r:.80}: {error}") from error

    def _value(self, value: Any) -> Any:
        match value:
            case {"class_name": "__tuple__", "config": {"value": items}}:
                return tuple(self._value(items))
            case {"class_name": "__numpy__" | "__tensor__", "config": dict(config)}:
                if np.dtype(config["dtype"]).kind not in "biuf":
                    raise ValueError(
                        f"it holds an array of {config['dtype']!r:.80}, not of numbers."
                    )
                return np.array(config["value"], config["dtype"])
            case {"class_name": "function", "config": str(name)}:
                return self.custom.get(name, name)  # built-in ones are known by name
            case {"class_name": str(name), "config": dict()}:
                kind = self.custom.get(name)
                own = isinstance(kind, type) and issubclass(kind, Layer)
                layer = own or name in ("Functional", "Sequential")
                layer = layer or value.get("module") == "keras.layers"
                return self._layer(value) if layer else self._object(value)
            case dict():
                return {key: self._value(one) for key, one in value.items()}
            case list():
                return [self._value(one) for one in value]
        return value


def _is_class(value: Entry) -> bool:
    return "module" in value and value["class_name"] != "function"


def _needless(kind: type, key: str, value: Any) -> bool:
    """Whether this is an option that minidl lacks, and that changes nothing in a saved model."""
    if key == "dtype":  # every input is converted to the model's type
        return not issubclass(kind, Layer) or (kind is layers.InputLayer and value != "float64")
    if key == "value_range":  # Keras up to 3.5 writes one here, and never uses it
        return kind is layers.RandomRotation
    return key in ("label_smoothing", "input_axes", "output_axes") and not value


def _sources(name: str, node: Entry) -> list[Any]:
    """The (layer, call, output) of each tensor that a call takes."""
    given = node["args"][0] if len(node["args"]) == 1 else node["args"]
    if isinstance(given, dict) and given.get("class_name") == "__tuple__":
        given = given["config"]["value"]
    elif isinstance(given, dict) and "class_name" not in given:
        given = [given[key] for key in sorted(given)]
    tensors: list[Any] = given if isinstance(given, list) else [given]
    kinds = {isinstance(one, dict) and one["class_name"] for one in tensors}
    if kinds != {"__keras_tensor__"}:
        raise ValueError(f"{name!r:.80} is called on something other than the outputs of layers.")
    return [one["config"]["keras_history"] for one in tensors]
