"""Keras's conventions for `build` and `add_weight`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.graph.symbols import caller, tracing
from minidl.graph.weight import Weight
from minidl.support.arguments import is_built_in, refuse_unsupported


def build_once(build: Callable[..., None]) -> Callable[..., None]:
    """Make a `build` create its weights one time, whether a script calls it or the first input."""

    @functools.wraps(build)
    def once(self: Any, *shapes: Any, **named: Any) -> None:
        if self.built:
            return
        before = list(self._own_weights)
        try:
            with tracing(None):
                build(self, *shapes, **named)
        except BaseException:
            self._own_weights, self.built = before, False
            raise
        self.built, self.built_for = True, next(iter((*shapes, *named.values())), None)
        if type(self).build is once:  # rather than a `super().build` on the way
            self._take_in()
            if not caller.get() and hasattr(self, "_after_build"):
                self._after_build()

    return once


def weight_arguments(add_weight: Callable[..., Weight]) -> Callable[..., Weight]:
    """Let `add_weight` take Keras 3's order too, in which the shape comes first."""

    @functools.wraps(add_weight)
    def add(self: Any, *args: Any, **kwargs: Any) -> Weight:
        ours = not args or isinstance(args[0], str)
        names = ("name", "shape", "initializer") if ours else ("shape", "initializer", "dtype")
        given = dict(zip((*names, "trainable")[: len(args)], args, strict=True)) | kwargs
        if np.dtype(given.pop("dtype", None)).kind != "f":
            raise ValueError(f"The weights of {self!r} hold fractions, in the layer's own dtype.")
        others = given.keys() - {"name", "shape", "initializer", "trainable", "regularizer"}
        refuse_unsupported("add_weight", {name: given.pop(name) for name in others})
        given = {name: value for name, value in given.items() if value is not None}
        shape = given.pop("shape", ())
        if None in (shape := tuple(shape) if np.iterable(shape) else (shape,)):
            raise ValueError(f"a weight needs known sizes; got the shape {shape}.")
        with tracing(None):
            weight = add_weight(self, shape=tuple(map(int, shape)), **given)
        if weight.shape != shape:
            raise ValueError(f"an initializer gave the shape {weight.shape}, and not {shape}.")
        if not is_built_in(type(self).call):
            self._own_weights.sort(key=lambda one: not one.trainable)  # the order of Keras's files
        return weight

    return add
