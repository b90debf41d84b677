"""The configs in `.h5` files and in Keras 2's files, rewritten as those that the reader takes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from minidl.formats.values import BUILT_IN, Entry
from minidl.support.trees import one_or_list

# Keras 2 wrote these options, on which no result depends.
_UNUSED = {
    "DepthwiseConv2D": ("groups", "kernel_initializer", "kernel_regularizer", "kernel_constraint"),
    "SeparableConv2D": ("groups", "kernel_initializer", "kernel_regularizer", "kernel_constraint"),
    "Conv2DTranspose": ("groups",),
    "SpatialDropout2D": ("noise_shape",),
    "Lambda": ("module", "function_type", "output_shape_type", "output_shape_module"),
}
_RENAMED = {("LeakyReLU", "alpha"): "negative_slope"}
_MODULES = {
    "initializer": "keras.initializers",
    "regularizer": "keras.regularizers",
    "constraint": "keras.constraints",
    "loss": "keras.losses",
    "metric": "keras.metrics",
    "rate": "keras.optimizers.schedules",
}
# TensorFlow's arithmetic with a fixed number c, as the (scale, offset) of a Rescaling layer.
_AFFINE = {
    "truediv": lambda c: (1 / c, 0),
    "divide": lambda c: (1 / c, 0),
    "multiply": lambda c: (c, 0),
    "subtract": lambda c: (1, -c),
    "add": lambda c: (1, c),
    "bias_add": lambda c: (1, c),
}


def layer_entry(entry: Entry) -> Entry:
    """A layer or a model, with everything inside it."""
    kind, config = entry["class_name"].rpartition(">")[2], entry["config"]
    if kind in ("Model", "Functional"):
        return entry | {"class_name": "Functional", "config": _graph(config)}
    if kind == "Sequential":
        return entry | _chain({"layers": config} if isinstance(config, list) else config, entry)
    config = {
        _RENAMED.get((kind, key), key): _value(value, key)
        for key, value in config.items()
        if key not in (*_UNUSED.get(kind, ()), "rng_type")
    }
    if (shape := config.pop("batch_input_shape", None)) and kind == "InputLayer":
        config["batch_shape"] = shape
    module = entry.get("module")
    if (module, kind) not in BUILT_IN and not (entry.get("registered_name") and module):
        # Apart from these two, only an operation lacks `trainable`.
        is_layer = "trainable" in config or kind in ("InputLayer", "SpatialDropout2D")
        module = "keras.layers" if is_layer else "keras.src.ops.numpy"
    return entry | {"class_name": kind, "module": module, "config": config}


def compile_config(config: Entry) -> Entry:
    """The arguments of `compile`."""
    options = {key: value for key, value in config.items() if value is not None}
    optimizer = options.pop("optimizer_config", None) or options.get("optimizer")
    if isinstance(optimizer, dict):
        optimizer = _object(optimizer, "keras.optimizers")
        given = optimizer["config"]
        optimizer["config"] = {
            "learning_rate" if key == "lr" else key: value
            for key, value in given.items()
            if key not in ("jit_compile", "is_legacy_optimizer")
            and (value or key not in ("decay", "epsilon"))
        }
    options |= {"optimizer": optimizer, "loss": _value(options.get("loss"), "loss")}
    metrics = options.get("metrics", [])
    if isinstance(metrics, list) and len(metrics) == 1 and isinstance(metrics[0], list):
        metrics = metrics[0]  # Keras 2 keeps a list for each output
    return options | {"metrics": _value(metrics, "metric")}


def _chain(config: Entry, entry: Entry) -> Entry:
    layers = [layer_entry(one) for one in config["layers"]]
    shape = (entry.get("build_config") or {}).get("input_shape") or _first_shape(config)
    return {"config": config | {"layers": layers}, "build_config": {"input_shape": _value(shape)}}


def _first_shape(config: Any) -> Any:
    """The input shape of a chain, which the oldest files leave with its first layer."""
    if isinstance(config, list):
        config = {"layers": config}
    if shape := config.get("build_input_shape") or config.get("batch_input_shape"):
        return shape
    return _first_shape(config["layers"][0]["config"]) if config.get("layers") else None


def _graph(config: Entry) -> Entry:
    """Keras 2 lists a call's inputs as [layer, call, output, arguments]."""
    entries = [_arithmetic(one) for one in config["layers"]]
    calls = [node for one in entries for node in one["inbound_nodes"] if isinstance(node, list)]
    if not calls:  # Keras 3 wrote it
        return config | {"layers": [layer_entry(one) for one in entries]}
    # It counts a nested model's calls from 1 or from 0, depending on how that model was built.
    first: dict[str, int] = {}
    for name, call, *_ in _references([calls, config["output_layers"]]):
        first[name] = min(call, first.get(name, call))
    nested = {one["name"] for one in entries if one["class_name"] in ("Model", "Functional")}

    def node(sources: list[Any]) -> Entry:
        found = list(_references(sources))
        tensors = [
            {
                "class_name": "__keras_tensor__",
                "config": {"keras_history": [name, call - first[name], index]},
            }
            for name, call, index, *_ in found
        ]
        args, kwargs = [one_or_list(tensors)], dict(*found[0][3:])
        if "slice_spec" in kwargs:
            args.append(_index(kwargs.pop("slice_spec")))
        return {"args": args, "kwargs": kwargs}

    outputs = [
        [name, call - first[name] + (name in nested), index]  # as Keras 3 counts here
        for name, call, index in _references(config["output_layers"])
    ]
    layers = [
        layer_entry(one) | {"inbound_nodes": [node(call) for call in one["inbound_nodes"]]}
        for one in entries
    ]
    return config | {"layers": layers, "output_layers": outputs}


