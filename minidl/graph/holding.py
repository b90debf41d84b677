"""What a layer holds, and Keras's ways to count, read and set it."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from minidl.graph.variable import Variable
from minidl.graph.weight import Weight
from minidl.ops.operation import Array
from minidl.support.arguments import float_type


class Holder:
    """Holds weights of its own, and other holders in its attributes. Every layer is one."""

    dtype: str
    _own_weights: list[Weight]
    _trainable: bool

    def __setattr__(self, name: str, value: Any) -> None:
        for one in value if type(value) in (list, tuple) else (value,):
            if type(one) is Variable and not one.has_owner:
                one.has_owner = True
                self._own_weights.append(one)
                self._own_weights.sort(key=lambda weight: not weight.trainable)  # as Keras's files
        super().__setattr__(name, value)

    @property
    def compute_dtype(self) -> str:
        """There is no mixed precision, so Keras's other names for a layer's dtype agree."""
        return self.dtype

    variable_dtype = dtype_policy = compute_dtype

    @property
    def layers(self) -> list[Any]:
        """The layers inside this one: those in its attributes, alone or in lists or dicts."""
        return list(dict.fromkeys(layers_in(vars(self))))

    def all_layers(self) -> list[Any]:
        """This layer and every one inside it, at any depth, once each."""
        found: dict[Holder, None] = {}
        waiting = [self]
        while waiting:
            if (layer := waiting.pop()) not in found:
                found[layer] = None
                waiting += reversed(layer.layers)
        return list(found)

    @property
    def trainable(self) -> bool:
        """Whether training changes the weights. Setting it sets every layer inside too."""
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        for layer in self.all_layers():
            layer._trainable = bool(value)

    @property
    def weights(self) -> list[Weight]:
        return [weight for layer in self.all_layers() for weight in layer._own_weights]

    @property
    def trainable_variables(self) -> list[Weight]:
        layers = (layer for layer in self.all_layers() if layer.trainable)
        return [weight for layer in layers for weight in layer._own_weights if weight.trainable]

    @property
    def non_trainable_variables(self) -> list[Weight]:
        trained = set(self.trainable_variables)
        return [weight for weight in self.weights if weight not in trained]

    variables = weights
    trainable_weights = trainable_variables
    non_trainable_weights = non_trainable_variables

    def count_params(self) -> int:
        return sum(math.prod(weight.shape) for weight in self.weights)

    def get_weights(self) -> list[Array]:
        """Copies of the values of `weights`."""
        return [weight.numpy() for weight in self.weights]

    def set_weights(self, values: Sequence[Any]) -> None:
        """Copy `values` into `weights`; if any does not fit, none is set."""
        weights = self.weights
        if len(values) != len(weights):
            raise ValueError(f"{self!r} has {len(weights)} weights; got {len(values)}.")
        for index, (weight, value) in enumerate(zip(weights, values, strict=True)):
            if np.shape(value) != weight.shape:
                raise ValueError(
                    f"Weight {index} of {self!r}, {weight.name}, has shape {weight.shape}; "
                    f"got {np.shape(value)}."
                )
        for weight, value in zip(weights, values, strict=True):
            weight.assign(value)

    def astype(self, dtype: Any) -> Self:
        """Convert this layer in place: float64 for checks, float32 for training."""
        name = float_type(dtype)
        for layer in self.all_layers():
            layer.dtype = name
        for weight in self.weights:
            if weight.value.dtype.kind == "f":
                weight.convert(name)
        return self


_MAY_HOLD = (Holder, list, tuple, dict)


def layers_in(held: Any) -> list[Any]:
    """The layers in a value: itself, or those in its lists, tuples and dicts, at any depth."""
    if isinstance(held, Holder):
        return [held]
    if not isinstance(held, _MAY_HOLD):
        return []
    inside = held.values() if isinstance(held, dict) else held
    return [layer for one in inside if isinstance(one, _MAY_HOLD) for layer in layers_in(one)]
