"""Finding the image that a table's cell names, although the data has moved or the name is short."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from minidl.data.layouts.listing import image_files, is_image
from minidl.data.layouts.masks import find_masks
from minidl.data.layouts.names import as_text, split_of
from minidl.data.zips import through_zip

_Key = tuple[str, ...]


class Locator:
    """Finds images as written, or else under `base`. If `confined`, never outside `base`."""

    def __init__(self, base: Path, confined: bool) -> None:
        self.base, self.confined = base, confined

    def as_written(self, cell: str, start: Path) -> Path | None:
        """The image at this path, absolute or from `start`. The path may lead through a zip."""
        if not is_image(cell):
            return None
        for written in dict.fromkeys([cell, cell.replace("\\", "/")]):
            path = Path(os.path.normpath(start / written))
            if self.confined and not path.is_relative_to(self.base):
                return None
            if os.path.isfile(path := through_zip(path)):  # noqa: PTH113 - never raises
                return path
        return None

    def search(self, cell: str) -> list[Path]:
        """The images whose paths end as `cell` does, which may lack its folders and its ending."""
        key = _key(cell)
        for start in range(len(key)):
            found = self._by_ending.get(key[start:], [])
            if start:  # what was dropped is where the data used to be, and no class or split
                found = [
                    path
                    for path in found
                    if (start < len(key) - 1 or path.parent == self.base)
                    and _folder_split(key[:-1]) in (None, self.split_around(path))
                ]
            if found:
                return found
        return []

    def split_around(self, path: Path) -> str | None:
        """The split that the folders between `base` and `path` name."""
        return _folder_split(path.parts[len(self.base.parts) : -1])

    @cached_property
    def images(self) -> list[Path]:
        """All the photos under `base`."""
        images = image_files(self.base)
        masks = find_masks(images, self.base)
        return [path for path in images if path not in masks]

    @cached_property
    def _by_ending(self) -> dict[_Key, list[Path]]:
        index = defaultdict(list)
        for path in self.images:
            *folders, name = _key("/".join(path.parts[len(self.base.parts) :]))
            for start in range(len(folders) + 1):
                index[(*folders[start:], name)].append(path)
                index[(*folders[start:], _plain(name.rpartition(".")[0]))].append(path)
        return index


def _key(written: str) -> _Key:
    parts = re.split(r"[/\\]", as_text(written).lower())
    parts = [part for part in parts if part not in ("", ".", "..")]
    return (*parts[:-1], _plain(parts[-1])) if parts else ()


def _plain(name: str) -> str:
    """A spreadsheet takes 00042 for a number, and saves it as 42 or 42.0."""
    digits = name.removesuffix(".0")
    return digits.lstrip("0") or "0" if digits.isdecimal() else name


def _folder_split(folders: _Key) -> str | None:
    return next(filter(None, map(split_of, folders)), None)
