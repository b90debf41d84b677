"""Keras's `keras.saving` names: a model to its file, and back."""

from typing import Any

from minidl.formats.model_file import read_notes, save
from minidl.formats.registry import (
    custom_object_scope,
    get_custom_objects,
    register_keras_serializable,
)
from minidl.saving.loading import load_model
from minidl.saving.objects import deserialize_keras_object, serialize_keras_object
from minidl.support.files import PathLike

__all__ = [
    "custom_object_scope",
    "deserialize_keras_object",
    "get_custom_objects",
    "load_model",
    "read_notes",
    "register_keras_serializable",
    "save",
    "save_model",
    "serialize_keras_object",
]


def save_model(model: Any, filepath: PathLike, overwrite: bool = True, **options: Any) -> None:
    """`model.save(filepath)`."""
    model.save(filepath, overwrite, **options)
