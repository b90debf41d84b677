"""Copies among image files, so that every way of splitting them keeps each set on one side."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from minidl.data.images import read_picture, shorter_side
from minidl.data.loading import empty_images, for_each_file
from minidl.data.related.alignment import SIDE
from minidl.data.related.search import Related, find_related
from minidl.data.splits import original_name


def find_copies(paths: Sequence[Path], labels: np.ndarray) -> Related:
    """Relate files by their names and thumbnails, whatever size they are later read at."""
    return _find_copies(tuple(paths), tuple(labels.tolist()), tuple(map(_version, paths)))


def named_sources(paths: Sequence[Path], labels: Sequence[int]) -> list[Hashable]:
    """A key that Roboflow's copies of one photo share. Classes often number their files alike."""
    names = map(original_name, paths)
    return [
        path if name == path.stem else (label, name)
        for path, name, label in zip(paths, names, labels, strict=True)
    ]


def shared_copies(paths: Sequence[Path], related: Related, splits: np.ndarray) -> list[str]:
    """A remark if copies of one picture are in several splits; else none."""
    pairs = [link for link in related.copies if splits[link.first] != splits[link.second]]
    if not pairs:
        return []
    return [
        f"{len(pairs)} pair(s) of copies or near-copies are in different splits, such as "
        f"{paths[pairs[0].first]} and {paths[pairs[0].second]}, so validation may flatter the "
        "model. Remove the copies."
    ]


@lru_cache(maxsize=1)  # a script asks twice: for its training set, and for its validation set
def _find_copies(paths: tuple[Path, ...], labels: tuple[int, ...], _: Hashable) -> Related:
    small = empty_images((len(paths), SIDE, SIDE, 3))
    sides = np.zeros((len(paths), 1), int)

    def read(row: int) -> None:
        small[row], sides[row] = read_picture(paths[row], SIDE), shorter_side(paths[row])

    for_each_file(read, paths, "Looking for copies")
    for row in np.flatnonzero(sides == 0):  # noise makes an unreadable file a copy of nothing
        small[row] = np.random.default_rng(row).integers(256, size=small.shape[1:])
    return find_related(small, np.array(labels), sides, named_sources(paths, labels))


def _version(path: Path) -> Hashable:
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None
