"""Dividing images into train, validation and test, so that related ones stay on one side.

Each group of samples draws a lot from its own name and the seed. Test takes the lowest lots of each
class, and validation the highest. No lot depends on any other sample, so adding, removing or
relabelling a few moves only the groups that stand at those two borders.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

SPLITS = ("train", "validation", "test")

Counts = Counter[int]  # of samples, or of groups, by class


def stratified_split(
    labels: Sequence[int] | np.ndarray,
    fractions: Sequence[float] = (0.7, 0.15, 0.15),
    *,
    groups: Sequence[Hashable] | np.ndarray | None = None,
    seed: int = 0,
    class_names: Sequence[str] | None = None,
) -> np.ndarray:
    """Name the split of each sample: "train", "validation" or "test", in these `fractions`.

    Every class is divided in about those shares and reaches every split whose share is above zero.
    Samples of one group stay together, even across classes. Without `groups`, a sample's name is
    its place in `labels`.
    """
    labels = np.asarray(labels)
    names = list(range(len(labels)) if groups is None else groups)
    wanted = wanted_counts(labels, fractions)
    splits = deal(labels, names, wanted, seed)
    for label in unreached(labels, splits, wanted):
        raise too_few(label, labels, names, wanted, class_names)
    return splits


def wanted_counts(
    labels: np.ndarray, fractions: Sequence[float], as_keras: bool = False
) -> dict[str, Counts]:
    """How many samples of each class each split should get: one at least, if it has a share.

    `as_keras`, validation's total is rounded down as in Keras, and a small class may give none.
    """
    if not 2 <= len(fractions) <= 3 or min(fractions) < 0 or not np.isclose(sum(fractions), 1):
        raise ValueError(
            f"Split sizes are the shares of train, validation and test, and add up to 1; "
            f"got {tuple(fractions)}."
        )
    classes, sizes = np.unique(labels, return_counts=True)
    wanted = {}
    for split, share in zip(SPLITS, fractions, strict=False):
        counts = np.maximum(np.rint(share * sizes), 1)
        if as_keras and split == "validation":
            counts, missing = np.floor(share * sizes), int(share * len(labels))
            missing -= int(counts.sum())
            # The classes that rounding cost most make up the total, if they have any to spare.
            counts[np.lexsort([counts - share * sizes, counts + 1 >= sizes])[:missing]] += 1
            counts = np.minimum(counts, sizes - 1)
        if share > 0:
            wanted[split] = +Counter(dict(zip(classes.tolist(), map(int, counts), strict=True)))
    return wanted


def lot(group: Hashable, seed: int) -> bytes:
    """A random place in line that depends on nothing but the group's name and the seed."""
    return hashlib.sha256(ascii(f"{seed} {group}").encode()).digest()


def deal(
    labels: np.ndarray,
    groups: Sequence[Hashable],
    wanted: dict[str, Counts],
    seed: int,
    settled: Mapping[Hashable, str] | None = None,
) -> np.ndarray:
    """The split of each sample, as near to `wanted` as whole groups allow.

    The first split takes what the others leave. Groups that are `settled` stay where they are.
    """
    contents: defaultdict[Hashable, Counts] = defaultdict(Counter)
    for group, label in zip(groups, labels.tolist(), strict=True):
        contents[group][label] += 1
    rest, *held_out = wanted
    chosen = dict.fromkeys(contents, rest) | dict(settled or {})
    line = sorted(contents.keys() - (settled or {}), key=lambda group: lot(group, seed))
    sizes = Counter(labels.tolist())
    held: dict[str, Counts] = {split: Counter() for split in wanted}
    spare: Counts = Counter()
    for group, content in contents.items():
        held[chosen[group]].update(content)
        spare.update(content.keys() if chosen[group] == rest else ())

    def lacks(split: str, label: int) -> bool:
        return wanted[split][label] > 0 == held[split][label]

    def may_take(split: str, group: Hashable) -> bool:
        """Not if another split would be left without any group of a class."""
        return chosen[group] == rest and all(
            spare[c] > 1 + sum(lacks(other, c) for other in held_out if other != split)
            for c in contents[group]
        )

    def take(split: str, group: Hashable) -> None:
        chosen[group] = split
        held[split].update(contents[group])
        spare.subtract(contents[group].keys())

    for split in reversed(held_out):
        order = line if split == "test" else line[::-1]
        for group in order:
            # How much the group would add to the squared distance from the wanted counts.
            growth = sum(
                n * (2 * (held[split][c] - wanted[split][c]) + n) / sizes[c]
                for c, n in contents[group].items()
            )
            if growth < 0 and may_take(split, group):
                take(split, group)
        for label in (c for c in sorted(sizes) if lacks(split, c)):  # all its groups are too large
            if options := [g for g in order if label in contents[g] and may_take(split, g)]:
                least = min(contents[group].total() for group in options)
                take(split, next(g for g in options if contents[g].total() < 1.5 * least))
    return np.array([chosen[group] for group in groups], dtype="U10")


def unreached(labels: np.ndarray, splits: np.ndarray, wanted: dict[str, Counts]) -> list[int]:
    """The classes that some split should have, and has not."""
    lacking = [wanted[split].keys() - set(labels[splits == split].tolist()) for split in wanted]
    return sorted(set().union(*lacking))


def too_few(
    label: int,
    labels: np.ndarray,
    groups: Sequence[Hashable],
    wanted: dict[str, Counts],
    class_names: Sequence[str] | None,
) -> ValueError:
    """The refusal of a class that cannot reach every split."""
    own = [groups[row] for row in np.flatnonzero(labels == label).tolist()]
    name = label if class_names is None else class_names[label]
    related = f" in {len(set(own))} group(s)" if len(set(own)) < len(own) else ""
    return ValueError(
        f"Class {name!r} has {len(own)} image(s){related}: too few to give some to "
        f"each of {', '.join(wanted)}. Add unrelated images of it, or leave it out."
    )


def assign_folds(
    labels: np.ndarray, groups: Sequence[Hashable], count: int, seed: int
) -> np.ndarray:
    """For each sample, a fold below `count`, for cross-validation. Groups stay whole.

    The groups of each class stand in line by their lots, and the line is cut into equal parts. A
    group with several classes counts for the rarest. A class with few groups misses some folds.
    """
    spread = Counter(label for _, label in set(zip(groups, labels.tolist(), strict=True)))
    rarest: dict[Hashable, int] = {}
    for group, label in zip(groups, labels.tolist(), strict=True):
        rarest[group] = min(rarest.get(group, label), label, key=lambda c: (spread[c], c))
    lines = defaultdict(list)
    for group in sorted(rarest, key=lambda group: lot(group, seed)):
        lines[rarest[group]].append(group)
    # Each class starts at another fold, or the first folds would get all of the small classes.
    folds = {
        group: (label + place * count // len(line)) % count
        for label, line in lines.items()
        for place, group in enumerate(line)
    }
    return np.array([folds[group] for group in groups], int)
