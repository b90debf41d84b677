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


def model_from_config(
    config: Mapping[str, Any], custom_objects: Mapping[str, Any] | None = None
) -> Model:
    """A model with new weights, from what `model.get_config()` gave."""
    kind = "Functional" if "input_layers" in config else "Sequential"
    return Reader(custom_objects or {}, KERAS_VERSION).model({"class_name": kind, "config": config})


def clone_model(model: Model) -> Model:
    """A model of the same layers, with new weights."""
    writer = Writer(model)
    config = writer.config()
    return Reader(writer.named, KERAS_VERSION).model(config)
