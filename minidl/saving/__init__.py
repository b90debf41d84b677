"""The model file, a `.keras` archive that Keras opens too, and exports to other runtimes."""

from collections.abc import Callable
from typing import Any

from minidl.formats.exporting import export
from minidl.formats.model_file import load, load_weights, read_notes, save, save_weights

load_model: Callable[..., Any]  # Keras has it here too; model.py, which makes models, supplies it

__all__ = ["export", "load", "load_model", "load_weights", "read_notes", "save", "save_weights"]
