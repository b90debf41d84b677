"""Keras's conventions for the arguments of a call: `training`, several inputs, and `build`."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from minidl.graph.input_spec import check_input_spec
from minidl.graph.symbols import Symbol
from minidl.support.arguments import is_built_in
from minidl.support.trees import map_leaves, one_or_list

Arguments = tuple[Any, ...]
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


@lru_cache(1024)
def parameters(method: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The named parameters of a method, after `self`."""
    listed = list(inspect.signature(method).parameters.values())[1:]
    return {one.name: one for one in listed if one.kind in _NAMED}


def keywords(function: Callable[..., Any]) -> set[str]:
    """The names that any callable takes."""
    try:
        return set(inspect.signature(function).parameters)
    except ValueError:  # as for some of NumPy's functions
        return set()


def split_training(
    layer: Any, args: Arguments, kwargs: dict[str, Any]
) -> tuple[Arguments, dict[str, Any], bool | None]:
    """The arguments of a call without its `training` flag, and that flag."""
    names = list(parameters(type(layer).call))
    if "training" in names and len(args) > (at := names.index("training")):
        if len(args) > len(names):
            raise ValueError(f"{layer!r} takes {', '.join(names)}. Several inputs go in a list.")
        args, kwargs = args[:at], dict(zip(names[at:], args[at:], strict=False)) | kwargs
    if not args and names and (first := {names[0], "inputs", "x"} & set(kwargs)):
        args = (kwargs.pop(first.pop()),)
    if args and isinstance(args[0], list) and len(args[0]) == 1 and isinstance(args[0][0], Symbol):
        built_in = is_built_in(type(layer).call)
        args = (args[0][0], *args[1:]) if built_in else args  # a list of one input is that input
    training = kwargs.pop("training", None)
    if not (training is None or isinstance(training, int | np.bool_)):
        raise ValueError(
            f"{layer!r} was given {training!r:.60} for `training`, which is True, False or None. "
            "Several inputs go in a list: layer([a, b])."
        )
    if "mask" not in names and kwargs.get("mask", 0) is None:
        del kwargs["mask"]
    return args, kwargs, training if training is None else bool(training)


def trains_by_default(layer: Any) -> bool:
    """Whether its `call` is written with `training=True`."""
    flag = parameters(type(layer).call).get("training")
    return flag is not None and flag.default is True


def run_call(layer: Any, args: Arguments, kwargs: dict[str, Any], training: bool) -> Any:
    """`layer.call`, which is told the mode if it asks."""
    if _takes_training(type(layer).call):
        return layer.call(*args, **kwargs, training=training)
    return layer.call(*args, **kwargs)


@lru_cache(1024)
def _takes_training(call: Callable[..., Any]) -> bool:
    named = inspect.signature(call).parameters.values()
    return any(one.name == "training" or one.kind == one.VAR_KEYWORD for one in named)


def build_for(layer: Any, args: Arguments, kwargs: dict[str, Any]) -> None:
    """Build on first use: from the first argument's shape, or from those that `build` names.

    `build` may rely on the layer's `input_spec`, and may narrow it.
    """
    if args:
        check_input_spec(layer, args[0])
    if layer.built:
        return
    given = dict(zip(parameters(type(layer).call), args, strict=False)) | kwargs
    named = {f"{name}_shape": value for name, value in given.items() if value is not None}
    wanted = parameters(type(layer).build)
    if len(wanted) > 1 or wanted.keys() & named.keys():
        layer.build(**{name: shapes_of(named[name]) for name in wanted if name in named})
    else:
        layer.build(shapes_of(args[0]))
    layer.built = True
    layer._take_in()


def shapes_of(tree: Any) -> Any:
    """Each array's or symbol's shape in its place. Several stand in a list, never a tuple."""

    def shape(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray) and leaf.ndim > 1:
            return (None, *leaf.shape[1:])  # the layer must suit every batch size
        return getattr(leaf, "shape", None)

    return map_leaves(shape, list(tree) if isinstance(tree, tuple) else tree)


def required_arguments(layer: Any) -> int:
    """How many arguments `call` cannot do without."""
    named = parameters(type(layer).call).items()
    return sum(one.default is one.empty and name != "training" for name, one in named)


def is_several_arguments(layer: Any, args: Arguments) -> bool:
    """Whether these are arrays, one for each argument that `call` requires."""
    batches = all(
        isinstance(one, np.ndarray) and one.shape[:1] == args[0].shape[:1] for one in args
    )
    return batches and len(args) == required_arguments(layer)


def as_arguments(layer: Any, inputs: Any) -> Arguments:
    """Several inputs are arguments of their own if `call` requires that many, or else one list."""
    return tuple(inputs) if required_arguments(layer) > 1 else (one_or_list(inputs),)
