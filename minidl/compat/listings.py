"""The files and labels of a folder or a table, as `ImageDataGenerator` takes them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from minidl.compat.flow import CLASS_MODES
from minidl.data.folders import ImageFolder, image_files, scan_folder
from minidl.layer import Array
from minidl.support.files import PathLike
from minidl.support.terminal import note


@dataclass(frozen=True)
class Listing:
    """One entry for each file. `labels` are class numbers; `targets` are any other kind."""

    found: ImageFolder
    names: list[str]  # as the user knows the files
    classes: list[Any]
    labelled: bool = True
    targets: Any = None
    weights: Array | None = None


def of_directory(directory: PathLike, classes: Sequence[str] | None, links: bool) -> Listing:
    """The images in the class folders of `directory`."""
    root, classes = Path(directory), None if classes is None else list(classes) or None
    if classes and all((root / str(name)).is_dir() for name in classes):
        # Scripts read one folder of unlabelled images as classes=["test"], or as classes=["."].
        each = [image_files(root / str(name), follow_links=links) for name in classes]
        labels = np.repeat(np.arange(len(each), dtype=np.int32), list(map(len, each)))
        paths = [path for some in each for path in some]
        found = ImageFolder(root, paths, labels, list(map(str, classes)), None, [])
    else:
        found = scan_folder(directory, classes, follow_links=links, strict=False, clips=False)
    if found.splits is not None:
        raise ValueError(
            f"{found.root} is already split into {', '.join(sorted(set(found.splits)))}. Give "
            "flow_from_directory one of those folders."
        )
    for remark in found.surprises():
        note(remark)
    names = [os.path.relpath(path, found.root) for path in found.paths]
    return Listing(found, names, classes or found.class_names)


def of_table(
    table: Any,
    directory: PathLike | None,
    x_col: Any,
    y_col: Any,
    weight_col: Any,
    classes: Sequence[Any] | None,
    class_mode: str | None,
) -> Listing:
    """The images that a DataFrame's rows name. A dict of columns does as well."""
    names = _column(table, "x_col", x_col)
    if wrong := [name for name in names if not isinstance(name, str | os.PathLike)]:
        raise ValueError(f"The column {x_col!r} must hold file names; it has {wrong[0]!r}.")
    rows, labels = np.arange(len(names)), np.zeros(len(names), np.int32)
    targets: Any = None
    known: list[Any] = []
    if class_mode in CLASS_MODES:
        known, member = _memberships(_column(table, "y_col", y_col), classes)
        rows, labels = np.flatnonzero(member.any(1)), member.argmax(1).astype(np.int32)
        if len(rows) < len(names):
            note(
                f"Left out {len(names) - len(rows)} row(s) whose {y_col!r} is none of the classes."
            )
        if class_mode == "binary" and len(known) != 2:
            raise ValueError(f'class_mode="binary" needs two classes; {y_col!r} has {known}.')
        if (member.sum(1) > 1).any():
            if class_mode != "categorical":
                raise ValueError('Several classes for one image need class_mode="categorical".')
            targets = member[rows].astype(np.float32)
    elif class_mode in ("raw", "multi_output"):
        columns = y_col if isinstance(y_col, list) else [y_col]
        targets = [np.array(_column(table, "y_col", column)) for column in columns]
        if class_mode == "raw":
            targets = np.stack(targets, axis=1) if isinstance(y_col, list) else targets[0]
    weights = None
    if weight_col is not None:
        weights = np.array(_column(table, "weight_col", weight_col), np.float32)[rows]
    root, names = Path(directory or ""), [os.fspath(names[row]) for row in rows]
    paths = [root / name for name in names]
    found = ImageFolder(root, paths, labels[rows], list(map(str, known)) or [""], None, [])
    return Listing(found, names, known, bool(known) and targets is None, targets, weights)


def _column(table: Any, argument: str, name: Any) -> list[Any]:
    if isinstance(name, list) or name not in table:
        raise ValueError(f"{argument}={name!r} is not a column; the table has {list(table)}.")
    return list(table[name])


def _memberships(cells: list[Any], classes: Sequence[Any] | None) -> tuple[list[Any], Array]:
    """The classes, and a table of which ones each cell names: one, a list of them, or none."""
    listed = [cell if isinstance(cell, list | tuple) else [cell] for cell in cells]
    if classes is None or not len(classes):
        present = (
            one for cell in listed for one in cell if isinstance(one, str | int | np.integer)
        )
        classes = sorted(set(present), key=lambda one: (isinstance(one, str), one))
    places = {name: place for place, name in enumerate(dict.fromkeys(classes))}
    if not places:
        raise ValueError(
            f"The labels must be class names or whole numbers; they start with {cells[:3]}. To "
            'predict the numbers themselves, pass class_mode="raw".'
        )
    member = np.zeros((len(cells), len(places)), bool)
    for row, cell in enumerate(listed):
        member[row, [places[one] for one in cell if one in places]] = True
    return list(places), member
