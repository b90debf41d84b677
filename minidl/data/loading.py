"""Decoding many files at once, on all cores, into one uint8 array in memory or on disk."""

import math
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from minidl.data.decoding import UnreadableImage, deep_values, opened
from minidl.data.images import CHANNELS, Reader, Size, height_and_width
from minidl.data.intensity import extremes, usual_range
from minidl.support.cores import cores
from minidl.support.files import PathLike, cache_folder, writable_folder
from minidl.support.terminal import console, note

MEMORY_BUDGET = 512 * 2**20  # bytes; a larger array of images is backed by a file
_MANY = 500  # files, from which resizing them by a kernel is worth loading it
_MEASURED = 300  # files that decide the scale of a data set

T = TypeVar("T")


@dataclass(frozen=True)
class LoadedImages:
    """`images[i]` was read from `paths[kept[i]]`; `unreadable` gives each other path's reason."""

    images: np.ndarray
    kept: np.ndarray
    unreadable: dict[Path, str]


def read_images(
    paths: Sequence[PathLike], size: Size, *, color_mode: str = "rgb", **options: Any
) -> LoadedImages:
    """`read_image` for every path, as one array of shape (readable files, height, width, channels).

    Unreadable files are left out and returned with their reasons, for `report_unreadable`.
    """
    reader, compiled = Reader(size, color_mode, **options), len(paths) >= _MANY
    images = empty_images((len(paths), *height_and_width(size), CHANNELS[color_mode]))
    done, unreadable = for_each_file(
        lambda row: reader.read_into(images[row], paths[row], compiled), paths, "Reading images"
    )
    return LoadedImages(keep_rows(images, list(done)), np.array(list(done), np.intp), unreadable)


def shared_scale(paths: Sequence[Path]) -> dict[str, Any]:
    """The `intensity_range` for all of a data set, as an argument of `read_image`.

    It is empty for 8-bit images. With a range of its own, a dark image would be made a bright one.
    """
    paths = [path for path in paths if not path.name.lower().endswith((".jpg", ".jpeg"))]
    paths = paths[:: len(paths) // _MEASURED + 1]

    def measure(index: int) -> tuple[float, float, bool] | None:
        with opened(paths[index]) as image:
            deep = deep_values(image, paths[index])
        return deep and (*extremes(deep[0]), deep[0].dtype.kind != "f")

    if not (found := list(filter(None, for_each_file(measure, paths, "Measuring")[0].values()))):
        return {}
    lows, highs, whole_numbers = zip(*found, strict=True)
    return {"intensity_range": usual_range(min(lows), max(highs), all(whole_numbers))}


def keep_rows(images: np.ndarray, rows: Sequence[int]) -> np.ndarray:
    """`images[rows]` for rising `rows`, by closing the gaps in place: a copy might not fit."""
    for place, row in enumerate(rows):
        if place != row:
            images[place] = images[row]
    return images[: len(rows)]


def for_each_file(
    work: Callable[[int], T], paths: Sequence[PathLike], title: str
) -> tuple[dict[int, T], dict[Path, str]]:
    """Run `work(index)` for each path on all cores. Return results, and unreadable files.

    Both are in the order of `paths`. Threads are enough, since Pillow decodes without the GIL.
    """
    from concurrent.futures import ThreadPoolExecutor

    results: dict[int, T] = {}
    reasons: dict[int, str] = {}

    def run(indices: range) -> None:
        for index in indices:
            try:
                results[index] = work(index)
            except UnreadableImage as error:
                reasons[index] = error.reason
            except OSError as error:
                reasons[index] = error.strerror or str(error)

    # Once a block this large has been freed, glibc keeps smaller ones for the next file. Otherwise
    # it returns them to the system each time, and fetching them again takes as long as decoding.
    np.empty(30 * 2**20, np.uint8)
    step = min(32, len(paths) // (16 * cores()) + 1)
    chunks = [range(len(paths))[start : start + step] for start in range(0, len(paths), step)]
    pool = ThreadPoolExecutor(cores())
    try:
        list(_with_progress(pool.map(run, chunks), len(chunks), title))
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the whole folder
    return dict(sorted(results.items())), {Path(paths[i]): reasons[i] for i in sorted(reasons)}


def unreadable_remarks(unreadable: Mapping[Path, str]) -> list[str]:
    """A sentence for each unreadable file, with its reason."""
    return [f"Skipped {path}: {reason}." for path, reason in unreadable.items()]


def report_unreadable(unreadable: Mapping[Path, str]) -> None:
    """Print those sentences on stderr."""
    for remark in unreadable_remarks(unreadable):
        note(remark)


def empty_images(shape: tuple[int, ...]) -> np.ndarray:
    """An unfilled uint8 array. Past `MEMORY_BUDGET` it maps a file that goes when the array does.

    The operating system then keeps in memory as much of it as fits.
    """
    size = math.prod(shape)
    if size <= MEMORY_BUDGET:
        return np.empty(shape, np.uint8)
    folder = _disk_folder()
    if size > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"{shape[0]:,} images of {shape[1]}x{shape[2]} pixels need {size / 1e9:.1f} GB, and "
            f"{folder} has {free / 1e9:.1f} GB free. Free some space, or use a smaller image size."
        )
    with tempfile.TemporaryFile(dir=folder) as file:
        return np.asarray(np.memmap(file, np.uint8, "w+", shape=shape))


def _disk_folder() -> Path:
    """The user's cache folder if it takes files: on many systems the temporary one is in memory."""
    try:
        return writable_folder(cache_folder())
    except OSError:
        return Path(tempfile.gettempdir())


def _with_progress(steps: Iterable[T], total: int, title: str) -> Iterable[T]:
    if not sys.stderr.isatty():
        return steps
    from rich.progress import track

    return track(steps, title, total, console=console(stderr=True), transient=True)
