"""Keras's older `.h5` file: JSON in attributes, and a group of arrays for each top-level layer.

It holds the same arrays as the layout of `weights.py`, under other names. So a file is turned from
one layout into the other by linking each array to its other name, and none is copied.
"""

import io
import json
from collections.abc import Collection
from typing import Any

from minidl.formats import archive, versions, weights
from minidl.formats.h5_pairing import (
    OWN_GROUP,
    as_text,
    from_keras_2,
    holder_of,
    is_older,
    listed_arrays,
    matched,
    plain_name,
    trainable_first,
)
from minidl.formats.hdf5 import opened, stored_arrays
from minidl.formats.writer import keras_name
from minidl.layer import Layer, Weight

CONFIG, COMPILE, STATE, NOTES = "model_config", "training_config", "minidl", "minidl_notes"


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
    paths, holder = weights.weight_paths(model), holder_of(model)
    with opened(buffer := io.BytesIO(content), "r+") as file:
        arrays = file.require_group("minidl/arrays")
        for name in set(file) - {"minidl"}:
            file.move(name, f"minidl/arrays/{name}")
        root = file.create_group("model_weights", track_order=True) if texts else file
        for one in (file, root):
            one.attrs.update(backend="tensorflow", keras_version=versions.KERAS_VERSION)
        file.attrs.update({name: json.dumps(value) for name, value in texts.items()})
        root.attrs["layer_names"] = [keras_name(layer) for layer in model.layers]
        for name, layer in [*((keras_name(one), one) for one in model.layers), (OWN_GROUP, None)]:
            held = _in_file_order(layer, trained) if layer else model._own_weights
            group = root.create_group(name, track_order=True)
            names: list[str] = []
            for weight in held:
                names.append(f"{len(names)}/{keras_name(holder[weight])}/{plain_name(weight.name)}")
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
    with opened(io.BytesIO(content), "r") as file:
        texts = {"version": as_text(file.attrs.get("keras_version", "1.0"))}
        for name in {CONFIG, COMPILE, STATE, NOTES} & set(file.attrs):
            text = as_text(file.attrs[name])
            archive.check_size(archive.NOTES if name == NOTES else archive.CONFIG, len(text))
            texts[name] = json.loads(text)
    return texts


def in_new_layout(content: bytes, model: Layer) -> bytes:
    """`content`, so that `weights.read` can fill `model` from it. A newer file stays as it is."""
    with opened(io.BytesIO(content), "r") as file:
        if not is_older(file):
            return content
        stored_arrays(file)  # which refuses links to other files, before one is followed
    paths = weights.weight_paths(model)
    with opened(buffer := io.BytesIO(content), "r+") as file:
        root = file.get("model_weights", file)
        found = dict(matched(root, model))
        links = {paths[weight]: file[path] for weight, path in found.items()}
        # Keras 2 had several orders for the optimizer's arrays.
        if "optimizer_weights" in file and not from_keras_2(root):
            for index, (_, path) in enumerate(listed_arrays(file["optimizer_weights"])):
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


def _in_file_order(layer: Layer, trained: Collection[Weight]) -> list[Weight]:
    return trainable_first(layer.weights, trained if layer.trainable else ())
