"""What was found in a folder of photos, and the problems that it shows."""

import hashlib
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minidl.data import ImageFolder, read_images
from minidl.data.related.dividing import LEFT_OUT, NOT_NEW_SOURCES, divide_images, leaked
from minidl.data.related.search import Link, Related
from minidl.data.shortcuts import Measures, Shortcut
from minidl.data.splits import SPLITS
from minidl.support.words import counted
from minidl.workflow.recipes.features import Features

IMBALANCE = 3  # the largest class over the smallest, from which it is reported


class Finding(NamedTuple):
    """A problem, with what to do about it."""

    kind: str  # classes, imbalance, unreadable, duplicates, conflicts, leakage, sources or shortcut
    text: str


@dataclass(frozen=True)
class Audit:
    """The readable photos of a folder, one row each, and what was found among them."""

    folder: ImageFolder
    images: np.ndarray
    shapes: np.ndarray
    digests: list[str]
    unreadable: dict[str, str]
    class_problem: str | None
    features: Features | None
    related: Related
    measures: Measures
    shortcuts: list[Shortcut]

    @cached_property
    def names(self) -> list[str]:
        """Each photo's path within the folder."""
        return self.folder.names()

    def read(self, rows: np.ndarray, side: int) -> np.ndarray:
        """These photos at another size, read from their files just as `predict` will read them."""
        if side == self.images.shape[1]:
            return self.images[rows]
        paths = [self.folder.paths[row] for row in rows]
        loaded = read_images(paths, side, **self.folder.reading)
        for path, reason in loaded.unreadable.items():
            raise OSError(f"{path} changed after it was checked: {reason}.")
        return loaded.images

    def counts(self, splits: np.ndarray | None) -> dict[str, dict[str, int]]:
        """For each class, its images in each split, or under "images" if there are no splits."""
        labels = self.folder.labels
        parts = np.full(len(labels), "images") if splits is None else splits
        present = [part for part in (*SPLITS, LEFT_OUT, "images") if part in parts]
        return {
            name: {part: int((parts[labels == label] == part).sum()) for part in present}
            for label, name in enumerate(self.folder.class_names)
        }

    def leaked(self, splits: np.ndarray) -> np.ndarray:
        """Whether each image has a copy, or a frame of its clip, in an earlier split."""
        return leaked(self.related, splits)

    def pairs(self, links: list[Link], splits: np.ndarray | None) -> list[dict[str, Any]]:
        """`links` by name. Those with two labels come first, then those that cross splits."""
        names, folder = self.names, self.folder
        described = [
            {
                "paths": [names[first], names[second]],
                "labels": [folder.class_names[folder.labels[row]] for row in (first, second)],
                "kind": kind,
                "different_labels": bool(folder.labels[first] != folder.labels[second]),
                "different_splits": splits is not None and bool(splits[first] != splits[second]),
            }
            for first, second, kind in links
        ]
        return sorted(
            described, key=lambda p: (not p["different_labels"], not p["different_splits"])
        )

    def findings(self, splits: np.ndarray | None) -> list[Finding]:
        """Every problem, when the images are divided as in `splits`."""
        labels, classes, copies = self.folder.labels, self.folder.class_names, self.related.copies
        found = [Finding("classes", self.class_problem)] if self.class_problem else []
        if self.unreadable:
            text = f"{counted(len(self.unreadable), 'file')} cannot be read, and will be left out."
            found.append(Finding("unreadable", text))
        found += self._leaks(splits)
        for shortcut in self.shortcuts:
            text = f"{shortcut} Unless that is the subject's nature, collect all classes alike."
            found.append(Finding("shortcut", text))
        if conflicts := sum(labels[link.first] != labels[link.second] for link in copies):
            text = f"Labels differ in {counted(conflicts, 'pair')} of copies. Keep the right ones."
            found.append(Finding("conflicts", text))
        if copies:
            text = (
                f"{len(copies)} of {len(labels)} images are copies or near-copies of another. "
                "They add little, and are harmless while each set stays in one split."
            )
            found.append(Finding("duplicates", text))
        sizes = np.bincount(labels, minlength=len(classes))
        if sizes.max() >= IMBALANCE * sizes.min() > 0:
            text = (
                f"{classes[sizes.argmax()]!r} has {sizes.max()} images and "
                f"{classes[sizes.argmin()]!r} has {sizes.min()}. Training makes up for that, but "
                "judge the model by balanced accuracy."
            )
            found.append(Finding("imbalance", text))
        return found

    def _leaks(self, splits: np.ndarray | None) -> list[Finding]:
        folder = self.folder
        if splits is None:
            if self.class_problem:
                return []
            # Dividing the images as training would is what shows whether they can be divided.
            caveats = divide_images(self.related, folder.labels, folder.class_names).caveats
            return [
                Finding("sources", f"{_remedy(one)}, or the score will carry this note: {one}")
                for one in caveats["validation"]
            ]
        if not (leaks := self.leaked(splits)).any():
            return []
        counts = [(int(leaks[splits == split].sum()), split) for split in SPLITS]
        where = " and ".join(f"{count} {split}" for count, split in counts if count)
        advice = (
            "Training leaves them out of its scores, unless no others are left. With --resplit, it "
            "splits afresh and uses them all."
            if splits is folder.splits
            else "A score on them says little about new images."
        )
        text = f"{where} images have a copy or another frame of their video in an earlier split."
        return [Finding("leakage", f"{text} {advice}")]

    def _search(self) -> str:
        """What was compared, so that finding nothing is not taken for more than it shows."""
        means = (
            "file names and pixels" if self.features is None else "file names, pixels and features"
        )
        return (
            f"The search for related images compared {means}. It cannot tell that different "
            "photos show one person, object or place; --group-by says so."
        )

    def as_dict(self, splits: np.ndarray | None = None) -> dict[str, Any]:
        """Everything, ready for JSON. `splits` replaces the ones that the folder came with."""
        splits = self.folder.splits if splits is None else splits
        look_alikes = self.pairs(self.related.look_alikes, splits)
        crossing = [pair for pair in look_alikes if pair["different_splits"]]
        remarks = list(self.folder.remarks)
        if named := self.related.clips:
            sources, names = self.related.sources, self.names
            rows = np.unique(np.concatenate([clip.rows for clip in named]))
            remarks.append(
                f"By their names and looks, {len(rows)} images are frames or variants from "
                f"{len(set(sources[rows]))} videos or photos, such as {names[named[0].rows[0]]} "
                f"and {names[named[0].rows[1]]}. A new split keeps each of those on one side."
            )
        if crossing:
            remarks.append(
                f"In {counted(len(crossing), 'pair')}, images of different splits look alike "
                "without being proven copies; "
                f"the closest is {' and '.join(crossing[0]['paths'])}."
            )
        leaks = np.zeros(len(self.images), bool) if splits is None else self.leaked(splits)
        return {
            "layout": self.folder.layout,
            "images": len(self.images),
            "counts": self.counts(splits),
            "findings": [finding._asdict() for finding in self.findings(splits)],
            "remarks": remarks,
            "search": self._search(),
            "unreadable": self.unreadable,
            "duplicates": self.pairs(self.related.copies, splits),
            "leaked": np.array(self.names)[leaks].tolist(),
            "leaking_splits": [] if splits is None else np.unique(splits[leaks]).tolist(),
            "look_alikes_across_splits": crossing,
            "shortcuts": [asdict(shortcut) for shortcut in self.shortcuts],
        }


def _remedy(caveat: str) -> str:
    if NOT_NEW_SOURCES in caveat:
        return "Add images from other times and places"
    return "Name each image's video with --group-by"


def file_digest(path: Path) -> str:
    """A short fingerprint of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
