"""Keras offers ResNet50 under this name too."""

from minidl.applications.resnet50 import ResNet50, decode_predictions, preprocess_input

__all__ = ["ResNet50", "decode_predictions", "preprocess_input"]
