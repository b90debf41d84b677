"""The values in a config as Keras's JSON: numbers, arrays, functions and configurable objects."""

import inspect
from types import EllipsisType
from typing import Any

import numpy as np

from minidl import initializers, layers, losses, metrics, optimizers, regularizers
from minidl.formats.registry import registered_name
from minidl.layer import Layer
from minidl.ops.operation import Operation
from minidl.support.arguments import Configurable

Entry = dict[str, Any]

BUILT_IN: dict[tuple[str, str], type] = {
    (module.__name__.replace("minidl", "keras"), kind.__name__): kind
    for module in (
        initializers,
        layers,
        losses,
        metrics,
        optimizers,
        optimizers.schedules,
        regularizers,
    )
    for kind in vars(module).values()
    if isinstance(kind, type)
    and issubclass(kind, Configurable)
    and kind.__module__.startswith(module.__name__)
}
_MODULE_OF = {kind: module for (module, _), kind in BUILT_IN.items()}


class ValueWriter:
    """Writes any argument. `for_export` leaves out all that only training needs."""

    def __init__(self, for_export: bool) -> None:
        self.for_export = for_export
        self.named: dict[str, Any] = {}  # the script's classes and functions that were written

    def _layer(self, layer: Layer) -> Entry:
        raise NotImplementedError

    def _name_of(self, thing: Any) -> str:
        self.named[name := registered_name(thing)] = thing
        return name

    def _dtype(self, dtype: str) -> str:
        return "float32" if self.for_export and dtype == "float64" else dtype

    def _object(self, thing: Configurable) -> Entry:
        kind, config = type(thing), thing.get_config()
        if kind not in _MODULE_OF:
            values = {key: self.value(value, tuples=True) for key, value in config.items()}
            return entry_of(kind.__module__, kind.__name__, values, self._name_of(kind))
        for key, value in list(config.items()):
            if key.endswith("_initializer") and type(value) not in _MODULE_OF:
                del config[key]  # its work is done, and Keras could not make it
            elif key == "dtype":
                config[key] = self._dtype(value)
        if kind is layers.RandomContrast and config["value_range"] == (0, 255):
            del config["value_range"]  # the default, and older versions of Keras lack the option
        return entry_of(_MODULE_OF[kind], kind.__name__, self.value(config))

    def value(self, value: Any, tuples: bool = False) -> Any:
        """`value` as JSON. With `tuples`, a tuple is marked so that it comes back as one."""
        match value:
            case np.generic():
                return value.item()
            case None | bool() | int() | float() | str():
                return value
            case Layer():
                return self._layer(value)
            case losses.FunctionLoss():
                return entry_of("builtins", "function", self._name_of(value.fn), "function")
            case Operation():
                return entry_of("keras.ops", "function", value.name, value.name)
            case slice():
                ends = {one: self.value(getattr(value, one)) for one in ("start", "stop", "step")}
                return {"class_name": "__slice__", "config": ends}
            case EllipsisType():
                return {"class_name": "__ellipsis__", "config": {}}
            case Configurable():
                return self._object(value)
            case np.ndarray():
                config = {"value": value.tolist(), "dtype": value.dtype.name}
                return {"class_name": "__numpy__", "config": config}
            case tuple() if tuples:
                config = {"value": self.value(list(value), tuples)}
                return {"class_name": "__tuple__", "config": config}
            case list() | tuple():
                return [self.value(one, tuples) for one in value]
            case dict() if all(isinstance(key, str) for key in value):
                return {key: self.value(one, tuples) for key, one in value.items()}
        if inspect.isfunction(value) and value.__name__.isidentifier():
            module = value.__module__.replace("minidl.activations", "keras.activations")
            return entry_of(module, "function", self._name_of(value), "function")
        raise ValueError(
            f"{value!r:.80} cannot be saved as an argument. Use numbers, text, lists, arrays, "
            "layers, named functions or dicts with text keys, or define get_config()."
        )


def entry_of(module: str, kind: str, config: Any, registered: str | None = None) -> Entry:
    return {"module": module, "class_name": kind, "config": config, "registered_name": registered}
