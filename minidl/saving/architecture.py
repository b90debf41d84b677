"""A model's layers and their connections, without its weights."""

import json
from collections.abc import Mapping
from typing import Any

from minidl.formats.versions import KERAS_VERSION, release
from minidl.formats.writer import Writer
from minidl.saving import older
from minidl.saving.reader import Reader
from minidl.training.model import Model


def model_from_json(json_string: str, custom_objects: Mapping[str, Any] | None = None) -> Model:
    """A model with new weights, from the text of `model.to_json()`."""
    config = json.loads(json_string)
    if not isinstance(config, dict) or not {"class_name", "config"} <= config.keys():
        raise ValueError(f"Expected the text that model.to_json() gives; got {json_string!r:.60}.")
    if release(config.get("keras_version", KERAS_VERSION)) < (3, 0):
        config = older.layer_entry(config)
    return Reader(custom_objects or {}, KERAS_VERSION).model(config)


def clone_model(model: Model) -> Model:
    """A model of the same layers, with new weights."""
    kinds = {type(layer) for layer in model.all_layers()}
    own = {kind.__name__: kind for kind in kinds if not kind.__module__.startswith("minidl.")}
    return Reader(own, KERAS_VERSION).model(Writer(model).config())
