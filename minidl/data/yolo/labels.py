"""Reading a YOLO label file: one object a row, as a box or a polygon, in shares of the image."""

import math
from pathlib import Path
from typing import NamedTuple

MAX_TEXT_BYTES = 32 * 2**20
_OVERSHOOT = 0.25  # labelling tools let a shape run past the edge; further out, it is in pixels


class Box(NamedTuple):
    """An object's class number and edges."""

    label: int
    left: float
    top: float
    right: float
    bottom: float


def read_boxes(path: Path, classes: int, keypoints: bool = False) -> list[Box]:
    """The objects of a label file, with edges clipped to [0, 1]. An empty file is a background.

    A row is `class x y width height`, perhaps with a confidence, or `class x1 y1 x2 y2 x3 y3 ...`.
    With `keypoints`, whatever follows the box is a pose and not a polygon.
    """
    boxes = []
    for number, line in enumerate(read_lines(path), 1):
        if words := line.partition("#")[0].split():
            try:
                boxes.append(_box(words[:5] if keypoints else words, classes))
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}") from None
    return boxes


def read_lines(path: Path) -> list[str]:
    """The lines of a UTF-8 text file, with or without a byte-order mark."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_TEXT_BYTES >> 20} MB for a text file.")
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def _box(words: list[str], classes: int) -> Box:
    label, *values = map(_number, words)
    if not (label.is_integer() and 0 <= label < classes):
        raise ValueError(
            f"the class {words[0]} is not one of the YAML file's class numbers, 0 to {classes - 1}."
        )
    is_box = len(values) in (4, 5)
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
        x, y, width, height = values[:4]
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
