"""The frames of a YOLO export, each with its split and its boxes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from minidl.data.layouts.detection import refuse_other_formats
from minidl.data.layouts.listing import image_files
from minidl.data.yolo.description import Description, find_description, read_description
from minidl.data.yolo.labels import Box, read_boxes, read_lines
from minidl.data.yolo.places import as_moved, as_written, descend, label_file
from minidl.data.yolo.rows import starts_with_box
from minidl.data.zips import as_folder
from minidl.support.files import PathLike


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
    """Read a YOLO export, given as its folder, a zip of it, or the file that names its classes."""
    path = find_description(source)
    if path is None:
        refuse_other_formats(as_folder(source), source)
        raise FileNotFoundError(
            f"{source} has no data.yaml, obj.names or classes.txt to name its classes. Export the "
            "data set in a YOLO format that includes one."
        )
    given = Path(source).expanduser()
    within = as_folder(given) if given.is_file() and given != path else None
    path = Path(os.path.normpath(path.absolute()))
    description = read_description(path)
    remarks: list[str] = []
    listed = list(_listed(description, path, within, remarks))
    images = {image: (inner, split) for image, inner, split in reversed(listed)}
    labels = {image: label_file(image) for image, _, _ in listed}
    files = {image: file for image, file in labels.items() if file}
    if not any(images[image][1] == "train" for image in files):
        raise ValueError(
            f"Found no labelled training images for {path}. It needs a line such as "
            "'train: train/images', and train/labels/NAME.txt for each train/images/NAME.jpg."
        )
    task, classes = description.task, max(description.class_names) + 1
    box_first = task == "pose" if task else starts_with_box(list(files.values()))
    frames = [
        Frame(image, *images[image], read_boxes(file, classes, box_first))
        for image, file in files.items()
    ]
    if not any(frame.boxes for frame in frames):
        raise ValueError(
            f"No label file of {source} holds a box: all {len(files)} are empty, such as "
            f"{next(iter(files.values()))}. Export the data set again, with its annotations."
        )
    if unlabelled := [image for image in labels if image not in files]:
        remarks.append(
            f"Left out {len(unlabelled)} frame(s) with no label file, such as {unlabelled[0].name}."
        )
    if repeated := len(listed) - len(images):
        remarks.append(f"{path.name} lists {repeated} frame(s) twice; each counts once.")
    return Export(description.class_names, frames, remarks)


def _listed(
    description: Description, path: Path, within: Path | None, remarks: list[str]
) -> Iterator[tuple[Path, Path, str]]:
    """(image, its path within its split's folder, split). Adds to `remarks` what is not as said."""
    base, prefix = description.base, description.prefix
    for split, entry in description.entries:
        said = f"{path.name} puts the {split} images at {entry!r}"
        written = as_written(str(PureWindowsPath(prefix, entry)), base, within)
        moved = as_moved(entry, base, prefix)
        if not (place := written or moved):
            if split == "train":
                raise FileNotFoundError(
                    f"{path} puts the training images at {entry!r}, which is not there or beside "
                    "it. Correct that line."
                )
            remarks.append(f"{said}; there are none.")
            continue
        if written and moved and not written.samefile(moved):
            remarks.append(f"{said}, so they were read from {written} and not from {moved}.")
        elif not written and _names_a_neighbour(entry, place, base):
            remarks.append(f"{said}, which is not there. They were read from {place}.")
        yield from ((image, inner, split) for image, inner in _images(place, base, within))


def _names_a_neighbour(entry: str, place: Path, base: Path) -> bool:
    """Whether `entry` is like ../other/valid/images. Roboflow's ../valid/images is not."""
    parts = PureWindowsPath(entry).parts
    return ".." in parts and len(parts) - parts.count("..") > len(place.relative_to(base).parts)


def _images(place: Path, base: Path, within: Path | None) -> Iterator[tuple[Path, Path]]:
    """(image, its path within `place`), for a folder or a text file with a path on each line."""
    if place.is_dir():
        place = descend(place, ["images"]) or place
        yield from ((image, image.relative_to(place)) for image in image_files(place))
        return
    for line in filter(None, map(str.strip, read_lines(place))):
        image = as_written(line, place.parent, within) or as_written(line, base, within)
        image = image or as_moved(line, place.parent) or as_moved(line, base)
        if image is None or not image.is_file():
            raise FileNotFoundError(
                f"{place} lists {line!r}, which is not there. Remove that line."
            )
        yield image, Path(image.parent.name, image.name)
