"""Keras's older `.h5` file: JSON in attributes, and a group of arrays for each top-level layer.

It holds the same arrays as the layout of `weights.py`, under other names. So a file is turned from
one layout into the other by linking each array to its other name, and none is copied.
"""

import io
import itertools
import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from minidl.formats import archive, versions, weights
from minidl.formats.writer import is_input, keras_name
from minidl.layer import Layer, Weight

CONFIG, COMPILE, STATE, NOTES = "model_config", "training_config", "minidl", "minidl_notes"
_OWN = "top_level_model_weights"  # the group for weights that belong to no layer
_BATCH_NORM = {"gamma", "beta", "moving_mean", "moving_variance"}

Stored = list[tuple[str, str]]  # of each array: its name, and its path in the file


def texts_of(config: dict[str, Any]) -> dict[str, Any]:
    """The config of a `.keras` file, as the attributes of an `.h5`."""
    config = dict(config)
    if config["class_name"] == "Sequential":  # Keras builds it only if one entry has the old form
        del config["config"]["layers"][0]["module"]
    if not (options := config.pop("compile_config", None)):
        return {CONFIG: config}
    options = {"loss_weights": None, "optimizer_config": options.pop("optimizer")} | options
    return {CONFIG: config, COMPILE: options}


def write(content: Any, model: Layer, trained: Collection[Weight], texts: dict[str, Any]) -> Any:
    """From what `weights.write` gave, a file with these JSON `texts`, or of weights if none."""
    paths, holder = _weight_paths(model), _holders(model)
    with _opened(buffer := io.BytesIO(content), "r+") as file:
        arrays = file.require_group("minidl/arrays")
        for name in set(file) - {"minidl"}:
            file.move(name, f"minidl/arrays/{name}")
        root = file.create_group("model_weights", track_order=True) if texts else file
        for one in (file, root):
            one.attrs.update(backend="tensorflow", keras_version=versions.KERAS_VERSION)
        file.attrs.update({name: json.dumps(value) for name, value in texts.items()})
        root.attrs["layer_names"] = [keras_name(layer) for layer in model.layers]
        for name, layer in [*((keras_name(one), one) for one in model.layers), (_OWN, None)]:
            held = _in_file_order(layer, trained) if layer else model._own_weights
            group = root.create_group(name, track_order=True)
            names: list[str] = []
            for weight in held:
                names.append(f"{len(names)}/{keras_name(holder[weight])}/{_plain(weight.name)}")
                group[names[-1]] = array = arrays[paths[weight]]
                group[names[-1].rpartition("/")[0]].attrs.update(array.parent.attrs)
            group.attrs["weight_names"] = names
        if "optimizer" in arrays:
            group = file.create_group("optimizer_weights", track_order=True)
            names = [str(index) for index in range(len(arrays["optimizer/vars"]))]
            group.attrs["weight_names"] = names
            group.update({name: arrays[f"optimizer/vars/{name}"] for name in names})
        del file["minidl/arrays"]
        if not file["minidl"].keys():
            del file["minidl"]
    return buffer.getbuffer()


def read_texts(content: bytes) -> dict[str, Any]:
    """The JSON in a file's attributes, and under "version" the Keras that wrote it."""
    with _opened(io.BytesIO(content), "r") as file:
        texts = {"version": _text(file.attrs.get("keras_version", "1.0"))}
        for name in {CONFIG, COMPILE, STATE, NOTES} & set(file.attrs):
            text = _text(file.attrs[name])
            archive.check_size(archive.NOTES if name == NOTES else archive.CONFIG, len(text))
            texts[name] = json.loads(text)
    return texts


def in_new_layout(content: bytes, model: Layer) -> bytes:
    """`content`, so that `weights.read` can fill `model` from it. A newer file stays as it is."""
    with _opened(io.BytesIO(content), "r") as file:
        if "model_weights" not in file.keys() and not _names(file, "layer_names"):  # noqa: SIM118
            return content
        weights.stored_arrays(file)  # which refuses links to other files, before one is followed
    paths = _weight_paths(model)
    with _opened(buffer := io.BytesIO(content), "r+") as file:
        root = file.get("model_weights", file)
        keras_2 = versions.release(_text(root.attrs.get("keras_version", "2.0"))) < (3, 0)
        found = dict(_matched(root, model, keras_2))
        links = {paths[weight]: file[path] for weight, path in found.items()}
        if "optimizer_weights" in file and not keras_2:  # Keras 2 had several orders for these
            for index, (_, path) in enumerate(_stored(file["optimizer_weights"])):
                links[f"optimizer/vars/{index}"] = file[path]
        settings = {path: dict(array.parent.attrs) for path, array in links.items()}
        taken = {path.partition("/")[0] for path in links} | {"layers", "optimizer"}
        for name in taken & set(file):  # a layer's group may have such a name
            file.move(name, f"minidl/{name}")
        for path, array in links.items():
            file[path] = array
            if "settings" in settings[path]:
                file[path.rpartition("/")[0]].attrs["settings"] = settings[path]["settings"]
    return buffer.getvalue()


