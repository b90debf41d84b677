"""Keras's `keras.models` names."""

from minidl.model import Model, Sequential, load_model

__all__ = ["Model", "Sequential", "load_model"]
