"""Keras's `keras.models` names."""

from minidl.saving import load_model
from minidl.training.model import Model, Sequential

__all__ = ["Model", "Sequential", "load_model"]
