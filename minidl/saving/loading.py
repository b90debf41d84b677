"""Opening a model file: the graph first, then its settings, then its weights."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from minidl.formats import archive, h5, state, weights
from minidl.formats.model_file import opening, read_if_hdf5
from minidl.formats.values import Entry
from minidl.formats.versions import KERAS_VERSION, release
from minidl.formats.writer import Writer
from minidl.saving import older
from minidl.saving.reader import Reader
from minidl.support.files import PathLike
from minidl.support.terminal import note
from minidl.training.model import Model


class _Contents(NamedTuple):
    config: Entry
    compiled: Entry | None  # the arguments of `compile`
    ours: Entry | None  # what only minidl writes
    arrays: bytes
    version: str  # of the Keras that wrote it
    is_h5: bool


def load_model(
    filepath: PathLike, custom_objects: Mapping[str, Any] | None = None, compile: bool = True
) -> Model:
    """Open a `.keras` or an `.h5` file. Classes of your own come in through `custom_objects`."""
    with opening(filepath):
        config, compiled, ours, arrays, version, is_h5 = _contents(filepath)
        if ours is not None:
            state.check_version(ours)
        keras_2 = release(version) < (3, 0)
        if keras_2 or (is_h5 and ours is None):
            config = older.layer_entry(config)
        reader = Reader(custom_objects or {}, KERAS_VERSION if keras_2 else version)
        with weights.blank_weights(limit=len(arrays) // 2):  # no number takes under two bytes
            model = reader.model(config)
        if compile and compiled:
            try:
                reader.compile(
                    model, older.compile_config(compiled) if is_h5 or keras_2 else compiled
                )
            except ValueError as error:
                if not keras_2:
                    raise
                note(f"{filepath} is left uncompiled. {error.__cause__}")
        if ours is not None:
            state.restore(model, ours)
        optimizer = None if keras_2 else model.optimizer
        trained = model.trainable_variables if optimizer else []
        if optimizer and ours:
            trained = Writer(model).trained_in_keras()
        arrays = h5.in_new_layout(arrays, model) if is_h5 else arrays
        weights.read(arrays, model, optimizer, trained)
        if keras_2:
            _as_keras_2_meant_it(model)
    return model


def _contents(path: PathLike) -> _Contents:
    if arrays := read_if_hdf5(path):
        texts = h5.read_texts(arrays)
        if h5.CONFIG not in texts:
            raise ValueError("it holds weights alone. Build the model, and use load_weights.")
        if release(texts["version"]) < (2, 0):
            raise ValueError("Keras 1 wrote it. Open it in Keras 2, and save it again.")
        config, ours = texts[h5.CONFIG], texts.get(h5.STATE)
        if ours is not None and config["class_name"] == "Sequential":
            config["config"]["layers"][0]["module"] = "keras.layers"
        return _Contents(config, texts.get(h5.COMPILE), ours, arrays, texts["version"], True)
    ours, config = (archive.read_json(path, name) for name in (archive.STATE, archive.CONFIG))
    if config is None or (arrays := archive.read(path, archive.WEIGHTS)) is None:
        raise ValueError(f"a model file holds {archive.CONFIG} and {archive.WEIGHTS}.")
    version = (archive.read_json(path, archive.METADATA) or {}).get("keras_version", KERAS_VERSION)
    return _Contents(config, config.get("compile_config"), ours, arrays, version, False)


def _as_keras_2_meant_it(model: Model) -> None:
    """There, a frozen model froze all within it. And Teachable Machine prepares images one way."""
    for layer in model.all_layers():
        if not layer.trainable:
            layer.trainable = False
        if getattr(layer, "activation", None) == "hard_sigmoid":
            raise ValueError(
                f"{layer!r} uses Keras 2's hard_sigmoid, which is steeper than Keras 3's and "
                "minidl's, so the model would give other answers."
            )
    names = [layer.name for layer in model.all_layers()]
    if "out_relu" in names and re.fullmatch(r"dense_Dense\d+", names[-1]):
        model.pixel_range, model.preprocessing = (-1, 1), {"aspect": "crop"}
