"""Keras's `keras.saving` names: a model to its `.keras` file, and back."""

from minidl.formats.model_file import read_notes, save
from minidl.saving.loading import load_model

__all__ = ["load_model", "read_notes", "save"]
