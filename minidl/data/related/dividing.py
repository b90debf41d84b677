"""From related images to splits that share none of them, and the words for when that fails."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from minidl.data.layouts.reading import some
from minidl.data.related.search import Related
from minidl.data.related.sets import connected, with_equal
from minidl.data.splits import SPLITS, Counts, deal, too_few, unreached, wanted_counts

LEFT_OUT = "left out"  # in place of a split: neither trained on nor scored
NOT_NEW_IMAGES, NOT_NEW_SOURCES = "not a score on new images", "not a score on new sources"
MAY_BE_TOO_HIGH = "score may be too high"

Caveats = dict[str, list[str]]


class Divided(NamedTuple):
    """The split and the group of each image. `caveats` must stand beside each split's score."""

    splits: np.ndarray
    groups: np.ndarray
    caveats: Caveats

    @property
    def remarks(self) -> list[str]:
        """All the caveats, each once."""
        return list(dict.fromkeys(text for texts in self.caveats.values() for text in texts))


def divide_images(
    related: Related,
    labels: np.ndarray,
    class_names: Sequence[str],
    *,
    given: np.ndarray | None = None,
    shares: Sequence[float] = (0.7, 0.15, 0.15),
    sessions: Sequence[Hashable] | None = None,
    seed: int = 0,
    earlier: np.ndarray | None = None,
    counted: np.ndarray | None = None,
    as_keras: bool = False,
) -> Divided:
    """Split images in these `shares`, or keep the splits that are `given`.

    Without a given validation split, a fifth of train serves. Images of one of the user's
    `sessions` are never parted. `earlier` names a split that an image should stay in, or is "".
    If only some images are `counted` toward the shares, the others go where their group goes.
    """
    if sessions:  # the user has said which frames are of one video
        related = replace(related, unnamed_frames=np.zeros(len(labels), bool), strays=[])
    rows, splits = np.arange(len(labels)), np.full(len(labels), "train", "U10")
    caveats: Caveats = {"validation": [], "test": []}
    if given is not None:
        splits, caveats = leave_out_leaks(related, labels, class_names, given)
        rows, shares = np.flatnonzero(given == "train"), (0.8, 0.2)
    earlier = np.full(len(labels), "") if earlier is None else earlier
    levels = _levels(related, labels, sessions, earlier)
    if given is not None and "validation" in given:
        return Divided(splits, _numbered(levels[0]), caveats)

    dealt, rows = rows, rows if counted is None else rows[counted[rows]]
    wanted = wanted_counts(labels[rows], shares, as_keras)
    depth = np.zeros(len(class_names), int)  # for each class, the level at which it is split
    while True:
        groups = np.choose(depth[labels], levels)
        names = groups[rows].tolist()
        finer = _too_coarse(labels[rows], names, wanted)
        if not (finer := [label for label in finer if depth[label] < len(levels) - 1]):
            splits[rows] = _deal_again(labels[rows], names, wanted, seed, earlier[rows])
            if not (finer := unreached(labels[rows], splits[rows], wanted)):
                break
            if depth[finer[0]] == len(levels) - 1:
                raise too_few(finer[0], labels[rows], names, wanted, class_names)
        depth[finer] = np.minimum(depth[finer] + 1, len(levels) - 1)

    places = dict(zip(names, splits[rows], strict=True))
    splits[dealt] = [places.get(group, "train") for group in groups[dealt]]

    groups, sources = _numbered(groups), related.sources[rows]
    pieces = np.bincount(np.unique([sources, groups[rows]], axis=1)[0])  # of each source
    parted = np.unique(labels[rows][pieces[sources] > 1])
    unsure = np.setdiff1d(labels[rows][related.unnamed_frames[rows]], parted)
    for split in caveats.keys() & wanted:
        if len(parted):
            caveats[split].append(
                f"{_this(parted, class_names)} is {NOT_NEW_SOURCES}: there are too few unrelated "
                "photos or videos to keep each on one side of the split."
            )
        caveats[split] += _unnamed_frames(unsure, class_names)
    return Divided(splits, groups, caveats)


def _unnamed_frames(classes: np.ndarray, class_names: Sequence[str]) -> list[str]:
    """The caveat for these classes, if there are any."""
    text = (
        f"{_this(classes, class_names)} {MAY_BE_TOO_HIGH}: the images look like frames of videos, "
        "and their names do not say which video, so some frames of one may be on both sides of the "
        "split."
    )
    return [text] if len(classes) else []


def _this(classes: np.ndarray, class_names: Sequence[str]) -> str:
    """How a caveat that holds for these classes begins."""
    return (
        "This" if len(classes) == len(class_names) else f"For {_listed(classes, class_names)}, this"
    )


def leave_out_leaks(
    related: Related, labels: np.ndarray, class_names: Sequence[str], given: np.ndarray
) -> tuple[np.ndarray, Caveats]:
    """The `given` splits without the images that `leaked`. A split with no others keeps them."""
    splits, leaks = given.astype("U10"), leaked(related, given)
    caveats: Caveats = {"validation": [], "test": []}
    for split, earlier in (("validation", "training"), ("test", "training or validation")):
        own = given == split
        count, cause = (own & leaks).sum(), f"a copy or another frame of its video in {earlier}"
        if count and count == own.sum():
            caveats[split].append(
                f"This is {NOT_NEW_IMAGES}: each of the {count} {split} images has {cause}."
            )
        elif count:
            splits[own & leaks] = LEFT_OUT
            caveats[split].append(
                f"The score leaves out {count} of the {own.sum()} {split} images, for having "
                f"{cause}."
            )
            if len(lost := np.setdiff1d(labels[own], labels[splits == split])):
                caveats[split].append(f"That leaves no image of {_listed(lost, class_names)}.")
        unsure = np.unique(labels[(splits == split) & ~leaks & related.unnamed_frames])
        caveats[split] += _unnamed_frames(unsure, class_names)
    return splits, caveats


