"""Recognising data that marks objects within images, and so has no class for a whole image."""

import mmap
import re
from pathlib import Path

from minidl.data.layouts.columns import Table
from minidl.data.layouts.listing import folders_within, loose_files
from minidl.data.layouts.names import words

_FILES_TRIED = 20  # of each kind in each folder
_BOX_COLUMNS = {"xmin", "bbox", "bboxx", "boxes", "xcenter", "regionshapeattributes"}
_YOLO_ROW = re.compile(rb"(\xef\xbb\xbf)?\s*\d+(\.0)?([ \t]+-?\d*\.?\d+(e-?\d+)?){4}")
_CONVERT = (
    "To classify whole images, give class folders or a table of labels. To cut the objects out "
    "with minidl crops, export the data in a YOLO format."
)


def yolo_refusal(source: object) -> ValueError:
    return ValueError(
        f"{source} is a YOLO export, with boxes rather than class folders. "
        "To find one of its classes in whole frames, use minidl train --find CLASS. To classify "
        "crops of it, cut it into class folders with minidl crops first."
    )


def refuse_detection_data(top: Path, source: object) -> None:
    """Raise if the files in `top` mark objects, in the format of YOLO, COCO or Pascal VOC."""
    if any(map(is_yolo_labels, folders_within(top, 3))):
        raise yolo_refusal(source)
    refuse_other_formats(top, source)


def is_yolo_labels(folder: Path) -> bool:
    """Whether `folder` holds YOLO's label files, which may be empty."""
    files = loose_files(folder, (".txt",))
    for file in files[:: len(files) // _FILES_TRIED + 1]:
        with file.open("rb") as text:
            start = text.read(200)
        if _YOLO_ROW.match(start) or (not start and folder.name.lower() == "labels"):
            return True
    return False


def refuse_other_formats(top: Path, source: object) -> None:
    """Raise if the files in `top` mark objects in the format of COCO or Pascal VOC."""
    for folder in folders_within(top, 3):
        for file in loose_files(folder, (".json",))[:_FILES_TRIED]:
            if _holds(file, b'"category_id"', b'"bbox"'):
                raise _refusal(source, "COCO's format", file)
        for file in loose_files(folder, (".xml",))[:_FILES_TRIED]:
            if _holds(file, b"<bndbox>"):
                raise _refusal(source, "Pascal VOC's format", file)


def refuse_box_table(table: Table, source: object) -> None:
    """Raise if the table has a row for each object. With one box an image, it can label images."""
    names = table.values(table.image)
    boxes = any("".join(words(title)) in _BOX_COLUMNS for title in table.titles)
    if boxes and len(set(names)) < len(names):
        raise _refusal(source, "a table of boxes", table.path)


def _refusal(source: object, kind: str, file: Path) -> ValueError:
    return ValueError(
        f"{source} is detection data, in {kind}: {file.name} marks objects within the images. "
        + _CONVERT
    )


def _holds(path: Path, *texts: bytes) -> bool:
    """Searched without parsing, since COCO's files run to hundreds of megabytes."""
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return all(content.find(text) >= 0 for text in texts)
