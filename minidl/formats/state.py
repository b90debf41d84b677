"""minidl.json: what Keras's own members have no place for, or would get wrong."""

from typing import Any

from minidl.formats import interface
from minidl.formats.writer import is_input
from minidl.layer import Layer
from minidl.layers import Dropout, GaussianNoise
from minidl.layers.graph import Graph
from minidl.support.arguments import ENGINES, one_of
from minidl.support.version import __version__

FORMAT_VERSION = 1
_COUNTS = ("steps_trained", "epochs_trained")


def describe(model: Any) -> dict[str, Any]:
    optimizer = model.optimizer
    spared = [at for at, w in enumerate(model.weights) if optimizer and not optimizer.decays(w)]
    return {
        "format_version": FORMAT_VERSION,
        "minidl_version": __version__,
        **interface.describe(model),
        "seed": model.own_seed,
        **{name: int(getattr(model, name)) for name in _COUNTS},
        "pixel_range": model.pixel_range,
        "engine": model.engine,
        "without_weight_decay": spared,
        "untrained": [at for at, weight in enumerate(model.weights) if not weight.trainable],
        "layers": [_record(layer) for layer in _layers(model)],
    }


def check_version(state: dict[str, Any]) -> None:
    if state["format_version"] != FORMAT_VERSION:
        raise ValueError(
            f"it is in format {state['format_version']!r:.20}, from minidl "
            f"{state.get('minidl_version')!s:.20}, and minidl {__version__} reads format "
            f"{FORMAT_VERSION}. Upgrade minidl."
        )


def restore(model: Any, state: dict[str, Any]) -> None:
    layers, records = _layers(model), state["layers"]
    if len(layers) != len(records):
        raise ValueError(
            f"it was saved with {len(records)} layers, but its classes now make {len(layers)}."
        )
    for layer, record in zip(layers, records, strict=True):
        layer.name, layer._trainable = _a(str, record["name"]), _a(bool, record["trainable"])
        if "seed" in record:
            layer.own_seed = _count(record["seed"])
        if record["dtype"] != layer.dtype:
            layer.astype(record["dtype"])
        if isinstance(layer, Dropout):
            layer.rate = Dropout(record["rate"], name=layer.name, seed=0).rate
        if isinstance(layer, GaussianNoise):
            layer.stddev = GaussianNoise(record["stddev"], name=layer.name, seed=0).stddev
        if isinstance(layer, Graph):
            for node, flag in zip(layer.calls, record["training"], strict=True):
                node.training = flag if flag is None else _a(bool, flag)
            layer.declared = _a(bool, record["declared"])
    names = state["class_names"]
    model.class_names = names if names is None else [_a(str, name) for name in _a(list, names)]
    model.preprocessing = _a(dict, state["preprocessing"])
    if seen := state.get("pixel_range"):
        darkest, brightest = map(float, _a(list, seen))
        model.pixel_range = darkest, brightest
    model.engine = one_of("engine", state["engine"], *ENGINES)
    model.own_seed = _count(state["seed"])
    for name in _COUNTS:
        setattr(model, name, _count(state[name]))
    weights = model.weights
    for at in state.get("untrained", ()):
        weights[at].trainable = False
    if model.optimizer:
        model.optimizer.exclude_from_weight_decay(
            [weights[i] for i in state["without_weight_decay"]]
        )


def _layers(model: Layer) -> list[Layer]:
    return [layer for layer in model.all_layers() if not is_input(layer)]


def _record(layer: Layer) -> dict[str, Any]:
    record = {"name": layer.name, "trainable": bool(layer.trainable), "dtype": layer.dtype}
    if isinstance(vars(layer).get("seed"), int) or "_drawn_seed" in vars(layer):
        record["seed"] = layer.own_seed
    if isinstance(layer, Dropout):
        record["rate"] = float(layer.rate)
    if isinstance(layer, GaussianNoise):
        record["stddev"] = float(layer.stddev)
    if isinstance(layer, Graph):
        record["training"] = [
            n.training if n.training is None else bool(n.training) for n in layer.calls
        ]
        record["declared"] = layer.declared
    return record


def _a(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"its minidl.json holds {value!r:.80} where a {kind.__name__} should be.")
    return value


def _count(value: Any) -> int:
    if _a(int, value) < 0:
        raise ValueError(f"its minidl.json holds {value} where a count or a seed should be.")
    return value
