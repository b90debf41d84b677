"""A readable, checked and fast deep-learning framework in NumPy, with Keras's API."""

import importlib
from types import ModuleType

from minidl import activations, callbacks, initializers, layers, losses, metrics, models, optimizers
from minidl.layer import Layer
from minidl.layers import Input
from minidl.support.version import __version__
from minidl.training.model import Model, Sequential

__all__ = [
    "Input",
    "Layer",
    "Model",
    "Sequential",
    "__version__",
    "activations",
    "callbacks",
    "initializers",
    "layers",
    "losses",
    "metrics",
    "models",
    "optimizers",
]

_INSTEAD = {
    "backend": " There is no session to clear. Compute with NumPy.",
    "datasets": " Pass NumPy arrays, or use minidl.utils.image_dataset_from_directory.",
    "ops": " Its arrays are NumPy's: compute with NumPy.",
    "preprocessing": " load_img and image_dataset_from_directory are in minidl.utils.",
    "regularizers": " To keep weights small, use optimizers.AdamW(weight_decay=...).",
}


def __getattr__(name: str) -> ModuleType:
    """Import the larger parts when they are first used, so that `import minidl` stays quick."""
    if name in ("applications", "data", "gradcheck", "saving", "utils", "workflow"):
        return importlib.import_module(f"minidl.{name}")
    raise AttributeError(f"minidl has no {name!r}.{_INSTEAD.get(name, '')}")
