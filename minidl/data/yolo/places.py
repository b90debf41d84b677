"""Finding the files of a YOLO export, whatever has become of the paths that it was written with."""

import os
from pathlib import Path, PureWindowsPath

from minidl.data.layouts.listing import subfolders
from minidl.data.layouts.names import split_of, subject_of

_DEEPEST = 32  # folders between a YAML file and its images


def as_written(entry: str, base: Path, within: Path | None) -> Path | None:
    """`base / entry`, if it is there. What came in a zip is never followed out of it, `within`."""
    path = Path(os.path.normpath(base / PureWindowsPath(entry).as_posix()))
    inside = within is None or path.is_relative_to(within)
    return path if inside and os.path.exists(path) else None  # noqa: PTH110 - never raises


def as_moved(entry: str, base: Path, prefix: str = "") -> Path | None:
    """The longest end of `prefix / entry` that is there under `base`, since exports get moved."""
    written = PureWindowsPath(entry)  # reads both kinds of slash, and drive letters
    parts = [
        part
        for part in (prefix / written).parts
        if part != ".." and not PureWindowsPath(part).anchor
    ]
    for cut in range(len(parts) or 1)[-_DEEPEST:]:
        end = parts[cut:]
        if end == ["images"] and len(written.parts) > 1:
            break  # the end of "test/images" is not the folder that holds every split's images
        swapped = end[::-1] if end[1:] == ["images"] else end  # train/images as images/train
        if found := descend(base, end) or descend(base, swapped):
            return found
    return None


def descend(place: Path, parts: list[str]) -> Path | None:
    """`place/parts`, where `val` also finds `Valid`."""
    for part in parts:
        if not place.is_dir():
            return None
        if (place / part).exists():
            place /= part
            continue
        meaning = _meaning(part)
        alike = [f for f in subfolders(place) if _meaning(f.name) == meaning]
        if not alike:
            return None
        place = alike[0]
    return place


def label_file(image: Path) -> Path | None:
    """The image's path with its last `images` turned into `labels`; or else a file beside it."""
    parts = list(image.with_suffix(".txt").parts)
    places = [Path(*parts)]
    if marks := [i for i, part in enumerate(parts) if part.lower() == "images"]:
        parts[marks[-1]] = "labels" if parts[marks[-1]].islower() else "Labels"
        places.insert(0, Path(*parts))
    files = (place.with_suffix(suffix) for place in places for suffix in (".txt", ".TXT"))
    return next((file for file in files if file.is_file()), None)


def _meaning(name: str) -> str:
    plain = name.isalpha() and not subject_of(name)
    return (plain and split_of(name)) or name.lower()
