"""Keras's `keras.models` names."""

from minidl.saving import load_model, save_model
from minidl.support.missing import fallback
from minidl.training.model import Model
from minidl.training.sequential import Sequential

__all__ = ["Model", "Sequential", "load_model", "save_model"]

__getattr__ = fallback(__name__)
