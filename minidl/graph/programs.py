"""Keeping a layer's programs from one call to the next, until anything in the layer changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from minidl.graph.backprop import Arrays, Program, differentiable
from minidl.graph.conventions import parameters
from minidl.graph.examples import Shape
from minidl.graph.holding import layers_in
from minidl.graph.symbols import Symbol
from minidl.graph.tracing import lower
from minidl.ops.operation import Array, Backward
from minidl.support import changes
from minidl.support.arguments import is_built_in
from minidl.support.changes import differs, same_objects, snapshot
from minidl.support.trees import leaves, map_leaves, refill

_FLAGS = attrgetter("trainable", "regularizer")


class Programs:
    """What has been prepared for one layer or model, by input shape and mode."""

    _seen: Any  # a snapshot of the settings
    _held: list[Any]  # the attributes among which those that can change inside were found
    _seen_open: Any  # a snapshot of those
    _looked: object  # what `changes.latest` was when all the settings were last compared

    def __init__(self, layer: Any) -> None:
        self.layer = layer
        self._prepared: dict[Any, Any] = {}
        # The previous settings and their programs, since a GAN's loop switches between two.
        self._before: tuple[Any, dict[Any, Any]] = None, {}
        self._take_stock()

    def get(self, key: Any, prepare: Callable[[], Any]) -> Any:
        """What `prepare` gave for this key, unless the layer has changed since."""
        self.refresh()
        if (prepared := self._prepared.get(key)) is None:
            if len(self._prepared) >= 64:  # photos of many sizes must not fill the memory
                self._prepared = {}
            prepared = self._prepared[key] = prepare()
            if self.changed():  # tracing has built layers
                self._take_stock()
        return prepared

    def refresh(self) -> None:
        """If the layer has changed, set its programs aside, and list its parts again."""
        if self.changed():
            (seen, prepared), self._before = self._before, (self._seen, self._prepared)
            self._take_stock()
            self._prepared = {} if differs(self._settings(), seen) else prepared

    def changed(self) -> bool:
        """While no layer has had an attribute set, only lists and the like need looking into."""
        if (latest := changes.latest) is self._looked:
            return differs(self._open_settings(), self._seen_open)
        if differs(settings := self._settings(), self._seen):
            return True
        held = [one for attributes in settings[0] for one in attributes.values()]
        if not same_objects(held, self._held):
            self._open = list(filter(changes.can_change_inside, held))
            self._seen_open, self._held = snapshot(self._open_settings()), held
        self._looked = latest
        return False

    def _open_settings(self) -> tuple[list[Any], ...]:
        weights = self.weights
        return self._open, [w.trainable for w in weights], [w.regularizer for w in weights]

    def _take_stock(self) -> None:
        self.layers, self.weights = self.layer.all_layers(), self.layer.weights
        self.trainable = self.layer.trainable_variables
        self._watched = [(layer, _reader_of_settings(layer)) for layer in self.layers]
        self._seen, self._held, self._looked = snapshot(self._settings()), [], None

    def _settings(self) -> tuple[list[Any], ...]:
        return [read(layer) for layer, read in self._watched], list(map(_FLAGS, self.weights))


def _reader_of_settings(layer: Any) -> Callable[[Any], dict[str, Any]]:
    """A function that gives those attributes of this layer that can bear on a program.

    A learner's `forward` runs as it is written, and may keep notes on `self` at every step.
    """
    if is_built_in(type(layer).forward):
        return _without_bookkeeping if layer.bookkeeping else vars
    wanted = ("_trainable", "_own_weights", "dtype", *parameters(type(layer).__init__))
    names = [name for name, one in vars(layer).items() if name in wanted or layers_in(one)]
    return lambda layer: {name: vars(layer).get(name) for name in names}


def _without_bookkeeping(layer: Any) -> dict[str, Any]:
    attributes = vars(layer).copy()  # another thread may add one meanwhile
    return {name: one for name, one in attributes.items() if name not in layer.bookkeeping}


@dataclass(frozen=True)
class AsLayer:
    """A program that keeps the contract of a layer: arrays in, and their gradients out."""

    program: Program
    sources: tuple[Symbol, ...]  # the watched values that hold the inputs

    def forward(self, x: Any) -> tuple[Any, Backward]:
        arrays = x if isinstance(x, tuple) else (x,)
        values, walk_back = self.program.run(arrays)

        def backward(dy: Any) -> Any:
            start: Arrays = {}
            for output, d in zip(self.program.outputs, by_output(self.program, dy), strict=True):
                if d is not None:
                    self.program.gather(start, output, like_output(d, values[output]))
            dx = input_gradients(self.sources, arrays, walk_back(start))
            return dx if isinstance(x, tuple) else dx[0]

        return refill(self.program.structure, map(values.get, self.program.outputs)), backward


def traced_forward(layer: Any, x: Any, training: bool) -> tuple[Any, Backward]:
    """`forward` for a layer that defines `call`: its program, run in NumPy."""
    shapes = any_batch([np.shape(one) for one in (x if isinstance(x, tuple) else [x])])

    def prepare() -> AsLayer:
        program = lower(layer, shapes, training)
        return AsLayer(differentiable(program, program.inputs), program.inputs)

    layer.programs = layer.programs or Programs(layer)
    return layer.programs.get((*shapes, training), prepare).forward(x)


def any_batch(shapes: Sequence[Shape]) -> list[Shape]:
    """The shapes with None for their batch size, so that one program serves every batch."""
    return [(None, *shape[1:]) for shape in shapes]


def by_output(program: Program, dy: Any) -> list[Any]:
    """A gradient for each output, from one, a list or a dict. One that does not count is None."""
    count, structure = len(program.outputs), program.structure
    if isinstance(dy, dict) and isinstance(structure, dict):
        if dy.keys() - structure.keys():
            raise ValueError(f"The outputs are named {list(structure)}; got gradients {list(dy)}.")
        dy = map_leaves(lambda _: None, structure) | dy
    given = leaves(dy)
    if count > 1 and len(given) != count:
        raise ValueError(f"There are {count} outputs, and {len(given)} gradient(s) for them.")
    return given if len(given) == count else [dy]


def like_output(dy: Any, y: Array) -> Array:
    """A gradient in the dtype of its value, if it has the same shape."""
    if np.shape(dy) != y.shape:
        raise ValueError(f"An output of shape {y.shape} got a gradient of shape {np.shape(dy)}.")
    return np.asarray(dy, y.dtype)


def input_gradients(
    sources: Sequence[Symbol], arrays: Sequence[Array], found: Arrays
) -> tuple[Array, ...]:
    """The gradient at each input: zeros, if the outputs do not depend on it."""
    pairs = zip(sources, arrays, strict=True)
    return tuple(found[one] if one in found else np.zeros(x.shape, one.dtype) for one, x in pairs)
