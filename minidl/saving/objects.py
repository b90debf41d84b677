"""One layer, initializer or the like as JSON, and back: what a script's `get_config` calls."""

from collections.abc import Mapping
from typing import Any

from minidl.formats.versions import KERAS_VERSION
from minidl.formats.writer import Writer
from minidl.layers.graph import Graph
from minidl.saving.reader import Reader


def serialize_keras_object(obj: Any) -> Any:
    """`obj` as it stands in a model file, without its weights."""
    return Writer(obj if isinstance(obj, Graph) else Graph(name="holder")).value(obj)


def deserialize_keras_object(config: Any, custom_objects: Mapping[str, Any] | None = None) -> Any:
    """The object that `config` describes. One that is made already stands for itself."""
    return Reader(custom_objects or {}, KERAS_VERSION).value(config)
