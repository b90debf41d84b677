"""The layer contract: `forward` returns the output, and the function that goes backward."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from minidl import initializers, seeding
from minidl.arguments import Configurable, one_of, refuse_unsupported, snake_case

Array = np.ndarray
Backward = Callable[[Array], Any]  # dL/dy -> dL/dx; a tuple of them for a layer of several inputs
Shape = tuple[Any, ...]  # sizes, batch first; None where a size is not yet known


class Weight:
    """An array that a layer keeps, with the gradient gathered for it so far.

    Training gives `value` a new array at each step and never writes into the old one.
    """

    def __init__(self, name: str, value: Array, trainable: bool = True) -> None:
        self.name, self.value, self.trainable = name, value, trainable
        self.grad = np.zeros(value.shape, value.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    def numpy(self) -> Array:
        """A copy of the value."""
        return self.value.copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.value, dtype)

    def __repr__(self) -> str:
        return f"<Weight {self.name} {self.shape} {self.value.dtype}>"


@dataclass(eq=False)
class Symbol:
    """Stands for an array that a model will compute: its shape, and the call that makes it."""

    shape: Shape
    node: Node | None = field(default=None, repr=False)


@dataclass(eq=False)
class Node:
    """One call of a layer on symbols. `training`, when given, holds for this call alone."""

    layer: Layer
    inputs: tuple[Symbol, ...]
    training: bool | None = None
    outputs: tuple[Symbol, ...] = ()


_made: Counter[str] = Counter()


class Layer(Configurable):
    """Subclass this and write `forward`; add `build` if the layer has weights."""

    augments = False  # whether this layer exists only to vary training images

    def __init__(
        self, *, name: str | None = None, trainable: bool = True, dtype: Any = None, **options: Any
    ) -> None:
        self.input_shape_hint: Shape | None = options.pop("input_shape", None)
        refuse_unsupported(type(self).__name__, options)
        if name is None:
            kind = snake_case(type(self).__name__)
            name = f"{kind}_{_made[kind]}" if _made[kind] else kind
            _made[kind] += 1
        self.name = name
        self.dtype = one_of("dtype", np.dtype(dtype or "float32").name, "float32", "float64")
        self.built = False
        self.nodes: list[Node] = []
        self._own_weights: list[Weight] = []
        self._trainable = trainable
        self._draws = itertools.count()

    def build(self, input_shape: Any) -> None:
        """Create the weights, once the shape of the input is known."""

    def forward(self, x: Any, training: bool) -> tuple[Any, Backward]:
        """Return y and `backward`, which adds to each weight's `grad` and turns dL/dy into dL/dx.

        Neither function changes its argument, keeps anything on `self`, or alters the dtype.
        """
        raise NotImplementedError(
            f"{type(self).__name__} needs a forward(self, x, training) that returns (y, backward)."
        )

    def compute_output_shape(self, input_shape: Any) -> Any:
        """The shape of y, or a ValueError for an input that does not fit.

        Built-in layers state it. For others it is found by running `forward` on two samples, with
        the unknown sizes set differently: a size that follows them is unknown too.
        """

        def run(unknown: int) -> Shape:
            def ones(shape: Shape) -> Array:
                return np.ones([unknown if size is None else size for size in shape], self.dtype)

            several = isinstance(input_shape, list)
            x = tuple(map(ones, input_shape)) if several else ones(input_shape)
            with seeding.moment():
                return self.forward(x, False)[0].shape

        return tuple(a if a == b else None for a, b in zip(run(12), run(24), strict=True))

    def parts(self) -> list[Layer]:
        """The chain of `forward` calls that one call of this layer stands for."""
        return [self]

    def add_weight(
        self, name: str, shape: Shape, initializer: Any = "glorot_uniform", trainable: bool = True
    ) -> Weight:
        """Create a weight. One that is not `trainable` is state, such as a running mean."""
        weight = Weight(name, initializers.get(initializer)(tuple(shape), self.dtype), trainable)
        self._own_weights.append(weight)
        return weight

    def rng(self) -> np.random.Generator:
        """A generator that depends only on this layer's `seed` and the training step."""
        if getattr(self, "seed", None) is None:
            self.seed: int | None = seeding.new_seed()
        return seeding.generator(self, self.seed or 0, self._draws)

    def __call__(self, x: Any, training: bool | None = None) -> Any:
        """On symbols, record a call for a model to make later. On arrays, compute it now."""
        several = isinstance(x, list | tuple) and all(isinstance(v, Symbol | Array) for v in x)
        given = tuple(x) if several else (x,)
        if all(isinstance(one, Symbol) for one in given):
            return self._record(Node(self, given, training))
        arrays = [np.asarray(one) for one in given]
        self.shape_after([(None, *one.shape[1:]) for one in arrays])
        if self.weights or any(one.dtype.kind != "f" for one in arrays):
            arrays = [one.astype(self.dtype, copy=False) for one in arrays]
        if training is None:  # `dataset.map(augment)` means to vary the training batches
            training = self.augments and seeding.in_moment()
        return self._compute(arrays, training)

    def _compute(self, arrays: list[Array], training: bool) -> Any:
        y = tuple(arrays) if len(arrays) > 1 else arrays[0]
        for part in self.parts():
            y, _ = part.forward(y, training)
        return y

    def _record(self, node: Node) -> Any:
        shape = self.shape_after([symbol.shape for symbol in node.inputs])
        shapes = shape if isinstance(shape, list) else [shape]
        node.outputs = tuple(Symbol(one, node) for one in shapes)
        self.nodes.append(node)
        return one_or_list(node.outputs)

    def shape_after(self, shapes: list[Shape]) -> Any:
        """Build on first use, and give the output shape; a refusal names the layer and shapes."""
        given = one_or_list(shapes)
        try:
            if not self.built:
                self.build(given)
                self.built = True
            return self.compute_output_shape(given)
        except ValueError as error:
            raise ValueError(f"{self!r} cannot take shape {given}: {error}") from error

    @property
    def input(self) -> Any:
        """The symbol that this layer was first called on."""
        return one_or_list(self._first_node().inputs)

    @property
    def output(self) -> Any:
        """The symbol that its first call made."""
        return one_or_list(self._first_node().outputs)

    def _first_node(self) -> Node:
        if not self.nodes:
            raise ValueError(f"{self!r} has not been called on an Input yet.")
        return self.nodes[0]

    @property
    def layers(self) -> list[Layer]:
        """The layers inside this one: those in its attributes, alone or in lists."""
        held = (v if isinstance(v, list | tuple) else [v] for v in vars(self).values())
        return [one for many in held for one in many if isinstance(one, Layer)]

    def all_layers(self) -> list[Layer]:
        """This layer and every one inside it, at any depth, once each."""
        inside = (one for layer in self.layers for one in layer.all_layers())
        return list(dict.fromkeys([self, *inside]))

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

    trainable_weights = trainable_variables
    non_trainable_weights = non_trainable_variables

    def count_params(self) -> int:
        return sum(weight.value.size for weight in self.weights)

    def get_weights(self) -> list[Array]:
        """Copies of the values of `weights`."""
        return [weight.numpy() for weight in self.weights]

    def set_weights(self, values: Sequence[Any]) -> None:
        """Copy `values` into `weights`; if any does not fit, none is set."""
        weights = self.weights
        if len(values) != len(weights):
            raise ValueError(f"{self!r} has {len(weights)} weights; got {len(values)}.")
        arrays = [
            np.array(v, w.value.dtype, order="C") for w, v in zip(weights, values, strict=True)
        ]
        for index, (weight, array) in enumerate(zip(weights, arrays, strict=True)):
            if array.shape != weight.shape:
                raise ValueError(
                    f"Weight {index} of {self!r}, {weight.name}, has shape {weight.shape}; "
                    f"got {array.shape}."
                )
        for weight, array in zip(weights, arrays, strict=True):
            weight.value = array

    def astype(self, dtype: Any) -> Self:
        """Convert this layer in place: float64 for checks, float32 for training."""
        name = one_of("dtype", np.dtype(dtype).name, "float32", "float64")
        for layer in self.all_layers():
            layer.dtype = name
        for weight in self.weights:
            if weight.value.dtype.kind == "f":
                weight.value, weight.grad = weight.value.astype(name), weight.grad.astype(name)
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self.name!r}"


class Elementwise(Layer):
    """A layer of one input whose output has the same shape."""

    def compute_output_shape(self, input_shape: Any) -> Shape:
        return expect_rank(input_shape)


def one_or_list(items: Sequence[Any]) -> Any:
    """The only item, or a list of several, as Keras hands them over."""
    return items[0] if len(items) == 1 else list(items)


def expect_rank(shape: Any, rank: int | None = None) -> Shape:
    """`shape`, if it is that of a single input with `rank` axes."""
    if isinstance(shape, list):
        raise ValueError("it takes one input.")
    if rank is not None and len(shape) != rank:
        layout = " (batch, height, width, channels)" if rank == 4 else ""
        raise ValueError(f"it needs {rank} axes{layout}.")
    return shape


def expect_channels(shape: Shape, channels: int | None = None) -> int:
    """The size of the last axis, which must be known and equal what the weights were made for."""
    if len(expect_rank(shape)) < 2 or shape[-1] is None:
        raise ValueError("it needs a batch axis, and a last axis of known size.")
    if channels is not None and shape[-1] != channels:
        raise ValueError(f"its weights were made for a last axis of {channels}.")
    return shape[-1]
