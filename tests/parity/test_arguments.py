"""A call written for Keras means the same here: the same positions, and the same defaults."""

import inspect

import keras
import pytest

import minidl
from tests.parity.compare import public_classes

ABSTRACT = ("Callback", "Initializer", "Layer", "Loss", "Metric", "Optimizer")
MODULES = ("callbacks", "initializers", "layers", "losses", "metrics", "optimizers")
CLASSES = [
    (module, name)
    for module in MODULES
    for name in sorted(public_classes(getattr(minidl, module), *ABSTRACT))
]


@pytest.mark.parametrize(("module", "name"), CLASSES)
def test_positions_and_defaults(module, name):
    ours, theirs = (
        inspect.signature(getattr(getattr(library, module), name).__init__).parameters
        for library in (minidl, keras)
    )
    positional = [key for key, one in ours.items() if one.kind == one.POSITIONAL_OR_KEYWORD]
    assert positional == list(theirs)[: len(positional)]
    for key in ours.keys() & theirs.keys() - {"name"}:
        default = ours[key].default
        assert theirs[key].default in (default, (default, default), inspect.Parameter.empty), key
