"""Saving and loading: which part of a model goes where, in a `.keras` or an `.h5` file."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from minidl.formats import archive, h5, some_layers, state, versions, weights
from minidl.formats.writer import Writer
from minidl.support.arguments import one_of
from minidl.support.files import H5_SUFFIXES, MODEL_SUFFIXES, PathLike, replacing


def save(
    model: Any,
    path: PathLike,
    notes: Any = None,
    *,
    overwrite: bool = True,
    include_optimizer: bool = True,
    save_format: str | None = None,
    keras_version: str = versions.KERAS_VERSION,
) -> None:
    """Write a `.keras` archive or an `.h5` file. `notes` is any JSON, for `read_notes`.

    `save_format="h5"` allows any name. Keras 3.0 to 3.3 open a functional model only if
    `keras_version` names one of them.
    """
    one_of("save_format", save_format, None, "h5", "keras")
    suffixes = {None: MODEL_SUFFIXES, "keras": (".keras",), "h5": ("",)}[save_format]
    path, writer = _target(path, suffixes, overwrite), Writer(model)
    versions.rewrite_for(keras_version, config := writer.config())
    if not include_optimizer:
        config.pop("compile_config", None)
    trained = writer.trained_in_keras()
    arrays = weights.write(model, model.optimizer if include_optimizer else None, trained)
    if save_format == "h5" or path.name.endswith(H5_SUFFIXES):
        texts = h5.texts_of(config) | {h5.STATE: state.describe(model)}
        texts |= {} if notes is None else {h5.NOTES: notes}
        return _write(path, h5.write(arrays, model, trained, texts))
    texts = {
        archive.METADATA: {
            "keras_version": versions.KERAS_VERSION,
            "date_saved": time.strftime("%Y-%m-%d@%H:%M:%S"),
        },
        archive.CONFIG: config,
        archive.STATE: state.describe(model),
    } | ({} if notes is None else {archive.NOTES: notes})
    members = {name: json.dumps(value).encode() for name, value in texts.items()}
    archive.write(path, members | {archive.WEIGHTS: arrays})


def architecture(model: Any) -> str:
    """The text of the archive's config.json, without the arguments of `compile`."""
    config = Writer(model).config()
    config.pop("compile_config", None)
    return json.dumps(config)


def read_notes(path: PathLike) -> Any:
    """The `notes` that were saved with a model, or None."""
    with opening(path):
        if content := read_if_hdf5(path):
            return h5.read_texts(content).get(h5.NOTES)
        return archive.read_json(path, archive.NOTES)


def save_weights(model: Any, path: PathLike, overwrite: bool = True) -> None:
    """Write a `.weights.h5` with the optimizer's state, or an older `.h5` of the weights alone."""
    path = _target(path, (".weights.h5", *H5_SUFFIXES), overwrite)
    trained = model.trainable_variables
    if path.name.endswith(".weights.h5"):
        _write(path, weights.write(model, model.optimizer, trained))
    else:
        _write(path, h5.write(weights.write(model), model, trained, {}))


def load_weights(
    model: Any, path: PathLike, by_name: bool = False, skip_mismatch: bool = False
) -> None:
    """Read the weights from any file of a model or of weights, into a model of the same layout.

    As in Keras, the optimizer gets its state back only if it is built for the same weights, and
    never from an older `.h5`.
    """
    optimizer, trained = model.optimizer, model.trainable_variables
    with opening(path):
        stored = read_if_hdf5(path)
        if by_name or skip_mismatch:
            content = stored or archive.read(path, archive.WEIGHTS) or b""
            return some_layers.read(content, model, by_name, skip_mismatch)
        if stored:
            if (content := h5.in_new_layout(stored, model)) is not stored:
                optimizer = None
        else:
            content = archive.read(path, archive.WEIGHTS) or b""
            if optimizer and archive.read(path, archive.STATE):
                trained = Writer(model).trained_in_keras()
        weights.read(content, model, optimizer, trained, resuming=True)


def read_if_hdf5(path: PathLike) -> bytes | None:
    """The bytes of a file, if it is HDF5. Names are no guide: Keras 2 wrote that under any."""
    if not (path := Path(path).expanduser()).is_file():
        saved_model = (path / "saved_model.pb").exists()
        advice = " It is a SavedModel, which only TensorFlow can run." if saved_model else ""
        raise FileNotFoundError(
            f"There is no model file {path}.{advice} Give the path of a .keras or .h5 file."
        )
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise ValueError("it is only Git LFS's pointer to the file. Fetch that with git lfs pull.")
    if not start.startswith(b"\x89HDF"):
        if path.name.endswith(H5_SUFFIXES) and not start.startswith(b"PK"):
            raise ValueError("it is not a whole HDF5 file. Copy or download it again.")
        return None
    archive.check_size(archive.WEIGHTS, path.stat().st_size)
    return path.read_bytes()


def _write(path: Path, content: Any) -> None:
    archive.check_size(archive.WEIGHTS, len(content))
    with replacing(path) as partial:
        partial.write_bytes(content)


def _target(path: PathLike, suffixes: tuple[str, ...], overwrite: bool) -> Path:
    """`path`, with a leading ~ spelled out, if a file may be written there."""
    if not str(path).endswith(suffixes):
        advice = " For other formats, use model.export." if ".keras" in suffixes else ""
        raise ValueError(
            f"The file's name must end in {' or '.join(suffixes)}; got {path}.{advice}"
        )
    if (path := Path(path).expanduser()).exists() and not overwrite:
        raise FileExistsError(f"{path} exists, and overwrite=False. Choose another name.")
    return path


@contextmanager
def opening(path: PathLike) -> Iterator[None]:
    """Name the file in a refusal. JSON of the wrong form fails in whichever lookup meets it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot open {path}: {error}") from error
    except (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(
            f"Cannot open {path}: its description of the model is damaged, or does not fit the "
            f"classes given for it ({error!r:.200})."
        ) from error