def _index(part: Any) -> Any:
    """What stands between the brackets of x[..., ::-1]."""
    match part:
        case {"start": _, "stop": _, "step": _}:
            return {"class_name": "__slice__", "config": part}
        case {"class_name": "__tuple__", "items": parts} | [*parts]:
            return [_index(one) for one in parts]
    return part


def _references(tree: Any) -> Iterator[list[Any]]:
    if isinstance(tree, dict):
        yield from _references([tree[key] for key in sorted(tree)])
    elif tree and isinstance(tree[0], str):
        yield tree
    else:
        for branch in tree:
            yield from _references(branch)


def _arithmetic(entry: Entry) -> Entry:
    """`x / 127.5 - 1`, `a + b` and slices in a model, which Keras 2 calls by TensorFlow's names."""
    if entry["class_name"] == "SlicingOpLambda":
        nodes = [[call] for call in entry["inbound_nodes"]]
        return {
            "name": entry["name"],
            "class_name": "GetItem",
            "config": {},
            "inbound_nodes": nodes,
        }
    if entry["class_name"] != "TFOpLambda":
        return entry
    function = entry["config"]["function"].rpartition(".")[2]
    match entry["inbound_nodes"]:
        case [[str(name), call, index, {"y": other} | {"bias": other}]] if function in _AFFINE:
            source, config = [name, call, index], {"name": entry["name"], "trainable": True}
            entry = {"name": entry["name"]}
            if not (isinstance(other, list) and isinstance(other[0], str)):
                constant = np.array(_value(other), float)
                scale, offset = (np.asarray(one).tolist() for one in _AFFINE[function](constant))
                config |= {"scale": scale, "offset": offset}
                return entry | {
                    "class_name": "Rescaling",
                    "config": config,
                    "inbound_nodes": [[source]],
                }
            if function in ("add", "multiply", "subtract"):
                nodes = [[source, other]]
                return entry | {
                    "class_name": function.title(),
                    "config": config,
                    "inbound_nodes": nodes,
                }
    raise ValueError(f"it calls TensorFlow's {function!r:.80}, which minidl does not have.")


def _object(value: Entry, module: str) -> Entry:
    kind = value["class_name"].rpartition(">")[2]
    if kind == "LossScaleOptimizer":
        return _object(value["config"]["inner_optimizer"], module)
    if (value.get("module"), kind) in BUILT_IN:
        module = value["module"]
    config = {key: _value(one, key) for key, one in value["config"].items()}
    if module == "keras.losses" and (module, kind) in BUILT_IN:
        config.pop("fn", None)  # the function behind the class
    return {"module": module, "class_name": kind, "config": config}


def _value(value: Any, key: str = "") -> Any:
    """An argument. Without a module, the class of an object is known by the `key` it stands at."""
    match value:
        case {"class_name": "__tuple__" | "TensorShape", "items": items}:
            return _value(items, key)
        case {"type": "ndarray", "value": number}:
            return number
        case {"class_name": "MeanMetricWrapper", "config": {"name": name, "fn": function}}:
            return name if name in ("accuracy", "acc") else function
        case {"class_name": str(), "config": dict()}:
            if key in ("layer", "layers") or value.get("module") == "keras.layers":
                return layer_entry(value)
            kind = key.rpartition("_")[2]
            if module := _MODULES.get(kind):
                return _object(value, module)
        case list():
            return [_value(one, key) for one in value]
        case dict() if "class_name" not in value:
            return {name: _value(one, key) for name, one in value.items()}
    return value
