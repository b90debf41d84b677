"""A model that is a chain of layers."""

from collections.abc import Sequence
from typing import Any

from minidl.layer import Layer, Shape, Symbol
from minidl.layers import Input, InputLayer
from minidl.layers.graph import Graph, inputs_for
from minidl.training.model import Model


class Sequential(Model):
    """A chain of layers. Without an `Input` first, it takes its shapes from the first data."""

    takes_ends = False

    def __init__(self, layers: Sequence[Layer | Symbol] | None = None, **options: Any) -> None:
        self._chain: list[Layer] = []
        super().__init__(**options)
        self.declared = False
        self._extend(layers or ())
        if not self._trainable:
            self.trainable = False

    def _inner_layers(self) -> list[Layer]:
        return list(self._chain)

    def add(self, layer: Layer | Symbol) -> None:
        """Put `layer` at the end."""
        self._extend([layer])

    def _extend(self, layers: Sequence[Layer | Symbol]) -> None:
        chain, (start, end) = list(self._chain), self.ends
        for layer in layers:
            if not isinstance(layer, Layer | Symbol):
                raise ValueError(f"Expected a layer such as Dense(10); got {layer!r}.")
            if isinstance(layer, Symbol | InputLayer):
                if chain or start is not None:
                    raise ValueError("An Input can only come first in a Sequential model.")
                start = end = layer if isinstance(layer, Symbol) else layer.output
                continue
            if layer in chain:
                raise ValueError(f"{layer!r} is in the model already; to share it, use Model(...).")
            if not chain and start is None and (shape := _declared_shape(layer)):
                start = end = Input(shape, dtype=layer.dtype)
            if start is not None:
                end = layer(end)
            chain.append(layer)
        if start is not None:
            self.declared = self.declared or not self.built
            self.connect(start, end)
        self._chain = chain

    def pop(self) -> Layer:
        """Take the last layer off, and return it."""
        if not self._chain:
            raise ValueError(f"{self!r} has no layers.")
        if self.built:
            self.connect(self.inputs, self.calls[-1].args[0])
        self.class_names = None  # they named the outputs of that layer
        return self._chain.pop()

    def build(self, input_shape: Shape) -> None:
        """Create the weights for inputs of shape (batch, ...)."""
        if not self._chain:
            raise ValueError("it has no layers.")
        start = end = inputs_for(input_shape, self._chain[0].dtype)
        for layer in self._chain:
            end = layer(end)
        self.connect(start, end)


def _declared_shape(layer: Layer) -> Shape | None:
    """The shape of one sample, if a first layer or nested model states it."""
    if isinstance(layer, Graph) and layer.declared and layer.inputs:
        return layer.inputs[0].shape[1:]
    return layer.input_shape_hint
