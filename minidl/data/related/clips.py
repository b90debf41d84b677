"""Frames of one clip, and variants of one photo: names suggest them, and pixels confirm them.

`matcha_0041.jpg` and `cat_0041.jpg` are names of one form, so a name alone proves nothing. Files
whose names begin alike are a *family*. A family is a clip if its members look more like each other
than like the rest of their class, if each looks most like those that are numbered next to it, or if
many of them show one scene.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from minidl.data.related.looks import closest, distances, spread
from minidl.data.related.names import (
    FRAME_WORDS,
    beginnings,
    from_a_camera,
    names_a_set,
    names_a_video,
    numbered,
    original_name,
)

_SURE = 3.5  # standard deviations above chance
_LARGE = 50  # files in a family
_ANY_NAME = ("", *FRAME_WORDS)


class Clip(NamedTuple):
    """`name` is empty unless the name alone tells this clip from all others."""

    name: str
    rows: list[int]


class _Family(NamedTuple):
    prefix: str  # empty for the files of one sub-folder
    folder: str  # empty if the family is not confined to one


class _Evidence(NamedTuple):
    """How often an image's closest is where it would be in a clip, beyond what chance gives."""

    excess: float
    most: float  # that the excess could be
    convincing: bool

    @classmethod
    def of(cls, hits: int, chances: np.ndarray) -> "_Evidence":
        excess, most = hits - chances.sum(), (1 - chances).sum()
        # Doubled, since two are often each other's closest. The 4 keeps a handful from convincing.
        variance = 2 * (chances * (1 - chances)).sum() + 4
        return cls(excess, most, excess > max(most / 2, _SURE * variance**0.5))


def find_clips(
    paths: Sequence[Path],
    labels: np.ndarray,
    class_names: Sequence[str],
    looks: np.ndarray,
    copy_sets: np.ndarray,
    scenes: np.ndarray,
) -> tuple[list[Clip], list[list[int]]]:
    """The clips among these files, and the pieces of each numbering that runs through several.

    Images with one number in `copy_sets` count as one. Those with one number in `scenes` are linked
    by pairs that have much of their detail in common.
    """
    names = [original_name(path) for path in paths]
    classes = {name.casefold().removesuffix("s") for name in class_names}

    def is_common(name: str) -> bool:
        return name.casefold().removesuffix("s") in classes or names_a_set(name)

    families = {
        family: rows
        for family, rows in _families(paths, names).items()
        if not is_common(family.prefix or Path(family.folder).name)
    }
    # Photos from one website or camera are close-knit too, but as varied as the whole data.
    usual = spread(looks, np.arange(len(looks)))
    confirmed = {
        family
        for family in _close_knit(families, looks, labels, copy_sets)
        if len(families[family]) < _LARGE or spread(looks, families[family]) < 0.8 * usual
    }
    clips = [
        Clip("" if family.folder else family.prefix, rows)
        for family, rows in families.items()
        if family in confirmed or names_a_video(family.prefix) or _one_scene(rows, labels, scenes)
    ]
    pieces = []
    for prefix, rows in _sequences(paths, names):
        if (spanned := _spanned(looks[rows], labels[rows], copy_sets[rows])) is None:
            continue
        own_name = prefix.casefold() not in _ANY_NAME and not is_common(prefix)
        if own_name and len(set(labels[rows])) == 1 and not _separate_photos(scenes[rows]):
            clips.append(Clip("", rows.tolist()))
        else:  # several clips or sittings may follow one another, with jumps between
            jumps = ~spanned & (distances(looks, rows[:-1], rows[1:]) > usual / 2)
            pieces += [run.tolist() for run in np.split(rows, np.flatnonzero(jumps) + 1)]
    return clips, [run for run in pieces if len(run) > 1]


def _separate_photos(scenes: np.ndarray) -> bool:
    """Many images of which few overlap are no video, even if each resembles the next."""
    sizes = np.unique(scenes, return_counts=True)[1]
    return len(scenes) >= _LARGE and sizes[sizes > 1].sum() < 0.2 * len(scenes)


def _one_scene(rows: list[int], labels: np.ndarray, scenes: np.ndarray) -> bool:
    """This finds the clip that is all of its class, and so has no others to stand out from."""
    if len(rows) < 6 or len(set(labels[rows].tolist())) > 1:
        return False
    return max(Counter(scenes[rows].tolist()).values()) > 0.4 * len(rows)


