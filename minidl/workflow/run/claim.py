"""One run to a folder at a time, and results that replace the earlier ones all together."""

import copy
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from minidl.support.files import PathLike, stand_in, writable_folder
from minidl.workflow.run.folder import RunFolder

LOCK = ".lock"  # the system releases it when the process ends, even by a kill


@contextmanager
def claimed(data: Path, out: PathLike | None, reuse: bool) -> Iterator[RunFolder]:
    """The folder `out`, locked for the block.

    Without `out` it is the first free one of runs/NAME, runs/NAME-2..., or with `reuse` the last
    one taken.
    """
    if not data.exists():
        raise FileNotFoundError(
            f"{data} does not exist. Give a folder, a zip or a table of labels."
        )
    chosen = out if out is not None else _last_taken(data) if reuse else None
    for folder in _names(data) if chosen is None else [chosen]:
        run = RunFolder(folder)
        if chosen is None and _is_taken(run.path):
            continue
        if run.path.resolve().is_relative_to(data.resolve()):
            raise ValueError(
                f"The run folder {run.path} is inside the data, where it would be taken for a "
                "class. Name an --out elsewhere."
            )
        try:
            lock = FileLock(writable_folder(run.path) / LOCK).acquire(blocking=False)
        except Timeout:
            continue
        with lock:
            if chosen is None and _is_taken(run.path):  # by a run that ended just now
                continue
            try:
                run.past_evaluations()  # a damaged one must stop the run now, not after training
                yield run
            finally:
                with suppress(OSError):  # on Windows, releasing the lock removes it
                    (run.path / LOCK).unlink()
        return
    raise FileExistsError(
        f"Another minidl train is working in {chosen}. Wait for it, or name another --out."
    )


def _names(data: Path) -> Iterator[Path]:
    name = data.resolve().name.removesuffix(".zip").removesuffix(".csv")
    return (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))


def _is_taken(folder: Path) -> bool:
    return folder.is_file() or any(path.name != LOCK for path in folder.glob("*"))


def _last_taken(data: Path) -> Path | None:
    return [None, *takewhile(_is_taken, _names(data))][-1]


@contextmanager
def new_results(run: RunFolder) -> Iterator[RunFolder]:
    """`run`, with its results written aside. After the block, all take their places or none."""
    aside, staged = stand_in(run.path / "results"), copy.copy(run)
    for name, path in vars(run).items():
        if path in run.results:
            setattr(staged, name, aside / path.name)
    try:
        yield staged
        _swap(run, aside)
    finally:
        shutil.rmtree(aside, ignore_errors=True)


def _swap(run: RunFolder, aside: Path) -> None:
    """run.json goes first and comes back last, so that even a kill leaves no finished mixture."""
    earlier = writable_folder(aside / "earlier")
    for path in filter(Path.exists, run.results):
        shutil.copy2(path, earlier)
        with suppress(FileNotFoundError):
            shutil.copymode(path, aside / path.name)
    others, changed = [path for path in run.results if path != run.record], []
    try:
        (path := run.record).unlink(missing_ok=True)
        changed.append(run.record)
        for path in others:
            changed.append(path)
            _take(aside, path)
        _take(aside, path := run.record)
    except BaseException as error:
        refused = isinstance(error, OSError)
        for one in reversed(changed):
            if not (refused and one == path and one in others):  # that one is as it was
                _take(earlier, one)
        if not refused:
            raise
        raise OSError(
            f"Cannot replace {path}: {getattr(error, 'strerror', None) or error}. Close any "
            "program that has it open. The earlier results are all as they were."
        ) from error


def _take(source: Path, path: Path) -> None:
    """Replace `path` with the file of its name in `source`, or remove it if there is none."""
    if (source / path.name).exists():
        (source / path.name).replace(path)
    else:
        path.unlink(missing_ok=True)
