"""Keras's `keras.models` names."""

from minidl.saving import load_model, save_model
from minidl.saving.architecture import clone_model, model_from_json
from minidl.support.missing import fallback
from minidl.training.model import Model
from minidl.training.sequential import Sequential

__all__ = ["Model", "Sequential", "clone_model", "load_model", "model_from_json", "save_model"]

__getattr__ = fallback(__name__)
