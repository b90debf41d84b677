"""Refusing to train a model that uses a layer which it does not hold."""

from minidl.graph.backprop import Program
from minidl.layer import Layer


def refuse_strays(model: Layer, program: Program) -> None:
    """Such a layer is in nobody's `trainable_variables`, so it would keep its random weights."""
    held = set(model.weights)
    for layer in (one.layer for one in program.instructions if isinstance(one.layer, Layer)):
        if not held.issuperset(layer.trainable_variables):
            raise ValueError(
                f"{model!r} uses {layer!r} without holding it, so that layer would never be "
                "trained or saved. Make it in __init__ or build, and keep it in an attribute, a "
                "list or a dict. If it is not meant to learn, set its trainable to False."
            )
