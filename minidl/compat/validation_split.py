"""What `ImageDataGenerator(validation_split=...)` holds out, of files and of arrays.

Scripts zip a flow of images with a flow of their masks, so two flows may have to agree.
"""

import os
import re

import numpy as np

from minidl.data.directory import held_for_validation
from minidl.data.folders import ImageFolder
from minidl.layer import Array
from minidl.support.terminal import note

Key = tuple[tuple[str, ...], float]  # a text for each file, and the share

_by_paths: dict[Key, Array] = {}
_by_names: dict[Key, Array] = {}


def held_out(found: ImageFolder, share: float, labelled: bool) -> Array:
    """Which files are for validation. No seed has a say, so two calls cannot overlap.

    Masks' own pixels would give another split than their images'. So files without labels repeat
    the latest split of files that are named alike, and then keep it.
    """
    paths, names = (tuple(map(str, found.paths)), share), (_telling_parts(found), share)
    if labelled:
        _by_names[names] = held_for_validation(found, share)
    elif paths in _by_paths:
        _by_names[names] = _by_paths[paths]
    else:
        if names not in _by_names:
            _note_unpaired(found, share)
            _by_names[names] = held_for_validation(found, share)
        _by_paths[paths] = _by_names[names]
    return _by_names[names]


def _telling_parts(found: ImageFolder) -> tuple[str, ...]:
    """Each name without what all of them share: img_07.jpg and 7_mask.png both give "7"."""
    stems = [path.stem for path in found.paths]
    start = len(os.path.commonprefix(stems))  # noqa: RUF071 - letters, and not folders
    end = len(os.path.commonprefix([stem[start:][::-1] for stem in stems]))  # noqa: RUF071
    return tuple(re.sub(r"(?<!\d)0+(?=\d)", "", stem[start : len(stem) - end]) for stem in stems)


def _note_unpaired(found: ImageFolder, share: float) -> None:
    if any((len(paths), earlier) == (len(found.paths), share) for paths, earlier in _by_paths):
        note(
            f"The files in {found.root} are not named like those of an earlier flow of as many, so "
            "they get a split of their own. To zip the two, give each pair of files one name."
        )


def copies_of(images: Array, others: Array) -> Array:
    """Whether each image has the pixels of one of the `others`, or of its mirror image."""
    pictures = (one for one in others if one.min() < one.max())  # many masks are blank
    known = {hash(view.tobytes()) for one in pictures for view in (one, one[::-1], one[:, ::-1])}
    return np.array([hash(one.tobytes()) in known for one in images], bool)


def check_both_sides(labels: Array, cut: int) -> None:
    """Refuse labels that are ordered by class, so that the cut divides the classes."""
    table = labels.reshape(len(labels), -1)
    if labels.ndim > 2 or (labels.dtype.kind == "f" and (table % 1).any()):
        return  # not classes
    first, rest = (np.unique(side, axis=0) for side in (table[:cut], table[cut:]))
    ordered = np.count_nonzero((table[1:] != table[:-1]).any(1)) < len(first) + len(rest)
    if ordered and not np.array_equal(first, rest):
        raise ValueError(
            "validation_split takes the first samples, and these are ordered by class, so training "
            "and validation would get different classes. Shuffle x and y together first."
        )
