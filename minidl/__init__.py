"""A readable, checked and fast deep-learning framework in NumPy, with Keras's API."""

import importlib
import sys
from types import ModuleType

from minidl import (
    activations,
    callbacks,
    initializers,
    layers,
    losses,
    metrics,
    ops,
    optimizers,
    random,
    regularizers,
)
from minidl.graph.input_spec import InputSpec
from minidl.graph.variable import Variable
from minidl.layer import Layer
from minidl.layers import Input
from minidl.losses import Loss
from minidl.metrics import Metric
from minidl.optimizers import Optimizer
from minidl.support import missing
from minidl.support.version import __version__
from minidl.training.model import Model
from minidl.training.sequential import Sequential

__all__ = [
    "Input",
    "InputSpec",
    "Layer",
    "Loss",
    "Metric",
    "Model",
    "Optimizer",
    "Sequential",
    "Variable",
    "__version__",
    "activations",
    "callbacks",
    "initializers",
    "layers",
    "losses",
    "metrics",
    "models",
    "ops",
    "optimizers",
    "random",
    "regularizers",
]

_ON_FIRST_USE = (  # so that `import minidl` stays quick
    *("applications", "backend", "data", "datasets", "gradcheck", "preprocessing"),
    *("models", "saving", "utils", "workflow"),
)
sys.meta_path.append(missing.ModuleAdvice)


def __getattr__(name: str) -> ModuleType:
    if name in _ON_FIRST_USE:
        return importlib.import_module(f"minidl.{name}")
    return missing.fallback(__name__)(name)
