"""The layer contract: `forward` returns the output, and the function that goes backward."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn, Self

import numpy as np

from minidl import initializers
from minidl.graph.weight import Weight
from minidl.support import seeding
from minidl.support.arguments import Configurable, float_type, layer_name, refuse_unsupported
from minidl.support.tensor import Tensor

Array = np.ndarray
Backward = Callable[[Array], Any]  # dL/dy -> dL/dx; a tuple of them for a layer of several inputs
Shape = tuple[Any, ...]  # sizes, batch first; None where a size is not yet known

# False while a dataset makes batches for `predict` or `evaluate`, whatever was mapped over it.
augmenting: ContextVar[bool] = ContextVar("augmenting", default=True)


@dataclass(eq=False)
class Symbol:
    """Stands for an array that a model will compute: its shape, and the call that makes it."""

    shape: Shape
    node: Node | None = field(default=None, repr=False)

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise ValueError(
            "This stands for an array that the model will compute, so only a layer can take it. "
            "Write a + b as Add()([a, b]), a * b as Multiply()([a, b]), and x / 255 as "
            "Rescaling(1 / 255)(x)."
        )

    __add__ = __radd__ = __sub__ = __mul__ = __rmul__ = __truediv__ = __array__ = _refuse


@dataclass(eq=False)
class Node:
    """One call of a layer on symbols. `training`, when given, holds for this call alone."""

    layer: Layer
    inputs: tuple[Symbol, ...]
    training: bool | None = None
    outputs: tuple[Symbol, ...] = ()


class Layer(Configurable):
    """Subclass this and write `forward`; add `build` if the layer has weights."""

    augments = False  # whether this layer exists only to vary training images

    def __init__(
        self, *, name: str | None = None, trainable: bool = True, dtype: Any = None, **options: Any
    ) -> None:
        self.input_shape_hint: Shape | None = options.pop("input_shape", None)
        refuse_unsupported(type(self).__name__, options)
        self.name = layer_name(type(self).__name__, name)
        self.dtype = float_type(dtype)
        self.built = False
        self.nodes: list[Node] = []
        self._own_weights: list[Weight] = []
        self._trainable = trainable
        self._draws = iter(range(sys.maxsize))

    def __init_subclass__(cls) -> None:
        if "build" in vars(cls):
            cls.build = _once(cls.build)  # type: ignore[method-assign]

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
                result = self.forward(x, False)
            if not (isinstance(result, tuple) and len(result) == 2 and callable(result[1])):
                raise ValueError("its forward must end in `return y, backward`.")
            return np.shape(result[0])

        return tuple(a if a == b else None for a, b in zip(run(12), run(24), strict=True))

    def parts(self) -> list[Layer]:
        """The chain of `forward` calls that one call of this layer stands for."""
        for inner in self.layers:
            if len(inner.parts()) > 1:
                raise ValueError(
                    f"{self!r} holds {inner!r}, whose forward stops before its activation. Hold "
                    "Sequential([that layer]) instead: its forward runs both."
                )
        return [self]

    def add_weight(
        self, name: str, shape: Shape, initializer: Any = "glorot_uniform", trainable: bool = True
    ) -> Weight:
        """Create a weight. One that is not `trainable` is state, such as a running mean."""
        make = initializers.stand_in.get() or initializers.get(initializer)
        weight = Weight(name, make(tuple(shape), self.dtype), trainable)
        self._own_weights.append(weight)
        return weight

    def rng(self) -> np.random.Generator:
        """A generator that depends only on this layer's `seed` and the training step."""
        if getattr(self, "seed", None) is None:
            self.seed: int | None = seeding.new_seed()
        return seeding.generator(self, self.seed or 0, self._draws)

    def __call__(self, x: Any, training: bool | None = None) -> Any:
        """On symbols, record a call for a model to make later. On arrays, compute it now.

        Without a `training` flag that is prediction, except for a layer that only `augments`:
        nobody calls one of those to get the same images back.
        """
        several = isinstance(x, list | tuple) and all(isinstance(v, Symbol | Array) for v in x)
        given = tuple(x) if several and x else (x,)
        if all(isinstance(one, Symbol) for one in given):
            return self._record(Node(self, given, training))
        arrays, augments = [np.asarray(one) for one in given], self.augments
        if augments and arrays[0].ndim == 3:
            return self(arrays[0][None], training)[0]
        if training is None:
            training = augments and augmenting.get()
        return one_or_list([y.view(Tensor) for y in self._compute(arrays, training)])

    def _compute(self, arrays: list[Array], training: bool) -> list[Array]:
        self.shape_after([(None, *one.shape[1:]) for one in arrays])
        if self.weights or any(one.dtype.kind != "f" for one in arrays):
            arrays = [one.astype(self.dtype, copy=False) for one in arrays]
        y: Any = tuple(arrays) if len(arrays) > 1 else arrays[0]
        for part in self.parts():
            y, _ = part.forward(y, training)
        return y if isinstance(y, list) else [y]

    def _record(self, node: Node) -> Any:
        shape = self.shape_after([symbol.shape for symbol in node.inputs])
        shapes = shape if isinstance(shape, list) else [shape]
        node.outputs = tuple(Symbol(one, node) for one in shapes)
        self.nodes.append(node)
        return one_or_list(node.outputs)

    def shape_after(self, shapes: list[Shape]) -> Any:
        """Build on first use, and give the output shape; a refusal names the layer and shapes."""
        given = one_or_list(shapes)
        if any(len(shape) > 64 or any(n and abs(n) >= 2**63 for n in shape) for shape in shapes):
            raise ValueError(f"{self!r} is given a shape with more axes or entries than any array.")
        try:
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

    variables = weights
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

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self.name!r}"


class Elementwise(Layer):
    """A layer of one input whose output has the same shape."""

    def compute_output_shape(self, input_shape: Any) -> Shape:
        return expect_rank(input_shape)


def _once(build: Callable[[Layer, Any], None]) -> Callable[..., None]:
    """Make a `build` create its weights one time, whether a script calls it or the first input."""

    @functools.wraps(build)
    def build_once(self: Layer, input_shape: Any) -> None:
        if self.built:
            return
        before = list(self._own_weights)
        try:
            build(self, input_shape)
        except BaseException:
            self._own_weights, self.built = before, False
            raise
        self.built = True

    return build_once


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
