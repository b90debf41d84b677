"""Dividing images into train, validation and test, so that related ones stay on one side."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from pathlib import PurePath

import numpy as np

SPLITS = ("train", "validation", "test")
SPLIT_FOLDERS = {  # a folder's name in lower case: the split that it holds
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}

_ROBOFLOW_SUFFIX = re.compile(r"(_(jpe?g|png|bmp|webp))?\.rf\.\w+$", re.IGNORECASE)
_FRAME_NUMBER = re.compile(r"(?<=.)([-_ ]\d+)+$|(?<=frame)\d+([-_ ]\d+)*$", re.IGNORECASE)
_CAMERA_PREFIX = re.compile(r"img|image|dsc[a-z]?|pxl|photo|pic|screenshot", re.IGNORECASE)


def original_name(path: PurePath) -> str:
    """A file's stem without Roboflow's suffix, which is all that tells augmented copies apart."""
    return _ROBOFLOW_SUFFIX.sub("", path.stem)


def source_name(path: PurePath) -> str:
    """The video that a file seems to come from: `match3_0041.jpg` gives `match3`."""
    name = original_name(path)
    prefix = _FRAME_NUMBER.sub("", name)
    return name if _CAMERA_PREFIX.fullmatch(prefix) else prefix


def group_names(paths: Sequence[PurePath], rule: str) -> list[str]:
    """The group of each path under a `--group-by` rule. Paths are relative to their class folder.

    "folder" takes the first sub-folder, and "prefix" the name without its frame numbers. Any other
    rule is a regular expression, searched in the file name: its first group, or else its match.
    """
    if rule == "prefix":
        return [source_name(path) for path in paths]
    if rule == "folder":
        if loose := [path for path in paths if len(path.parts) < 2]:
            raise ValueError(
                f"--group-by folder needs every image in a sub-folder for its session, and "
                f"{len(loose)} are not, such as {loose[0]}. Move them, or group by a name pattern."
            )
        return [path.parts[0] for path in paths]
    advice = 'Use "folder", "prefix" or a regular expression such as "^[^_]+" (up to the first _).'
    try:
        pattern = re.compile(rule)
    except re.error as error:
        raise ValueError(
            f'--group-by "{rule}" is no regular expression: {error}. {advice}'
        ) from None
    matches = [pattern.search(path.name) for path in paths]
    names = [match[min(pattern.groups, 1)] if match else "" for match in matches]
    if missed := [path for path, name in zip(paths, names, strict=True) if not name]:
        raise ValueError(
            f'--group-by "{rule}" finds nothing in {len(missed)} of {len(paths)} file names, '
            f"such as {missed[0].name}. {advice}"
        )
    return names


def shared_sources(paths: Sequence[PurePath], splits: Iterable[str]) -> list[str]:
    """A remark if the file names suggest that one video is in several splits; else none."""
    sources = list(map(source_name, paths))
    seen = Counter(source for source, _ in set(zip(sources, splits, strict=True)))
    # A folder's name (cat/cat_12.jpg), or a name with no frame number (cat/12.jpg), is no video's.
    harmless = {path.parent.name.lower() for path in paths}
    harmless |= {name.lower() for name in {path.stem for path in paths}.intersection(sources)}
    shared = sorted(name for name in seen if seen[name] > 1 and name.lower() not in harmless)
    if not shared:
        return []
    return [
        f"By their file names, the splits share {len(shared)} of {len(seen)} source videos or "
        f"photos ({', '.join(shared[:3])}{', ...' * (len(shared) > 3)}), so validation may flatter "
        "the model. --group-by prefix splits afresh and keeps each on one side."
    ]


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
    Samples of one group stay together, even across classes. Groups are dealt out like seats in an
    election, large ones first, each to the split that is furthest below its share of their classes.
    """
    if not 2 <= len(fractions) <= 3 or min(fractions) < 0 or not np.isclose(sum(fractions), 1):
        raise ValueError(
            f"Split sizes are the shares of train, validation and test, and add up to 1; "
            f"got {tuple(fractions)}."
        )
    share = {split: size for split, size in zip(SPLITS, fractions, strict=False) if size > 0}
    classes = np.asarray(labels).tolist()
    keys = range(len(classes)) if groups is None else groups
    contents: defaultdict[Hashable, Counter[int]] = defaultdict(Counter)
    for key, label in zip(keys, classes, strict=True):
        contents[key][label] += 1
    total = Counter(classes)
    groups_left = Counter(label for content in contents.values() for label in content)
    available = groups_left.copy()
    held: dict[str, Counter[int]] = {split: Counter() for split in share}

    def cost(split: str, content: Counter[int]) -> tuple[int, float]:
        # A class's last groups must go to the splits that still lack it.
        stranded = sum(
            groups_left[c] <= sum(not held[other][c] for other in share if other != split)
            for c in content
        )
        fill = sum(n * (held[split][c] + n / 2) / total[c] ** 2 for c, n in content.items())
        return stranded, fill / share[split]

    sizes = np.array([content.total() for content in contents.values()])
    order = np.argsort(-sizes * np.random.default_rng(seed).uniform(0.3, 1, len(sizes)))
    names = list(contents)
    chosen = {}
    for key in (names[index] for index in order):
        chosen[key] = min(share, key=lambda split: cost(split, contents[key]))
        held[chosen[key]].update(contents[key])
        groups_left.subtract(contents[key].keys())

    for label in sorted(total):
        if not all(held[split][label] for split in share):
            name = label if class_names is None else class_names[label]
            related = f" in {available[label]} group(s)" if available[label] < total[label] else ""
            raise ValueError(
                f"Class {name!r} has {total[label]} image(s){related}: too few to give some to "
                f"each of {', '.join(share)}. Add unrelated images of it, or leave it out."
            )
    return np.array([chosen[key] for key in keys], dtype="U10")


def complete_splits(
    given: np.ndarray | None,
    labels: np.ndarray,
    groups: Sequence[Hashable],
    seed: int = 0,
    class_names: Sequence[str] | None = None,
) -> np.ndarray:
    """Splits with a validation part: those `given`, with a fifth of train if need be, or new."""
    if given is None:
        return stratified_split(labels, groups=groups, seed=seed, class_names=class_names)
    splits = given.astype("U10")
    if "validation" not in splits:
        rows = np.flatnonzero(splits == "train").tolist()
        splits[rows] = stratified_split(
            labels[rows],
            (0.8, 0.2),
            groups=[groups[i] for i in rows],
            seed=seed,
            class_names=class_names,
        )
    return splits
