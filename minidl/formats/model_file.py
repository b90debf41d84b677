"""Saving and loading: which part goes into which member of the archive."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from minidl.formats import archive, state, versions, weights
from minidl.formats.writer import Writer
from minidl.support.files import PathLike, replacing


def save(
    model: Any, path: PathLike, notes: Any = None, keras_version: str = versions.KERAS_VERSION
) -> None:
    """Write a `.keras` archive. `notes` is any JSON of the caller's, for `read_notes`.

    Keras 3.0 to 3.3 open a functional model only if `keras_version` names one of them.
    """
    path = _named(path, ".keras")
    writer = Writer(model)
    versions.rewrite_for(keras_version, config := writer.config())
    texts = {
        archive.METADATA: {
            "keras_version": versions.KERAS_VERSION,
            "date_saved": time.strftime("%Y-%m-%d@%H:%M:%S"),
        },
        archive.CONFIG: config,
        archive.STATE: state.describe(model),
    } | ({} if notes is None else {archive.NOTES: notes})
    arrays = weights.write(model, model.optimizer, writer.trained_in_keras())
    members = {name: json.dumps(value).encode() for name, value in texts.items()}
    archive.write(path, members | {archive.WEIGHTS: arrays})


def read_notes(path: PathLike) -> Any:
    """The `notes` that were saved with a model, or None."""
    with opening(path):
        return archive.read_json(path, archive.NOTES)


def save_weights(model: Any, path: PathLike) -> None:
    """Write the weights and the optimizer's state, in Keras's `.weights.h5` form."""
    path = _named(path, ".weights.h5")
    content = weights.write(model, model.optimizer, model.trainable_variables)
    archive.check_size(archive.WEIGHTS, len(content))
    with replacing(path) as partial:
        partial.write_bytes(content)


def load_weights(model: Any, path: PathLike) -> None:
    """Read the weights from a `.weights.h5` or `.keras` file into a model of the same layout.

    As in Keras, the optimizer gets its state back only if it is built for the same weights.
    """
    path = _named(path, ".weights.h5", ".keras")
    trained = model.trainable_variables
    with opening(path):
        if str(path).endswith(".keras"):
            content = archive.read(path, archive.WEIGHTS) or b""
            if model.optimizer and archive.read(path, archive.STATE):
                trained = Writer(model).trained_in_keras()
        else:
            archive.check_size(archive.WEIGHTS, path.stat().st_size)
            content = path.read_bytes()
        weights.read(content, model, model.optimizer, trained, resuming=True)


def _named(path: PathLike, *suffixes: str) -> Path:
    """`path`, with a leading ~ spelled out, if it ends in one of `suffixes`."""
    if not str(path).endswith(suffixes):
        advice = " For other formats, use model.export." if suffixes == (".keras",) else ""
        raise ValueError(
            f"The file's name must end in {' or '.join(suffixes)}; got {path}.{advice}"
        )
    return Path(path).expanduser()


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
