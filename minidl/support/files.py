"""Writing files so that a crash, a kill or a full disk leaves the previous version whole."""

import glob
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PathLike = str | os.PathLike[str]

# How the names of model files end. Weights alone go in `.weights.h5`, or in one of the older two.
H5_SUFFIXES = (".h5", ".hdf5")
MODEL_SUFFIXES = (".keras", *H5_SUFFIXES)

_STARTED = time.time()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` only if the block succeeds."""
    target = Path(path).resolve()
    partial = stand_in(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():  # a private file must not be readable by others meanwhile
            partial.touch(target.stat().st_mode | 0o600)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        raise OSError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier version is untouched."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def stand_in(target: Path) -> Path:
    """A new hidden name beside `target`. What a killed process left under such a name goes first.

    That frees its room for this write. A newer one may belong to a process that is still writing.
    """
    start, end = f".{target.stem}.", f".partial{target.suffix}"
    with suppress(OSError):
        for left in target.parent.glob(glob.escape(start) + "[0-9a-f]" * 8 + glob.escape(end)):
            if left.stat().st_mtime < _STARTED:
                (shutil.rmtree if left.is_dir() else os.remove)(left)
    return target.with_name(start + os.urandom(4).hex() + end)


def cache_folder() -> Path:
    """Where minidl keeps what it could compute again."""
    import platformdirs

    return Path(os.environ.get("MINIDL_CACHE_DIR") or platformdirs.user_cache_dir("minidl"))


def writable_folder(path: PathLike) -> Path:
    """Create a folder and prove that it takes files, before any long work depends on it."""
    folder = Path(path)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(f"Cannot write to {folder}: {error.strerror}.") from error
    return folder