def _families(paths: Sequence[Path], names: list[str]) -> dict[_Family, list[int]]:
    """The rows of each family. A file is in several: `a_b_1` is in `a`, `a_b` and its folder."""
    by_prefix: defaultdict[str, list[int]] = defaultdict(list)
    families: defaultdict[_Family, list[int]] = defaultdict(list)
    folders = [str(path.parent) for path in paths]
    for row, name in enumerate(names):
        families[_Family("", folders[row])].append(row)
        for prefix in dict.fromkeys([*beginnings(name), (numbered(name) or (name,))[0]]):
            by_prefix[prefix].append(row)
    for prefix, rows in by_prefix.items():
        if len(rows) > 1 and prefix.casefold() not in _ANY_NAME and not from_a_camera(prefix):
            # Where names repeat, each folder has counted its own clips from 1.
            repeats = len({paths[row].name for row in rows}) < 0.8 * len(rows)
            for row in rows:
                families[_Family(prefix, folders[row] if repeats else "")].append(row)
    return {family: rows for family, rows in families.items() if len(rows) > 1}


def _close_knit(
    families: dict[_Family, list[int]], looks: np.ndarray, labels: np.ndarray, copy_sets: np.ndarray
) -> Iterator[_Family]:
    """The families in which most members' nearest image of their class is another member.

    A small family shows little by itself, so it goes by the others whose names have its form.
    """
    _, firsts, unit_of = np.unique(
        [copy_sets, labels], axis=1, return_index=True, return_inverse=True
    )
    classes = labels[firsts]
    partners = closest(looks[firsts], classes, copy_sets[firsts])
    class_sizes = np.bincount(classes)

    evidence = {}
    pooled: defaultdict[int, np.ndarray] = defaultdict(lambda: np.array([0.0, 8.0]))
    variants: Counter[int] = Counter()
    for family, rows in families.items():
        units, form = np.unique(unit_of[rows]), _form(family)
        fellows = np.bincount(classes[units])[classes[units]] - 1
        chance = (fellows / np.maximum(class_sizes[classes[units]] - 1, 1))[fellows > 0]
        hits = np.isin(partners[units[fellows > 0]], units).sum()
        evidence[family] = _Evidence.of(hits, chance), len(units)
        pooled[form] += evidence[family][0][:2]
        variants[form] += 1 if len(units) == 1 else -1

    for family, ((excess, most, alone), size) in evidence.items():
        others = pooled[_form(family)][0] / pooled[_form(family)][1]
        with_others = others > 0.45 and excess + 4 * others > 0.15 * (most + 4)
        # If most such families are a photo's proven copies, this one has a copy that was missed.
        with_variants = size <= 4 and variants[_form(family)] >= 5
        if size > 1 and (alone or with_others or with_variants):
            yield family


def _form(family: _Family) -> int:
    return len(beginnings(family.prefix)) if family.prefix else 0


def _sequences(paths: Sequence[Path], names: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    """The files whose names differ in their last number alone, in the order of that number."""
    members: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for row, name in enumerate(names):
        if (parts := numbered(name)) and not from_a_camera(parts[0]):
            members[parts[0]].append((parts[1], row))
    for prefix, found in members.items():
        repeats = len({paths[row].name for _, row in found}) < 0.8 * len(found)
        by_folder: defaultdict[Path | None, list[int]] = defaultdict(list)
        for _, row in sorted(found):
            by_folder[paths[row].parent if repeats else None].append(row)
        yield from ((prefix, np.array(rows)) for rows in by_folder.values())


def _spanned(looks: np.ndarray, labels: np.ndarray, copy_sets: np.ndarray) -> np.ndarray | None:
    """For each gap in a sequence, whether an image just before it has its closest just after.

    None unless most images' closest is numbered near them, as it is in a video.
    """
    if (count := len(labels)) < 12:
        return None
    reach, at = int(np.clip(count // 12, 1, 12)), np.arange(count)
    partners = closest(looks, labels, copy_sets)
    near = (partners >= 0) & (np.abs(partners - at) <= reach)
    fellows = np.zeros(count)
    for step in range(1, reach + 1):
        same = (labels[step:] == labels[:-step]) & (copy_sets[step:] != copy_sets[:-step])
        fellows[step:] += same
        fellows[:-step] += same
    _, firsts, sizes = np.unique(copy_sets, return_index=True, return_counts=True)
    others = np.bincount(labels)[labels[firsts]] - sizes
    chances = np.minimum(fellows[firsts] / np.maximum(others, 1), 1)
    if not _Evidence.of(near[firsts].sum(), chances).convincing:
        return None
    starts, ends = np.sort([at[near], partners[near]], axis=0)
    opened = np.bincount(starts, minlength=count) - np.bincount(ends, minlength=count)
    return np.cumsum(opened)[:-1] > 0
