"""Reading arrays from an HDF5 file in memory, whoever wrote it and whatever state it is in."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from minidl.layer import Array

MAX_OBJECTS, MAX_DEPTH = 200_000, 64  # of groups and arrays
ADVICE = (
    " Build the model as it was when it was saved, or use load_model. A model of "
    'minidl.applications has Keras\'s layers with weights=None, and others with "imagenet".'
)


@contextmanager
def opened(buffer: io.BytesIO, mode: str) -> Iterator[Any]:
    """The file in `buffer`. Damage that the block meets becomes a plain refusal."""
    import h5py

    try:
        with h5py.File(buffer, mode) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise ValueError(
            f"it is not a whole HDF5 file ({error}). It may have been cut short: copy or download "
            "it again."
        ) from error


def stored_arrays(file: Any) -> dict[str, Any]:
    """Every array by its path, unread. Links, and storage in other files, are refused."""
    import h5py

    arrays, groups, count = {}, [("", file)], 0
    while groups:
        path, group = groups.pop()
        if (count := count + len(group)) > MAX_OBJECTS or path.count("/") > MAX_DEPTH:
            raise ValueError(
                f"its weights pass the limit of {MAX_OBJECTS:,} entries, {MAX_DEPTH} deep."
            )
        for name in group:
            if group.id.links.get_info(name.encode()).type != h5py.h5l.TYPE_HARD:
                raise ValueError(f"its weights hold a link, {path}{name}, which is not followed.")
            if isinstance(item := group[name], h5py.Group):
                groups.append((f"{path}{name}/", item))
            elif isinstance(item, h5py.Dataset):
                storage = item.id.get_create_plist()
                plain = storage.get_layout() in (h5py.h5d.CONTIGUOUS, h5py.h5d.COMPACT)
                if storage.get_external_count() or not plain:
                    raise ValueError(f"{path}{name} is not stored plainly inside the file.")
                arrays[path + name] = item
    return arrays


def take(arrays: dict[str, Any], path: str, like: Array, what: str) -> Array:
    """Read one of the `stored_arrays` and strike it off. It must have the shape of `like`."""
    if path not in arrays:
        raise ValueError(f"it lacks {path}, {what}.{ADVICE}")
    stored = arrays.pop(path)
    if stored.shape != like.shape or stored.dtype.kind not in "fiu":
        raise ValueError(
            f"{what} needs numbers of shape {like.shape}, but {path} holds {stored.dtype} of "
            f"shape {stored.shape}.{ADVICE}"
        )
    return np.asarray(stored[()], like.dtype)