def _matched(root: Any, model: Layer, keras_2: bool) -> Iterator[tuple[Weight, str]]:
    """Each weight with its array. Layers pair up by name if all the names agree, or by order."""
    groups = {name: _stored(root[name]) for name in _names(root, "layer_names")}
    groups = {name: stored for name, stored in groups.items() if stored}
    layers = [layer for layer in model.layers if layer.weights and not is_input(layer)]
    if len(groups) != len(layers):
        raise ValueError(
            f"it has {len(groups)} layers with weights, and the model has {len(layers)}."
            + weights.ADVICE
        )
    names = [keras_name(layer) for layer in layers]
    for layer, name in zip(layers, names if set(names) == set(groups) else groups, strict=True):
        yield from _within(layer, groups[name], keras_2)
    own = _stored(root[_OWN]) if _OWN in root else []
    yield from _paired(model, _trainable_first(model._own_weights, model.trainable_variables), own)


def _within(layer: Layer, stored: Stored, keras_2: bool) -> Iterator[tuple[Weight, str]]:
    """A nested model's arrays are in one list, whose order depends on what was frozen at the time.

    So their names, which end in layer/weight, are the safer guide.
    """
    by_layer = defaultdict(list)
    for name, path in stored:
        by_layer[_owner(name)].append((name, path))
    holders = [one for one in layer.all_layers() if one._own_weights]
    counts = sorted((keras_name(one), len(one._own_weights)) for one in holders)
    if counts != sorted((name, len(some)) for name, some in by_layer.items()):
        trained = layer.trainable_variables
        order = _trainable_first(layer.weights, trained if keras_2 or layer.trainable else ())
        yield from _paired(layer, order, stored)
        return
    for one in holders:
        some = {_role(name): (name, path) for name, path in by_layer[keras_name(one)]}
        roles = [_plain(weight.name) for weight in one._own_weights]
        if sorted(roles) == sorted(some):
            yield from _paired(one, one._own_weights, [some[role] for role in roles])
        else:
            order = _trainable_first(one._own_weights, one.trainable_variables)
            yield from _paired(one, order, by_layer[keras_name(one)])


def _paired(layer: Layer, order: list[Weight], stored: Stored) -> Iterator[tuple[Weight, str]]:
    if len(order) != len(stored):
        raise ValueError(
            f"{layer!r} has {len(order)} weights, and the file has {len(stored)} for it."
            + weights.ADVICE
        )
    holder, owners = _holders(layer), dict[Layer, str]()
    for weight, (name, path) in zip(order, stored, strict=True):
        owner = owners.setdefault(holder[weight], _owner(name))
        # Batch norm's arrays all have one shape, so only their names can show a wrong order.
        if _role(name) in _BATCH_NORM and (_role(name), _owner(name)) != (weight.name, owner):
            raise ValueError(
                f"it has {name!r:.80} where {layer!r} has a {weight.name}. Freeze the same layers "
                "as when it was saved, and load it again."
            )
        yield weight, path


def _in_file_order(layer: Layer, trained: Collection[Weight]) -> list[Weight]:
    return _trainable_first(layer.weights, trained if layer.trainable else ())


def _trainable_first(held: list[Weight], trained: Collection[Weight]) -> list[Weight]:
    chosen = set(trained)
    return sorted(held, key=lambda weight: weight not in chosen)


def _holders(model: Layer) -> dict[Weight, Layer]:
    return {weight: layer for layer in model.all_layers() for weight in layer._own_weights}


def _weight_paths(model: Layer) -> dict[Weight, str]:
    """Where the new layout has each weight."""
    return {
        weight: f"{path}/{index}"
        for path, layer in weights.holders(model).items()
        for index, weight in enumerate(layer._own_weights)
    }


def _stored(group: Any) -> Stored:
    """A group's arrays in order, but for the states of Keras 2's random generators."""
    names = [name for name in _names(group, "weight_names") if _role(name) != "StateVar"]
    return [(name, f"{group.name}/{name}") for name in names]


def _names(group: Any, attribute: str) -> list[str]:
    """A list of names. Keras cuts a long one into numbered attributes."""
    numbered = (f"{attribute}{number}" for number in itertools.count())
    parts = [attribute] if attribute in group.attrs else []
    parts += itertools.takewhile(group.attrs.__contains__, numbered)
    return [_text(name) for part in parts for name in group.attrs[part]]


def _owner(name: str) -> str:
    """The layer's name: dense, in dense/kernel:0."""
    return ["", *name.split("/")][-2]


def _role(name: str) -> str:
    """The weight's own name: kernel, in dense/kernel:0."""
    return name.rpartition("/")[2].partition(":")[0]


def _plain(name: str) -> str:
    return "".join(letter if letter.isalnum() else "_" for letter in name) or "weight"


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


@contextmanager
def _opened(buffer: io.BytesIO, mode: str) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(buffer, mode) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise ValueError(
            f"it is not a whole HDF5 file ({error}). It may have been cut short: copy or download "
            "it again."
        ) from error
