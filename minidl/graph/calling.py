"""What `layer(x)` does: it records a call on symbols, and computes at once on arrays."""

from contextvars import ContextVar
from typing import Any

import numpy as np

from minidl.graph import tracing
from minidl.graph.conventions import Arguments, split_training, trains_by_default
from minidl.graph.examples import Shape
from minidl.graph.symbols import Symbol, caller, trace
from minidl.ops.operation import Array, Traced
from minidl.support import seeding
from minidl.support.tensor import Tensor
from minidl.support.trees import leaves, map_leaves, one_or_list

# False while a dataset makes batches for `predict` or `evaluate`, whatever was mapped over it.
augmenting: ContextVar[bool] = ContextVar("augmenting", default=True)


def call(layer: Any, args: Arguments, kwargs: dict[str, Any]) -> Any:
    """Without a `training` flag, a call takes the mode of the layer that makes it.

    At the top that is the default in its `call`, or else prediction. A layer that only `augments`
    is an exception: nobody calls one of those to get the same images back.
    """
    require_init(layer)
    args, kwargs, training = split_training(layer, args, kwargs)
    if not trace.get() and leaves((args, kwargs), Symbol):
        return tracing.record_call(layer, args, kwargs, training)
    if training is None:
        outer, by_default = caller.get(), layer.augments or trains_by_default(layer)
        training = outer[1] if outer else by_default and augmenting.get()
    if trace.get():
        return tracing.enter(layer, args, kwargs, training)
    x = _as_arrays(args[0])
    if isinstance(x, Array) and x.ndim == 3 and layer.augments:
        return call(layer, (x[None],), {"training": training})[0]
    return map_leaves(_as_tensor, layer.compute((x, *args[1:]), kwargs, training))


def require_init(layer: Any) -> None:
    """Refuse a layer whose constructor has not run `Layer.__init__`."""
    if "built" not in vars(layer):
        raise ValueError(f"Start {type(layer).__name__}.__init__ with super().__init__(**kwargs).")


def add_loss(layer: Any, loss: Any) -> None:
    """A call on arrays has no loss to add to. Anywhere else, the term would be lost unnoticed."""
    if not trace.get() and not (caller.get() and layer.built):
        raise ValueError(
            "add_loss works only inside a call method. Write a layer whose call adds the term, "
            "or give add_weight a regularizer."
        )
    tracing.add_penalty(loss)


def compute(layer: Any, args: Arguments, kwargs: dict[str, Any], training: bool) -> Any:
    """Run `call` on arrays."""
    return tracing.enter(layer, map_leaves(_as_tensor, args), kwargs, training)


def apply_forward(layer: Any, x: Any, training: bool) -> Any:
    """The output of `layer.forward`: recorded if a model is being traced, or else computed."""
    if trace.get():
        return tracing.record_forward(layer, x, training)
    arrays = [np.asarray(one) for one in leaves(_as_arrays(x))]
    layer.shape_after([(None, *one.shape[1:]) for one in arrays])
    if layer.weights or any(one.dtype.kind != "f" for one in arrays):
        arrays = [one.astype(layer.dtype, copy=False) for one in arrays]
    return _as_tensor(layer.forward(tuple(arrays) if arrays[1:] else arrays[0], training)[0])


def shape_by_tracing(layer: Any, input_shape: Any) -> Any:
    """The output shape of a layer that is written with `call`."""
    program = tracing.lower(layer, _listed(input_shape), training=False)
    return one_or_list([symbol.shape for symbol in program.outputs])


def shape_by_running(layer: Any, input_shape: Any) -> Shape:
    """The output shape of a layer's `forward`, from two runs with the unknown sizes set apart."""

    def run(unknown: int) -> Shape:
        sizes = ([unknown if n is None else n for n in shape] for shape in _listed(input_shape))
        x = tuple(np.ones(shape, layer.dtype) for shape in sizes)
        with seeding.moment():
            result = layer.forward(x if isinstance(input_shape, list) else x[0], False)
        if not (isinstance(result, tuple) and len(result) == 2 and callable(result[1])):
            raise ValueError("its forward must end in `return y, backward`.")
        return np.shape(result[0])

    return tuple(a if a == b else None for a, b in zip(run(12), run(24), strict=True))


def _listed(input_shape: Any) -> list[Shape]:
    return input_shape if isinstance(input_shape, list) else [input_shape]


def _as_arrays(x: Any) -> Any:
    """A list of arrays is several inputs, and a nested list of numbers is one."""
    if isinstance(x, dict):
        return {key: _as_arrays(one) for key, one in x.items()}
    if isinstance(x, list | tuple) and x and all(isinstance(one, Array | Traced) for one in x):
        return [np.asarray(one) for one in x]
    return np.asarray(x)


def _as_tensor(leaf: Any) -> Any:
    return leaf.view(Tensor) if isinstance(leaf, Array) else leaf
