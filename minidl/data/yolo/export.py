"""Finding the frames and labels of a YOLO export, whatever has become of the paths in its YAML."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from minidl.data.layouts.listing import image_files, subfolders
from minidl.data.splits import SPLIT_FOLDERS, SPLITS
from minidl.data.yolo.labels import Box, read_boxes, read_lines
from minidl.data.zips import as_folder
from minidl.support.files import PathLike

MAX_YAML_BYTES = 2**18
_DEEPEST = 32  # folders between a YAML file and its images
_YAML_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Frame:
    """An image and its objects. `inner` is its path within its split's image folder."""

    path: Path
    inner: Path
    split: str
    boxes: list[Box]


@dataclass(frozen=True)
class Export:
    """The labelled frames of an export. `remarks` says, in sentences, what was left out."""

    class_names: dict[int, str]
    frames: list[Frame]
    remarks: list[str]


def read_export(source: PathLike) -> Export:
    """Read a YOLO export, given as its folder, a zip of it, or its `data.yaml`."""
    path = find_yaml(source)
    if path is None:
        raise FileNotFoundError(
            f"{source} has no data.yaml. Export the data set in a YOLO format that includes one."
        )
    given = Path(source).expanduser()
    zipped = given.is_file() and given != path
    path = Path(os.path.normpath(path.absolute()))
    config = _read_yaml(path)
    class_names = _class_names(config, path)
    classes = max(class_names) + 1
    frames: list[Frame] = []
    remarks, unlabelled, repeated, seen = [], [], 0, set()
    for split, entry in dict.fromkeys(_entries(config)):
        place = _locate(entry, path.parent, config.get("path"), zipped)
        if place is None and split == "train":
            raise FileNotFoundError(
                f"{path} puts the training images at {entry!r}, which is not there or beside it. "
                "Correct that line."
            )
        if place is None:
            remarks.append(f"{path.name} puts the {split} images at {entry!r}; there are none.")
            continue
        for image, inner in _images(place, path.parent, zipped):
            if image in seen:
                repeated += 1
            elif labels := _label_file(image):
                boxes = read_boxes(labels, classes, keypoints="kpt_shape" in config)
                frames.append(Frame(image, inner, split, boxes))
            else:
                unlabelled.append(image)
            seen.add(image)
    if not any(frame.split == "train" for frame in frames):
        raise ValueError(
            f"Found no labelled training images for {path}. It needs a line such as "
            "'train: train/images', and train/labels/NAME.txt for each train/images/NAME.jpg."
        )
    if unlabelled:
        remarks.append(
            f"Left out {len(unlabelled)} frame(s) with no label file, such as {unlabelled[0].name}."
        )
    if repeated:
        remarks.append(f"{path.name} lists {repeated} frame(s) twice; each counts once.")
    return Export(class_names, frames, remarks)


def find_yaml(source: PathLike) -> Path | None:
    """The YAML file that describes an export, or None if `source` is no YOLO export."""
    path = Path(source).expanduser()
    if path.suffix.lower() in _YAML_SUFFIXES and not path.is_dir():
        return path
    folders = [as_folder(path)]
    for _ in range(3):  # the export may sit in a wrapping folder or two
        found = [
            file
            for folder in folders
            for file in sorted(folder.glob("[!.]*"))
            if file.suffix.lower() in _YAML_SUFFIXES and file.is_file()
        ]
        usual = [file for file in found if file.stem.lower() == "data"]
        found = usual or [file for file in found if b"names" in _start_of(file)]
        if len(found) > 1:
            raise ValueError(f"{source} holds both {found[0]} and {found[1]}. Give one of them.")
        if found:
            return found[0]
        folders = [inner for folder in folders for inner in subfolders(folder)]
        folders = [folder for folder in folders if folder.name.lower() not in SPLIT_FOLDERS]
        if len(folders) != 1:
            break
    return None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_YAML_BYTES + 1)


