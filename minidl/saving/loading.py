"""Opening a model file: the graph first, then its settings, then its weights."""

from collections.abc import Mapping
from typing import Any

from minidl.formats import archive, state, weights
from minidl.formats.model_file import opening
from minidl.formats.versions import KERAS_VERSION
from minidl.formats.writer import Writer
from minidl.saving.reader import Reader
from minidl.support.files import PathLike
from minidl.training.model import Model


def load_model(
    filepath: PathLike, custom_objects: Mapping[str, Any] | None = None, compile: bool = True
) -> Model:
    """Open a `.keras` archive. Classes of your own come in through `custom_objects`."""
    with opening(filepath):
        if (ours := archive.read_json(filepath, archive.STATE)) is not None:
            state.check_version(ours)
        config = archive.read_json(filepath, archive.CONFIG)
        arrays = archive.read(filepath, archive.WEIGHTS)
        if config is None or arrays is None:
            raise ValueError(f"a model file holds {archive.CONFIG} and {archive.WEIGHTS}.")
        metadata = archive.read_json(filepath, archive.METADATA) or {}
        version = metadata.get("keras_version", KERAS_VERSION)
        reader = Reader(custom_objects or {}, version)
        with weights.blank_weights(limit=len(arrays) // 2):  # no number takes under two bytes
            model = reader.model(config)
        if compile and config.get("compile_config"):
            reader.compile(model, config["compile_config"])
        trained = model.trainable_variables  # as Keras sees them
        if ours is not None:
            state.restore(model, ours)
            trained = Writer(model).trained_in_keras()
        weights.read(arrays, model, model.optimizer, trained)
    return model
