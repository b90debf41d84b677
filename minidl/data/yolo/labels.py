"""Reading a YOLO label file: one object a row, as a box or a polygon, in shares of the image."""

import math
from pathlib import Path
from typing import NamedTuple

from minidl.data.layouts.spreadsheet import decoded, is_utf_8

MAX_TEXT_BYTES = 32 * 2**20
_OVERSHOOT = 0.25  # labelling tools let a shape run past the edge; further out, it is in pixels


class Box(NamedTuple):
    """An object's class number and edges."""

    label: int
    left: float
    top: float
    right: float
    bottom: float


def read_boxes(path: Path, classes: int, box_first: bool = False) -> list[Box]:
    """The objects of a label file, with edges clipped to [0, 1]. An empty file is a background.

    A row is `class x y width height`, perhaps with a confidence, or `class x1 y1 x2 y2 x3 y3 ...`.
    With `box_first`, a long row is no polygon: a pose or a track's number follows its box.
    """
    boxes = []
    for number, words in rows_of(path):
        try:
            boxes.append(_box(words[:5] if box_first or len(words) == 6 else words, classes))
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    return boxes


def rows_of(path: Path) -> list[tuple[int, list[str]]]:
    """The number and the words of each line that is not empty or a comment."""
    lines = enumerate(read_lines(path), 1)
    return [(number, words) for number, line in lines if (words := line.partition("#")[0].split())]


def read_lines(path: Path) -> list[str]:
    """The lines of a text file, with or without a byte-order mark."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_TEXT_BYTES >> 20} MB for a text file.")
    if not is_utf_8(text := decoded(path.read_bytes())):
        raise ValueError(f"{path} is not UTF-8 text. Save it again as UTF-8.")
    return text.splitlines()


def _box(words: list[str], classes: int) -> Box:
    label, *values = map(_number, words)
    if not (label.is_integer() and 0 <= label < classes):
        raise ValueError(
            f"the class {words[0]} is not one of the export's class numbers, 0 to {classes - 1}."
        )
    is_box = len(values) == 4
    if not is_box and (len(values) < 6 or len(values) % 2):
        raise ValueError(
            f"{len(values)} numbers follow the class. A box has 4 (x, y, width, height), and a "
            "polygon has an x and a y for each of 3 corners or more."
        )
    for word, value in zip(words[1:], values, strict=True):
        if not -_OVERSHOOT <= value <= 1 + _OVERSHOOT:
            raise ValueError(
                f"the coordinate {word} is far outside 0 to 1. YOLO coordinates are shares of the "
                "image: divide pixels by its width or height."
            )
    xs, ys = values[::2], values[1::2]
    if is_box:
        x, y, width, height = values
        if min(width, height) < 0:
            raise ValueError(f"a box cannot have the negative size {min(width, height)}.")
        xs, ys = [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]
    edges = min(xs), min(ys), max(xs), max(ys)
    return Box(int(label), *(min(max(edge, 0.0), 1.0) for edge in edges))


def _number(word: str) -> float:
    try:
        if math.isfinite(value := float(word)):
            return value
    except ValueError:
        pass
    raise ValueError(
        f"{word[:40]!r} is not a number. A row holds a class number and then coordinates, with "
        "spaces between them and a point for decimals."
    )