def _read_yaml(path: Path) -> dict[str, Any]:
    import yaml

    class TextLoader(yaml.SafeLoader):
        """Builds no Python object that a tag asks for, and leaves `no` and `1` as text."""

        yaml_implicit_resolvers = {}  # noqa: RUF012 - overrides PyYAML's own class attribute

        def flatten_mapping(self, node: Any) -> None:
            """Merge keys stay undone: nested ones grow exponentially."""

    if len(content := _start_of(path)) > MAX_YAML_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_YAML_BYTES >> 10} KB for a YAML file.")
    try:
        config = yaml.load(content, TextLoader)
    except (yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError) as error:
        problem = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise ValueError(f"{path} is not plain YAML in UTF-8: {problem[:300]}") from None
    if not isinstance(config, dict):
        raise ValueError(f"{path} needs lines such as 'train: train/images' and 'names: [ball]'.")
    return {str(key).lower(): value for key, value in config.items()}


def _class_names(config: dict[str, Any], path: Path) -> dict[int, str]:
    names = config.get("names")
    numbered = dict(enumerate(names)) if isinstance(names, list) else names
    if not (
        numbered
        and isinstance(numbered, dict)
        and all(str(key).isdecimal() and isinstance(name, str) for key, name in numbered.items())
    ):
        raise ValueError(
            f"{path} must name its classes, as 'names: [ball, player]' or "
            "'names: {0: ball, 1: player}'."
        )
    return {int(key): name.strip() for key, name in numbered.items()}


def _entries(config: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """(split, path as written), training first. A split may list several paths, or none."""
    for split, (key, value) in itertools.product(SPLITS, config.items()):
        for entry in value if isinstance(value, list) else [value]:
            if SPLIT_FOLDERS.get(key) == split and isinstance(entry, str):
                yield from [] if entry.lower() in ("", "~", "null", "none") else [(split, entry)]


def _locate(entry: str, base: Path, prefix: object, zipped: bool) -> Path | None:
    """Find `entry`. Exports get moved, so any end of it under `base` beats the path as written.

    What came in a zip is never followed out of `base`.
    """
    written = PureWindowsPath(entry)  # reads both kinds of slash, and drive letters
    start = PureWindowsPath(prefix if isinstance(prefix, str) else "")
    parts = [
        part
        for part in (start / written).parts
        if part != ".." and not PureWindowsPath(part).anchor
    ]
    for cut in range(len(parts) or 1)[-_DEEPEST:]:
        end = parts[cut:]
        if end == ["images"] and len(written.parts) > 1:
            break  # the end of "test/images" is not the folder that holds every split's images
        swapped = end[::-1] if end[1:] == ["images"] else end  # train/images as images/train
        if found := _descend(base, end) or _descend(base, swapped):
            return found
    outside = base / start.as_posix() / written.as_posix()
    return Path(os.path.normpath(outside)) if not zipped and outside.exists() else None


def _descend(place: Path, parts: list[str]) -> Path | None:
    """`place/parts`, where `val` also finds `Valid`."""
    for part in parts:
        if not place.is_dir():
            return None
        if (place / part).exists():
            place /= part
            continue
        meaning = SPLIT_FOLDERS.get(part.lower(), part.lower())
        alike = [
            f
            for f in subfolders(place)
            if SPLIT_FOLDERS.get(f.name.lower(), f.name.lower()) == meaning
        ]
        if not alike:
            return None
        place = alike[0]
    return place


def _images(place: Path, base: Path, zipped: bool) -> Iterator[tuple[Path, Path]]:
    """(image, its path within `place`), for a folder or a text file with a path on each line."""
    if place.is_dir():
        place = _descend(place, ["images"]) or place
        yield from ((image, image.relative_to(place)) for image in image_files(place))
        return
    for line in filter(None, map(str.strip, read_lines(place))):
        image = _locate(line, place.parent, None, True) or _locate(line, base, None, zipped)
        if image is None or not image.is_file():
            raise FileNotFoundError(
                f"{place} lists {line!r}, which is not there. Remove that line."
            )
        yield image, Path(image.parent.name, image.name)


def _label_file(image: Path) -> Path | None:
    """The image's path with its last `images` turned into `labels`; or else a file beside it."""
    parts = list(image.with_suffix(".txt").parts)
    places = [Path(*parts)]
    if marks := [i for i, part in enumerate(parts) if part.lower() == "images"]:
        parts[marks[-1]] = "labels" if parts[marks[-1]].islower() else "Labels"
        places.insert(0, Path(*parts))
    files = (place.with_suffix(suffix) for place in places for suffix in (".txt", ".TXT"))
    return next((file for file in files if file.is_file()), None)
