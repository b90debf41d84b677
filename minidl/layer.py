"""The layer contract: `forward` returns the output, and the function that goes backward."""

from typing import Any

import numpy as np

from minidl import initializers, regularizers
from minidl.graph import calling, conventions, tracing
from minidl.graph.backprop import Program
from minidl.graph.building import build_once, weight_arguments
from minidl.graph.examples import Shape
from minidl.graph.holding import Holder
from minidl.graph.programs import Programs, traced_forward
from minidl.graph.symbols import Node, Symbol
from minidl.graph.weight import Weight
from minidl.ops.operation import Array, Backward
from minidl.support import seeding
from minidl.support.arguments import (
    Configurable,
    float_type,
    is_built_in,
    layer_name,
    refuse_unsupported,
)
from minidl.support.trees import one_or_list

__all__ = ["Array", "Backward", "Elementwise", "Layer", "Shape", "Symbol", "Weight"]


class Layer(Holder, Configurable):
    """Subclass this, and write one of two methods. Add `build` if the layer has weights.

    `forward` computes with NumPy, and brings its own backward pass. `call` computes with
    `minidl.ops` and other layers, which bring theirs.
    """

    augments = False  # whether this layer exists only to vary training images
    per_sample = False  # whether a class's `forward` may be given a batch in several parts
    differentiable = True
    programs: Programs | None = None

    def __init__(
        self, *, name: str | None = None, trainable: bool = True, dtype: Any = None, **options: Any
    ) -> None:
        self.input_shape_hint: Shape | None = options.pop("input_shape", None)
        self.regularizers = regularizers.take_from(options, type(self))
        refuse_unsupported(type(self).__name__, options)
        self.name = layer_name(type(self).__name__, name)
        self.dtype = float_type(dtype)
        self.built = False
        self.nodes: list[Node] = []
        self._own_weights = []
        self._trainable = trainable
        self._draws = iter(range(2**62))

    def __init_subclass__(cls) -> None:
        if "build" in vars(cls):
            cls.build = build_once(cls.build)  # type: ignore[method-assign]

    def build(self, input_shape: Any) -> None:
        """Create the weights, once the shape of the input is known."""

    def forward(self, x: Any, training: bool) -> tuple[Any, Backward]:
        """Return y and `backward`, which adds to each weight's `grad` and turns dL/dy into dL/dx.

        Neither function changes its argument, keeps anything on `self`, or alters the dtype.
        """
        if type(self).call is Layer.call:
            raise NotImplementedError(
                f"{type(self).__name__} needs a forward(self, x, training) that returns "
                "(y, backward), or a call(self, x) that is written with minidl.ops."
            )
        return traced_forward(self, x, training)

    def call(self, inputs: Any, training: bool = False) -> Any:
        """Return y. In a model this runs once, on symbols, and what it does becomes the program."""
        return calling.apply_forward(self, inputs, training)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """On symbols, record a call for a model to make later. On arrays, compute it now."""
        return calling.call(self, args, kwargs)

    compute, arguments_for = calling.compute, conventions.as_arguments

    def lower(self, shapes: list[Shape], training: bool = False) -> Program:
        """This layer as a flat list of instructions, for inputs of `shapes`. Print it to see."""
        return tracing.lower(self, shapes, training)

    def compute_output_shape(self, input_shape: Any) -> Any:
        """The shape of y, or a ValueError for an input that does not fit. By default, by trial."""
        if type(self).call is Layer.call or not is_built_in(type(self).forward):
            return calling.shape_by_running(self, input_shape)
        return calling.shape_by_tracing(self, input_shape)

    def shape_after(self, shapes: list[Shape]) -> Any:
        """Build on first use, and give the output shape; a refusal names the layer and shapes."""
        if any(len(shape) > 64 or any(n and abs(n) >= 2**63 for n in shape) for shape in shapes):
            raise ValueError(f"{self!r} is given a shape with more axes or entries than any array.")
        with tracing.naming(self, lambda: one_or_list(shapes)):
            if not self.built:
                conventions.build_for(self, self.arguments_for(list(map(Symbol, shapes))), {})
            return self.compute_output_shape(one_or_list(shapes))

    @weight_arguments
    def add_weight(
        self,
        name: str | None = None,
        shape: Shape = (),
        initializer: Any = "glorot_uniform",
        trainable: bool = True,
        regularizer: Any = None,
    ) -> Weight:
        """Create a weight. One that is not `trainable` is state, such as a running mean."""
        make = initializers.stand_in.get() or initializers.get(initializer)
        first = np.asarray(make(shape, self.dtype), self.dtype)
        weight = Weight(name or "variable", first, trainable)
        weight.regularizer = regularizers.get(regularizer) or regularizers.of_weight(self, name)
        self._own_weights.append(weight)
        return weight

    def add_loss(self, loss: Any) -> None:
        """From `call`, add a number to the loss that the model is trained on."""
        calling.add_loss(self, loss)

    def rng(self) -> "np.random.Generator":
        """A generator that depends only on this layer's `seed` and the training step."""
        return seeding.generator(self, self.own_seed, self._draws)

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

    def get_config(self) -> dict[str, Any]:
        penalties = {f"{name}_regularizer": one for name, one in self.regularizers.items()}
        return super().get_config() | penalties

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"programs": None}  # a copy prepares its own

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self.name!r}"


class Elementwise(Layer):
    """A layer of one input whose output has the same shape."""

    def compute_output_shape(self, input_shape: Any) -> Shape:
        return expect_rank(input_shape)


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
