"""Keras's `keras.models` names."""

from minidl.training.model import Model, Sequential, load_model

__all__ = ["Model", "Sequential", "load_model"]
