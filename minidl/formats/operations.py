"""How Keras's files spell an operation: a class, its config, and the arguments of its call."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minidl import ops
from minidl.layer import Symbol
from minidl.ops.bound import BoundOperation
from minidl.ops.operation import OPERATIONS
from minidl.support.arguments import snake_case
from minidl.support.trees import leaves

OWN_MODULE = "minidl.ops"  # for what Keras cannot record, such as a reshape to the batch's size
_CALL_ARGUMENTS = ("x", "x1", "x2", "xs", "variable", "condition", "key", "indices")
_NOT_IN_KERAS = ("size_of", "full", "arange", "mish", "fourier", "with_batch_size")
_MODULES = {
    "core": "cast stop_gradient",
    "linalg": "norm",
    "math": "erf logsumexp rsqrt",
    "nn": "elu gelu hard_sigmoid hard_silu leaky_relu log_softmax normalize one_hot relu relu6 "
    "selu sigmoid silu softmax softplus softsign",
}
_BY_NAME: dict[str, Callable[..., Any]] = {
    "abs": ops.absolute,
    "true_divide": ops.divide,
    "slice": ops.slice,
    "split": ops.split,
    "unstack": ops.unstack,
}


def describe(bound: BoundOperation) -> tuple[str, str, dict[str, Any], list[Any], dict[str, Any]]:
    """The module, class and config, and the call's positional and named arguments."""
    name, kind = bound.name, "".join(map(str.capitalize, bound.name.split("_")))
    if OPERATIONS.get(name) is not bound.operation or bound.weights:
        raise ValueError(
            f"{bound!r} cannot be saved here. Use it inside the call of a layer of your own."
        )
    config = dict(bound.operation.signature.bind(*bound.arguments).arguments)
    args = [config.pop(one) for one in list(config) if one in _CALL_ARGUMENTS]
    args += config.pop("operands", ())
    kwargs = {"constant_values": config.pop("constant_values")} if name == "pad" else {}
    if name == "get_item":  # a list in a file is the parts of the key, so indices become an array
        parts = args[1] if isinstance(args[1], tuple) else (args[1],)
        args[1] = [np.array(one) if isinstance(one, list) else one for one in parts]
    if name in _NOT_IN_KERAS or leaves(config, Symbol):
        return OWN_MODULE, kind, {}, list(bound.arguments), {}
    module = next((one for one, names in _MODULES.items() if name in names.split()), "numpy")
    config = {
        key: np.asarray(one).tolist() if np.ndim(one) or isinstance(one, np.ndarray) else one
        for key, one in config.items()
    }
    return f"keras.src.ops.{module}", kind, config, args, kwargs


def is_operation(entry: dict[str, Any]) -> bool:
    return str(entry.get("module")).startswith(("keras.src.ops.", OWN_MODULE))


def by_name(name: str) -> Callable[..., Any]:
    if (function := OPERATIONS.get(name) or _BY_NAME.get(name)) is None:
        raise ValueError(f"it uses the operation {name!r:.80}, which minidl does not have.")
    return function


def caller_of(class_name: str, config: dict[str, Any]) -> Callable[..., Any]:
    """The function that makes the call which a file describes."""
    function = by_name(snake_case(class_name))
    idle = ("dtype", "initial", "sparse")  # options of Keras's that do nothing when not set
    options = {k: v for k, v in config.items() if k != "name" and (v or k not in idle)}

    def call(*args: Any, **kwargs: Any) -> Any:
        if function is ops.get_item and isinstance(args[1], list):
            args = args[0], tuple(args[1])
        if function is ops.einsum:
            return function(options["subscripts"], *args)
        return function(*args, **kwargs, **options)

    return call
