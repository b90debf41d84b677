"""A model from Keras's config.json: its layers, and the calls between them."""

import graphlib
from collections.abc import Mapping
from typing import Any

from minidl.formats import operations, versions
from minidl.formats.values import Entry
from minidl.formats.writer import is_input
from minidl.graph.conventions import parameters
from minidl.layer import Layer
from minidl.layers.graph import Graph
from minidl.saving.values import Reference, ValueReader
from minidl.support.trees import leaves, refill
from minidl.training.model import Model
from minidl.training.sequential import Sequential

MAX_NESTING = 20  # of models within models
MAX_CALLS = 10_000  # of layers, counting a nested model's each time that it is called
_ENTRIES_A_CALL = 100  # so many entries in a layer's config count as one more call


class Reader(ValueReader):
    """Builds the model that a config describes."""

    def __init__(self, custom_objects: Mapping[str, Any], version: str) -> None:
        super().__init__(custom_objects)
        self._writes_defaults = versions.release(version) < (3, 16)
        self._shared: dict[int, Layer] = {}
        self._sizes: dict[Layer, int] = {}
        self._depth = self._work = 0

    def model(self, entry: Entry) -> Any:
        model = self._layer(entry)
        if not isinstance(model, Model):
            raise ValueError(f"it holds {model!r:.80}, which is not a model.")
        if not model.inputs and (shapes := (entry.get("build_config") or {}).get("input_shape")):
            model.start_from(_any_batch(shapes))
        if not model.inputs:
            raise ValueError("its model has no input shape: it was saved before being built.")
        return model

    def compile(self, model: Any, config: Entry) -> None:
        """Compile `model` as it was when it was saved."""
        try:
            match config.get("optimizer"):  # loss scaling is needed only in half precision
                case {"class_name": "LossScaleOptimizer", "config": {"inner_optimizer": inner}}:
                    config = config | {"optimizer": inner}
            options = {key: self.value(value) for key, value in config.items()}
            for key in ("jit_compile", "steps_per_execution"):  # only Keras's speed depends on them
                options.pop(key, None)
            model.compile(**options)
        except ValueError as error:
            raise ValueError(
                f"{error} Give your own in custom_objects, or to open it uncompiled, pass "
                "compile=False."
            ) from error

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
            model.start_from(_any_batch(shape))
        self._sizes[model] = size
        return model

    def _graph(self, entry: Entry) -> Layer:
        config = entry["config"]
        entries = {one.get("name") or one["config"]["name"]: one for one in config["layers"]}
        made = {name: self._layer_or_operation(one) for name, one in entries.items()}
        nodes = {
            (name, index): node
            for name, one in entries.items()
            for index, node in enumerate(one["inbound_nodes"], one.get("first_node", 0))
        }
        size = self._count([made[name] for name, _ in nodes])
        sources = {key: self._sources(key[0], node) for key, node in nodes.items()}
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
            call = self.value({"args": nodes[key]["args"], "kwargs": nodes[key]["kwargs"]})
            call = refill(call, given, Reference)
            options = (
                self._options(layer, call["kwargs"]) if isinstance(layer, Layer) else call["kwargs"]
            )
            results[key] = leaves(layer(*call["args"], **options))

        used = {key for earlier in before.values() for key in earlier}

        def ends(tree: Any) -> Any:
            if isinstance(tree, dict):
                return {key: ends(branch) for key, branch in tree.items()}
            if not isinstance(tree[0], str):
                return [ends(branch) for branch in tree]
            name, call, index = tree
            used.add(key := (name, call - (entries[name]["class_name"] == "Functional")))
            return results[key][index]

        inputs, outputs = ends(config["input_layers"]), ends(config["output_layers"])
        model = Model(inputs, outputs, name=config.get("name"))
        if nodes.keys() - used:  # as when Keras 3.2 saves a layer that is called twice
            raise ValueError(
                "some of its calls lead to no output, so its connections were written wrongly. "
                "Build the model in code, and use load_weights."
            )
        self._sizes[model] = size
        return model

    def _sources(self, name: str, node: Entry) -> list[Any]:
        """The (layer, call, output) of each tensor that a call takes."""
        call = self.value({"args": node["args"], "kwargs": node["kwargs"]})
        if not (tensors := leaves(call, Reference)):
            raise ValueError(
                f"{name!r:.80} is called on something other than the outputs of layers."
            )
        return [one.history for one in tensors]

    def _layer_or_operation(self, entry: Entry) -> Any:
        if operations.is_operation(entry):
            return operations.caller_of(entry["class_name"], self.value(entry["config"]))
        return self._layer(entry)

    def _options(self, layer: Layer, given: Entry) -> Entry:
        """The named arguments of a call, without those that Keras writes for no reason."""
        options = {
            name: value
            for name, value in given.items()
            if any(one is not None for one in leaves(value))
        }
        training = options.pop("training", None)
        unknown = [name for name in options if name not in parameters(type(layer).call)]
        if unknown or training not in (None, True, False):
            name = next(iter(unknown), "training")
            raise ValueError(f"{layer!r} is called with {name}=, which is not supported.")
        if self._writes_defaults and not isinstance(layer, Graph) and training == layer.augments:
            return options  # older versions write each layer's default here, and then override it
        return options | {"training": training}


def _any_batch(shapes: Any) -> Any:
    """Shapes from a file, as tuples. Keras keeps the size of the first batch that it saw."""
    if isinstance(shapes, dict):
        return {key: _any_batch(one) for key, one in shapes.items()}
    return list(map(_any_batch, shapes)) if isinstance(shapes[0], list) else (None, *shapes[1:])
