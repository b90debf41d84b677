"""The file that describes a YOLO export: a `data.yaml`, or a plain list of class names."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minidl.data.layouts.detection import is_yolo_labels
from minidl.data.layouts.listing import folders_within, loose_files, subfolders
from minidl.data.layouts.names import is_packaging, split_of, subject_of
from minidl.data.splits import SPLITS
from minidl.data.yolo.labels import read_lines
from minidl.data.zips import as_folder
from minidl.support.files import PathLike

MAX_YAML_BYTES = 2**18
_YAML_SUFFIXES = (".yaml", ".yml")
_NAME_LISTS = (".names", "classes.txt", "_darknet.labels")


@dataclass(frozen=True)
class Description:
    """`entries` are (split, path as written), training first. They start from `base / prefix`.

    `task` is "pose" or "segment" where the file says what follows the class in a row.
    """

    base: Path
    class_names: dict[int, str]
    entries: list[tuple[str, str]]
    prefix: str = ""
    task: str | None = None


def find_description(source: PathLike) -> Path | None:
    """The file that names an export's classes, or None if `source` is no YOLO export."""
    path = Path(source).expanduser()
    if path.name.lower().endswith((*_YAML_SUFFIXES, *_NAME_LISTS)) and not path.is_dir():
        return path
    folder = as_folder(path)
    for _ in range(3):  # the export may sit in a wrapping folder or two
        found = loose_files(folder, _YAML_SUFFIXES)
        usual = [file for file in found if file.stem.lower() == "data"]
        found = usual or [file for file in found if b"names" in _start_of(file)]
        if len(found) > 1:
            raise ValueError(f"{source} holds both {found[0]} and {found[1]}. Give one of them.")
        if found:
            return found[0]
        inner = [f for f in subfolders(folder) if not split_of(f.name) or subject_of(f.name)]
        if len(inner) != 1:
            break
        folder = inner[0]
    return _name_list(as_folder(path))


def read_description(path: Path) -> Description:
    """Read a YAML file. Beside a list of names, the splits are found from files and folders."""
    if path.suffix.lower() not in _YAML_SUFFIXES:
        return _described_by_folders(path)
    config = _read_yaml(path)
    prefix, task = (str(config.get(key) or "") for key in ("path", "task"))
    task = "pose" if "kpt_shape" in config else {"obb": "segment"}.get(task, task)
    entries = list(dict.fromkeys(_entries(config)))
    known = task if task in ("pose", "segment") else None
    return Description(path.parent, _class_names(config, path), entries, prefix, known)


def _name_list(top: Path) -> Path | None:
    """Darknet's `obj.names` or Label Studio's `classes.txt`, if there are label files too."""
    folders = folders_within(top, 3)
    found = [file for folder in folders for file in loose_files(folder, _NAME_LISTS)]
    if not found or not any(is_yolo_labels(f) or f.name.startswith("obj") for f in folders):
        return None
    if other := [file for file in found if _listed_names(file) != _listed_names(found[0])]:
        raise ValueError(f"{found[0]} and {other[0]} name different classes. Give one of them.")
    return found[0]


def _listed_names(path: Path) -> dict[int, str]:
    if names := [line.strip() for line in read_lines(path) if line.strip()]:
        return dict(enumerate(names))
    raise ValueError(f"{path} is empty. It must name the classes, one on each line.")


def _described_by_folders(names: Path) -> Description:
    base = names.parent
    for _ in range(2):  # the list may lie among the labels, as in train/labels/classes.txt
        beside = [f.name for f in subfolders(base.parent) if f != base]
        is_labels = base.name.lower() == "labels"
        if is_labels or (
            is_packaging(base.name) and split_of(base.name) and any(map(split_of, beside))
        ):
            base = base.parent
    images = next((f for f in subfolders(base) if f.name.lower() == "images"), base)
    lists = [file for file in loose_files(base, (".txt",)) if is_packaging(file.stem)]
    for places in (lists, subfolders(base), subfolders(images)):
        entries = [
            (split, place.relative_to(base).as_posix())
            for split, place in itertools.product(SPLITS, places)
            if split_of(place.name) == split
        ]
        if entries and entries[0][0] == "train":
            return Description(base, _listed_names(names), entries)
    return Description(base, _listed_names(names), [("train", ".")])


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
            if split_of(key) == split and not subject_of(key) and isinstance(entry, str):
                yield from [] if entry.lower() in ("", "~", "null", "none") else [(split, entry)]
