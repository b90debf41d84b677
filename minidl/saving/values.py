"""The values in a config, from Keras's JSON. Classes come from a table, or from the caller."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from minidl import activations, layers
from minidl.formats import operations, registry, versions
from minidl.formats.values import BUILT_IN, Entry
from minidl.layer import Layer
from minidl.support.arguments import Configurable


@dataclass
class Reference:
    """A reference to the output of a call."""

    history: list[Any]


class ValueReader:
    """Reads any argument. Nothing that a file names is ever imported."""

    def __init__(self, custom_objects: Mapping[str, Any]) -> None:
        self.custom = {**registry.get_custom_objects(), **custom_objects}

    def _layer(self, entry: Entry) -> Layer:
        raise NotImplementedError

    def _own(self, entry: Entry) -> Any:
        """The caller's class for an entry, if there is one."""
        return self.custom.get(entry["class_name"]) or self.custom.get(
            entry.get("registered_name", "")
        )

    def _lambda(self, config: Entry) -> Any:
        """A Lambda's function. Keras stores the machine code of one without a name: never run."""
        entry = config["function"]
        if not isinstance(entry, dict):  # Keras 2 wrote a function's name, or a list with its code
            entry = {"class_name": "function" if isinstance(entry, str) else "", "config": entry}
        if config.get("name") in self.custom and entry["class_name"] != "function":
            return self.custom[config["name"]]
        if entry["class_name"] == "Functional":
            graph: Any = self._layer(entry)
            graph.declared = False
            return lambda inputs: graph.call(inputs)
        if entry["class_name"] == "function" and callable(function := self.value(entry)):
            return function
        wanted = entry["config"] if entry["class_name"] == "function" else config.get("name")
        raise ValueError(
            f"its Lambda {config.get('name')!r:.80} needs a function, and minidl runs no code from "
            f"a file. Give it in custom_objects={{{wanted!r:.80}: ...}}."
        )

    def _object(self, entry: Entry) -> Any:
        name, module = entry["class_name"], entry.get("module", "")
        built_in = BUILT_IN.get((module, name))
        kind = built_in or self._own(entry)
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
                    config[key] = self.value(value)
            elif kind is layers.Lambda and key == "function":
                config[key] = self._lambda(entry["config"])
            elif built_in and key.endswith("_constraint") and isinstance(value, dict):
                config[key] = value["class_name"]  # so that it is refused by name
            elif not (built_in and _needless(kind, key, value)):
                config[key] = self.value(value)
        try:
            return kind.from_config(config)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{name} {config.get('name')!r:.80}: {error}") from error

    def value(self, value: Any) -> Any:
        match value:
            case {"class_name": "__tuple__", "config": {"value": items}}:
                return tuple(self.value(items))
            case {"class_name": "__numpy__" | "__tensor__", "config": dict(config)}:
                if np.dtype(config["dtype"]).kind not in "biuf":
                    raise ValueError(
                        f"it holds an array of {config['dtype']!r:.80}, not of numbers."
                    )
                return np.array(config["value"], config["dtype"])
            case {"class_name": "__keras_tensor__", "config": {"keras_history": list(history)}}:
                return Reference(history)
            case {"class_name": "__slice__", "config": dict(config)}:
                return slice(*(self.value(config[one]) for one in ("start", "stop", "step")))
            case {"class_name": "__ellipsis__"}:
                return ...
            case {"class_name": "function", "config": str(name), "module": "keras.ops"}:
                return operations.by_name(name)
            case {"class_name": "function", "config": str(name), "module": "keras.activations"}:
                return activations.get(name)
            case {"class_name": "function", "config": str(name)}:
                return self.custom.get(name, name)  # built-in ones are known by name
            case {"class_name": str(name), "config": dict()}:
                kind = self._own(value)
                own = isinstance(kind, type) and issubclass(kind, Layer)
                layer = own or name in ("Functional", "Sequential")
                layer = layer or value.get("module") == "keras.layers"
                return self._layer(value) if layer else self._object(value)
            case dict():
                return {key: self.value(one) for key, one in value.items()}
            case list():
                return [self.value(one) for one in value]
        return value


def _needless(kind: type, key: str, value: Any) -> bool:
    """Whether this is an option that minidl lacks, and that changes nothing in a saved model."""
    if key == "dtype":  # every input is converted to the model's type
        return not issubclass(kind, Layer) or (kind is layers.InputLayer and value != "float64")
    if key == "value_range":  # Keras up to 3.5 writes one here, and never uses it
        return kind is layers.RandomRotation
    return key in ("label_smoothing", "input_axes", "output_axes") and not value
