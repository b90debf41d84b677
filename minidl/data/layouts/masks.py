"""Telling segmentation masks from the photos that they belong to."""

import re
from collections import defaultdict
from pathlib import Path

from minidl.data.images import read_picture

_WORD = r"(masks?|gt|ground[-_ ]?truths?|seg|segmentations?)"
_FOLDER = re.compile(rf"(?!(with|without|no)[-_ ])(.*[-_ ])?{_WORD}", re.IGNORECASE)
_MARK = re.compile(rf"[-_ .]{_WORD}([-_ ]?\d+)?$|^{_WORD}[-_ ]", re.IGNORECASE)
_CERTAIN = re.compile(r"masks|ground[-_ ]?truths?", re.IGNORECASE)
_TWINS_TRIED, _MASK_COLOURS = 10, 8


def is_mask_folder(name: str) -> bool:
    """Whether a name suggests masks. It may also be a class, as `mask` is beside `no_mask`."""
    return bool(_FOLDER.fullmatch(name))


def find_masks(images: list[Path], home: Path) -> set[Path]:
    """Those of the `images` under `home` that are masks of the others.

    A name is not enough, since people also photograph face masks: there must be a photo to match.
    """
    by_folder: defaultdict[tuple[str, ...], list[Path]] = defaultdict(list)
    depth = len(home.parts)
    for path in images:
        by_folder[path.parts[depth:-1]].append(path)
    suspect = {parts for parts in by_folder if any(map(is_mask_folder, parts))}
    others = [path for parts in by_folder if parts not in suspect for path in by_folder[parts]]
    marked = [path for path in others if _MARK.search(path.stem)]
    if not (others and (suspect or marked)):
        return _twins(others)
    photos = {path.stem for path in others}
    masks = _twins(others) | {path for path in marked if _MARK.sub("", path.stem) in photos}
    numbers = set(map(_numbers, photos)) - {()}
    for parts in suspect:
        stems = [_MARK.sub("", path.stem) for path in by_folder[parts]]
        paired = sum(stem in photos or _numbers(stem) in numbers for stem in stems)
        if any(map(_CERTAIN.fullmatch, parts)) or 2 * paired > len(stems):
            masks.update(by_folder[parts])
    return masks


def _twins(images: list[Path]) -> set[Path]:
    """`7.png` beside `7.jpg`, where most photos have such a twin and it is a few flat colours."""
    names = list(map(str, images))
    photos = {name.rpartition(".")[0] for name in names if name.lower().endswith((".jpg", ".jpeg"))}
    twins = [name for name in names if name.lower().endswith(".png") and name[:-4] in photos]
    if 2 * len(twins) <= len(photos):
        return set()
    tried = twins[:: len(twins) // _TWINS_TRIED + 1]
    return set(map(Path, twins)) if 2 * sum(map(_is_flat, tried)) > len(tried) else set()


def _is_flat(path: str) -> bool:
    try:
        picture = read_picture(path, 64, interpolation="nearest")
    except OSError:
        return False
    counts = sorted(count for count, _ in picture.getcolors(64 * 64) or ())
    return sum(counts[-_MASK_COLOURS:]) > 0.9 * 64 * 64


def _numbers(stem: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\d+", stem))
