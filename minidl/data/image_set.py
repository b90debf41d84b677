"""Labelled images in memory, and the way from class folders to them and back."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data.dataset import Dataset
from minidl.data.folders import scan_folder
from minidl.data.images import Size
from minidl.data.loading import for_each_file, keep_rows, read_images, unreadable_remarks
from minidl.data.related.dividing import LEFT_OUT, Caveats, divide_images
from minidl.data.related.search import find_related
from minidl.data.splits import SPLITS
from minidl.support.files import PathLike, stand_in, writable_folder

_MANIFEST = ".minidl-files.json"
_SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True, eq=False)
class ImageSet:
    """uint8 `images` (N, height, width, 3), with a label, a split and a name for each.

    `remarks` says, in sentences, what was left out or looks wrong. `caveats` holds those that must
    stand beside the score of "validation" or of "test".
    """

    images: np.ndarray = field(repr=False)
    labels: np.ndarray = field(repr=False)
    class_names: list[str]
    splits: np.ndarray = field(repr=False)
    names: list[str] = field(repr=False)
    remarks: list[str] = field(default_factory=list)
    caveats: Caveats = field(default_factory=dict)
    groups: np.ndarray | None = field(default=None, repr=False)  # related images share a number
    # For images of over 8 bits, `Dataset`'s paths and preprocessing: a model must keep their scale.
    origin: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def from_folder(
        cls,
        source: PathLike,
        size: Size,
        *,
        class_names: Sequence[str] | None = None,
        group_by: str | None = None,
        seed: int = 0,
    ) -> "ImageSet":
        """Read class folders. Given splits are kept unless `group_by` asks for new ones."""
        folder = scan_folder(source, class_names, sessions=group_by == "folder")
        loaded = read_images(folder.paths, size, **folder.reading)
        folder = folder.subset(loaded.kept)
        remarks = folder.remarks + unreadable_remarks(loaded.unreadable)
        divided = divide_images(
            find_related(folder.paths, folder.labels, folder.class_names),
            folder.labels,
            folder.class_names,
            given=None if group_by else folder.splits,
            sessions=folder.session_names(group_by),
            seed=seed,
        )
        rows = np.flatnonzero(divided.splits != LEFT_OUT).tolist()
        paths = [str(folder.paths[row]) for row in rows]
        return cls(
            keep_rows(loaded.images, rows),
            folder.labels[rows],
            folder.class_names,
            divided.splits[rows],
            [folder.paths[row].stem for row in rows],
            remarks + divided.remarks,
            divided.caveats,
            divided.groups[rows],
            {"paths": paths, "preprocessing": folder.reading} if folder.reading else {},
        )

    def arrays(self, split: str) -> tuple[np.ndarray, np.ndarray]:
        """Copies of the images and labels of "train", "validation" or "test"."""
        rows = self.splits == split
        return self.images[rows], self.labels[rows]

    def groups_of(self, split: str) -> np.ndarray | None:
        """The group of each image of a split, with which `Evaluation` widens its intervals."""
        return None if self.groups is None else self.groups[self.splits == split]

    def dataset(self, split: str, batch_size: int = 32) -> Dataset:
        """A split in batches, without a copy. Only "train" is shuffled."""
        rows = np.flatnonzero(self.splits == split)
        dataset = Dataset(
            self.images, self.labels, rows, class_names=self.class_names, **self.origin
        )
        return (dataset.shuffle() if split == "train" else dataset).batch(batch_size)

    def counts(self) -> dict[str, list[int]]:
        """For each split that has images, the number in each class."""
        return {
            split: np.bincount(labels, minlength=len(self.class_names)).tolist()
            for split in SPLITS
            if len(labels := self.labels[self.splits == split])
        }

    def write(self, folder: PathLike) -> Path:
        """Write `folder/split/class/name.png`, in place of an earlier set and of nothing else."""
        from PIL import Image

        target = Path(folder).resolve()
        check_replaceable(target)
        writable_folder(target.parent)
        fresh, stale = stand_in(target), stand_in(target)
        files = self._files()

        def save(index: int) -> None:
            with (fresh / files[index]).open("xb") as file:
                Image.fromarray(self.images[index]).save(file, "PNG", compress_level=1)

        try:
            for parent in {file.parent for file in files}:
                (fresh / parent).mkdir(parents=True)
            for file, reason in for_each_file(save, files, "Writing images")[1].items():
                raise OSError(f"Cannot write {target / file}: {reason}.")
            listing = json.dumps([file.as_posix() for file in files])
            (fresh / _MANIFEST).write_text(listing, encoding="utf-8")
            if target.exists():
                target.rename(stale)
            fresh.rename(target)
        finally:
            shutil.rmtree(fresh, ignore_errors=True)
        shutil.rmtree(stale, ignore_errors=True)
        return Path(folder)

    def _files(self) -> list[Path]:
        """A path for each image. Namesakes, as two sub-folders give, get a number."""
        for name in {*self.class_names, *self.names}:
            if Path(name).name != name or name == "..":
                raise ValueError(f"{name!r} cannot be the name of a folder or a file. Rename it.")
        files: dict[str, Path] = {}
        for split, label, name in zip(self.splits, self.labels, self.names, strict=True):
            stems = chain([name], (f"{name} ({number})" for number in count(2)))
            paths = (Path(split, self.class_names[label], f"{stem}.png") for stem in stems)
            free = next(path for path in paths if str(path).casefold() not in files)
            files[str(free).casefold()] = free
        return list(files.values())


def check_replaceable(folder: PathLike) -> None:
    """Refuse a folder that holds anything but the files that `ImageSet.write` put there."""
    target = Path(folder).resolve()
    if target.is_file() or target == Path.cwd():
        raise FileExistsError(f"{folder} cannot be replaced by images. Name a new folder.")
    manifest = target / _MANIFEST
    ours = set(json.loads(manifest.read_bytes())) if manifest.is_file() else set()
    written = manifest.stat().st_mtime if ours else 0
    for path in target.rglob("*"):
        if (
            (path.is_dir() and not path.is_symlink())
            or path == manifest
            or path.name in _SYSTEM_FILES
        ):
            continue
        if path.relative_to(target).as_posix() not in ours or path.stat().st_mtime > written + 2:
            raise FileExistsError(
                f"{folder} holds {path.relative_to(target)}, which was added or changed since "
                "minidl wrote there and would be lost. Name a new or empty folder."
            )
