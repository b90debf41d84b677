"""What a layer holds, and Keras's ways to count, read and set it."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np

from minidl.graph.variable import Variable
from minidl.graph.weight import Weight
from minidl.ops.operation import Array
from minidl.support import changes, seeding
from minidl.support.arguments import float_type, is_built_in

_LISTS = (list, tuple)
_PLAIN = frozenset((str, int, float, bool, type(None), Weight))  # nothing is held in these


class Holder:
    """Holds weights of its own, and other holders in its attributes. Every layer is one."""

    dtype: str
    _own_weights: list[Weight]
    _trainable: bool
    bookkeeping: frozenset[str] = frozenset()  # attributes that have no bearing on what it computes
    _taken_names = frozenset(("built", "dtype", "input", "name", "nodes", "output", "programs"))
    _taken_names |= {"regularizers", "weights"}
    input_spec: Any = None
    _chosen = False  # whether a script has set `trainable`, on this layer or on one round it

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._taken_names and layers_in(value):
            raise ValueError(f"minidl uses self.{name} itself. Give your layer another name.")
        if name.endswith("_regularizer") and is_built_in(self):
            raise ValueError(
                f"Give {name} when you make the layer. Later, set that of a weight, as in "
                "layer.kernel.regularizer = L2(0.01)."
            )
        if type(value) not in _PLAIN:
            self._adopt(value if type(value) in _LISTS else (value,))
        super().__setattr__(name, value)
        if name not in self.bookkeeping:
            changes.note()

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        changes.note()

    def _adopt(self, values: Iterable[Any]) -> None:
        for one in values:
            if type(one) is Variable and not one.has_owner:
                one.has_owner = True
                self._own_weights.append(one)
                self._own_weights.sort(key=lambda weight: not weight.trainable)  # as Keras's files

    def _take_in(self) -> None:
        """Once a layer of your own is built: own its variables, and freeze its parts with it."""
        if is_built_in(self):
            return
        self._adopt(found_in(vars(self), Variable))
        for layer in () if self._trainable else self.all_layers():
            layer._trainable &= layer._chosen

    @property
    def own_seed(self) -> int:
        """The layer's `seed`. If that is no number, one is drawn, and `seed` stays as it is."""
        if isinstance(seed := getattr(self, "seed", None), Integral):
            return int(seed)
        if "_drawn_seed" not in vars(self):
            self._drawn_seed = seeding.new_seed(getattr(seed, "seed", None))
        return self._drawn_seed

    @own_seed.setter
    def own_seed(self, value: int) -> None:
        given = isinstance(getattr(self, "seed", None), Integral)
        setattr(self, "seed" if given else "_drawn_seed", value)

    @property
    def compute_dtype(self) -> str:
        """There is no mixed precision, so Keras's other names for a layer's dtype agree."""
        return self.dtype

    variable_dtype = dtype_policy = compute_dtype

    def _inner_layers(self) -> list[Any]:
        """The layers inside this one: those in its attributes, alone or in lists or dicts."""
        return list(dict.fromkeys(layers_in(vars(self))))

    @property
    def layers(self) -> list[Any]:
        """The inner layers, unless a layer of your own keeps a list under this name."""
        return vars(self)["layers"] if "layers" in vars(self) else self._inner_layers()

    @layers.setter
    def layers(self, value: Any) -> None:
        vars(self)["layers"] = value

    def all_layers(self) -> list[Any]:
        """This layer and every one inside it, at any depth, once each."""
        found: dict[Holder, None] = {}
        waiting = [self]
        while waiting:
            if (layer := waiting.pop()) not in found:
                found[layer] = None
                waiting += reversed(layer._inner_layers())
        return list(found)

    @property
    def trainable(self) -> bool:
        """Whether training changes the weights. Setting it sets every layer inside too."""
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        for layer in self.all_layers():
            layer._trainable, layer._chosen = bool(value), True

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


def found_in(held: Any, kind: type) -> list[Any]:
    """What is of that `kind` in a value: itself, or in its lists, tuples and dicts at any depth."""
    if isinstance(held, kind):
        return [held]
    found, may_hold = [], (kind, list, tuple, dict)
    inside = held.values() if isinstance(held, dict) else held if isinstance(held, _LISTS) else ()
    for one in inside:
        if type(one) not in _PLAIN and isinstance(one, may_hold):
            found += found_in(one, kind)
    return found


def layers_in(held: Any) -> list[Any]:
    return found_in(held, Holder)