def leaked(related: Related, splits: np.ndarray) -> np.ndarray:
    """Whether each image has a copy, or a frame of its clip, in an earlier split."""
    rank, sets = np.array([(*SPLITS, LEFT_OUT).index(split) for split in splits]), related.copy_sets

    def through_copies(ranks: np.ndarray) -> np.ndarray:
        lowest = np.full(sets.max() + 1, len(SPLITS))
        np.minimum.at(lowest, sets, ranks)
        return lowest[sets]

    earliest = through_copies(rank)
    for _, rows in related.clips:
        # One stray copy does not make a clip an earlier one under another name. Many do.
        as_copies = np.sort(earliest[rows])[len(rows) // 10]
        earliest[rows] = np.minimum(earliest[rows], min(rank[rows].min(), as_copies))
    return (rank > through_copies(earliest)) & (splits != LEFT_OUT)


def group_keys(related: Related, groups: np.ndarray) -> np.ndarray:
    """A name for each image's group that outlasts changes to the other images."""
    names = list(related.digests)
    for clip in related.clips:  # a clip's own name outlasts even the loss of its frames
        for row in clip.rows if clip.name else ():
            names[row] = min(names[row], f" {clip.name}")
    keys, seen = np.empty(len(groups), object), Counter[str]()
    for rows in with_equal(groups.tolist()):
        whole = len(rows) > 1
        name = min(names[row] if whole else related.digests[row] for row in rows)
        keys[rows] = f"{name} {seen[name]}"
        seen[name] += 1
    return keys


def _levels(
    related: Related, labels: np.ndarray, sessions: Sequence[Hashable] | None, earlier: np.ndarray
) -> list[np.ndarray]:
    """Ever finer groups, for the classes that have too few of the coarser ones."""
    together = with_equal(sessions or ())
    sources = connected(len(labels), together + with_equal(related.sources.tolist()))
    # No guess may move an image from its earlier split.
    strays = [pair for pair in related.strays if len(set(earlier[pair]) - {""}) < 2]
    likely = connected(len(labels), with_equal(sources.tolist()) + strays)
    levels = [
        _with_look_alikes(likely, related, labels, earlier),
        sources,
        connected(len(labels), together + with_equal(related.copy_sets.tolist())),
        connected(len(labels), together + with_equal(related.digests)),
        connected(len(labels), together),
    ]
    keys = [group_keys(related, groups) for groups in levels]
    if sessions:  # a session's own name outlasts the loss of its images
        for key, groups in zip(keys, levels, strict=True):
            for rows in with_equal(groups.tolist()):
                key[rows] = min(str(sessions[row]) for row in rows)
    return keys


def _with_look_alikes(
    sources: np.ndarray, related: Related, labels: np.ndarray, earlier: np.ndarray
) -> np.ndarray:
    """Look-alikes join only into small groups, and never move an image from its earlier split."""
    from scipy.cluster.hierarchy import DisjointSet

    sets, class_sizes = DisjointSet(range(len(labels))), np.bincount(labels)
    for first, *others in with_equal(sources.tolist()):
        for other in others:
            sets.merge(first, other)
    for first, second, _ in related.look_alikes:
        size = class_sizes[labels[first]]
        if sets.subset_size(first) + sets.subset_size(second) <= min(size / 6, max(8, size / 16)):
            sides = set(earlier[list(sets.subset(first) | sets.subset(second))]) - {""}
            if len(sides) < 2:
                sets.merge(first, second)
    return np.array([sets[row] for row in range(len(labels))])


def _too_coarse(labels: np.ndarray, groups: list[str], wanted: dict[str, Counts]) -> list[int]:
    """The classes that are so nearly one group that little would be left to score."""
    sizes, largest = Counter(labels.tolist()), Counter[int]()
    for (label, _), size in Counter(zip(labels.tolist(), groups, strict=True)).items():
        largest[label] = max(largest[label], size)
    held_out = sum(list(wanted.values())[1:], Counter[int]())
    return [label for label in sizes if sizes[label] - largest[label] < held_out[label] / 3]


def _deal_again(
    labels: np.ndarray, groups: list[str], wanted: dict[str, Counts], seed: int, earlier: np.ndarray
) -> np.ndarray:
    """`deal`, with each group left on its earlier side, unless a split would then lack a class."""
    places = {pair for pair in zip(groups, earlier.tolist(), strict=True) if pair[1] in wanted}
    sides = Counter(group for group, _ in places)
    settled: dict[Hashable, str] = {group: side for group, side in places if sides[group] == 1}
    if settled and "validation" not in earlier and "test" in wanted:
        # The earlier run was cross-validated, so it settles only which images are for the test.
        two_ways = {split: counts for split, counts in wanted.items() if split != "validation"}
        test = deal(labels, groups, two_ways, seed, settled) == "test"
        settled = {groups[row]: "test" for row in np.flatnonzero(test)}
        held: Counts = Counter(labels[test].tolist())
        wanted = {**wanted, "test": held | Counter(wanted["test"].keys())}
    splits = deal(labels, groups, wanted, seed, settled)
    if settled and (lacking := unreached(labels, splits, wanted)):
        for row in np.flatnonzero(np.isin(labels, lacking)):
            settled.pop(groups[row], None)
        splits = deal(labels, groups, wanted, seed, settled)
    return splits


def _numbered(keys: np.ndarray) -> np.ndarray:
    return connected(len(keys), with_equal(keys.tolist()))


def _listed(classes: np.ndarray, class_names: Sequence[str]) -> str:
    return some(repr(class_names[label]) for label in classes)
