"""One `validation_split` for a folder of images and a folder of their masks, which scripts zip.

The masks' own pixels would give another split than their images'. So files without labels repeat
the latest split of files that are named alike, and then keep it.
"""

import os
import re
from collections.abc import Callable

from minidl.data.folders import ImageFolder
from minidl.data.related.dividing import Divided
from minidl.support.terminal import note

Key = tuple[tuple[str, ...], tuple[float, int]]  # a text for each file; the share and the seed

_REMEMBERED = 16  # splits
_by_paths: dict[Key, Divided] = {}
_by_names: dict[Key, Divided] = {}


def paired_split(
    found: ImageFolder, rule: tuple[float, int], labelled: bool, divide: Callable[[], Divided]
) -> Divided:
    """What `divide` gives, unless these files have to follow others. `rule` is (share, seed)."""
    paths, names = (tuple(map(str, found.paths)), rule), (_telling_parts(found), rule)
    if labelled:
        return _keep(_by_names, names, divide())
    if paths not in _by_paths and names not in _by_names:
        _note_unpaired(found, rule)
    divided = _by_paths.get(paths) or _by_names.get(names) or divide()
    return _keep(_by_paths, paths, _keep(_by_names, names, divided))


def _keep(splits: dict[Key, Divided], key: Key, divided: Divided) -> Divided:
    splits.pop(key, None)
    splits[key] = divided
    if len(splits) > _REMEMBERED:
        del splits[next(iter(splits))]
    return divided


def _telling_parts(found: ImageFolder) -> tuple[str, ...]:
    """Each name without what all of them share: img_07.jpg and 7_mask.png both give "7"."""
    stems = [path.stem for path in found.paths]
    start = len(os.path.commonprefix(stems))  # noqa: RUF071 - letters, and not folders
    end = len(os.path.commonprefix([stem[start:][::-1] for stem in stems]))  # noqa: RUF071
    return tuple(re.sub(r"(?<!\d)0+(?=\d)", "", stem[start : len(stem) - end]) for stem in stems)


def _note_unpaired(found: ImageFolder, rule: tuple[float, int]) -> None:
    if any((len(paths), earlier) == (len(found.paths), rule) for paths, earlier in _by_paths):
        note(
            f"The files in {found.root} are not named like those of an earlier folder of as many, "
            "so they get a split of their own. To zip the two, give each pair of files one name."
        )
