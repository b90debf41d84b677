"""`minidl check`: what is wrong with a folder of photos, found without changing one."""

import hashlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minidl.data import ImageFolder, image_shape, read_images, scan_folder, stratified_split
from minidl.data.loading import for_each_file
from minidl.data.related.dividing import LEFT_OUT, divide_images, leaked
from minidl.data.related.search import Link, Related, find_related
from minidl.data.shortcuts import Measures, Shortcut, find_shortcuts, measure_images
from minidl.data.splits import SPLITS
from minidl.support.files import PathLike
from minidl.support.terminal import note
from minidl.support.words import counted
from minidl.workflow.audit.kept_sketches import kept_sketches, kept_verdicts
from minidl.workflow.recipes.backbones import backbone_for
from minidl.workflow.recipes.features import Extractor, Features
from minidl.workflow.run.settings import PUBLISHED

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

    @property
    def names(self) -> list[str]:
        """Each photo's path within the folder."""
        return relative_names(self.folder)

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
            text = "Add images from other times and places, or the score will carry this note: {}"
            return [Finding("sources", text.format(one)) for one in caveats["validation"]]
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


def check(
    data: PathLike,
    *,
    weights: str | None = PUBLISHED,
    strict: bool = False,
    model: str | None = None,
    size: int | None = None,
    classes: list[str] | None = None,
    sessions: bool = False,
) -> Audit:
    """Examine class folders, a zip of them, or a table of labels, as `scan_folder` lists them.

    The pretrained `weights` find look-alikes. With None, only names and pixels are compared; so too
    if the download fails, unless a `model` is to be built on the features, at `size` if one is
    given. `strict` refuses classes that are unfit to train on, which are otherwise a finding.
    """
    folder = scan_folder(data, classes, strict=strict, sessions=sessions)
    note(folder.layout)
    headers, unreadable = for_each_file(
        lambda row: (image_shape(folder.paths[row]), file_digest(folder.paths[row])),
        folder.paths,
        "Listing images",
    )
    rows = np.array(list(headers), int)
    backbone = backbone_for(str(weights or PUBLISHED), model)
    size = backbone.first_side(np.array([shape for shape, _ in headers.values()] or [(1, 1)]), size)
    loaded = read_images([folder.paths[row] for row in rows], size, **folder.reading)
    rows, images = rows[loaded.kept], loaded.images
    reasons = {
        path.relative_to(folder.root).as_posix(): reason
        for path, reason in sorted((unreadable | loaded.unreadable).items())
    }
    if not len(rows):
        path, reason = next(iter(reasons.items()))
        raise ValueError(
            f"None of the {len(reasons)} images in {data} can be read. {path}: {reason}."
        )
    class_problem = _class_problem(folder, rows)
    if class_problem and strict:
        causes = [f"Cannot read {path}: {reason}." for path, reason in reasons.items()]
        raise ValueError(" ".join([class_problem, *causes[:3]]))
    folder = replace(
        folder,
        paths=[folder.paths[row] for row in rows],
        labels=folder.labels[rows],
        splits=None if folder.splits is None else folder.splits[rows],
    )
    shapes = np.array([headers[row][0] for row in rows])
    note(f"Checking {len(rows)} images of {len(folder.class_names)} classes.")

    features = None
    try:
        features = None if weights is None else Extractor(backbone, str(weights), size)(images)
    except OSError as error:
        if model or weights not in (PUBLISHED, backbone.published):
            raise
        note(error)
    if features is None:
        remark = "Only pixels were compared, so altered copies of plain pictures may be missed."
        folder = replace(folder, remarks=[*folder.remarks, remark])

    descriptors = None if features is None else features.descriptors
    digests = [headers[row][1] for row in rows]
    sketches = kept_sketches(folder.paths, digests)
    with kept_verdicts(digests) as verdicts:
        related = find_related(
            folder.paths, folder.labels, folder.class_names, descriptors, sketches, verdicts
        )
    measures = measure_images(images, shapes)
    originals = np.unique([related.copy_sets, folder.labels], axis=1, return_index=True)[1]
    shortcuts = find_shortcuts(
        {key: values[originals] for key, values in measures.items()},
        folder.labels[originals],
        folder.class_names,
    )
    return Audit(
        folder,
        images,
        shapes,
        digests,
        reasons,
        class_problem,
        features,
        related,
        measures,
        shortcuts,
    )


def relative_names(folder: ImageFolder) -> list[str]:
    """Paths within the folder, spelled alike on every system."""
    depth = len(folder.root.parts)
    return ["/".join(path.parts[depth:]) for path in folder.places()]


def file_digest(path: Path) -> str:
    """A short fingerprint of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _class_problem(folder: ImageFolder, readable: np.ndarray) -> str | None:
    """Why training would refuse these classes, in the words of the code that would."""
    try:
        kept = folder.subset(readable)
        if kept.splits is None:
            stratified_split(kept.labels, (0.8, 0.1, 0.1), class_names=kept.class_names)
    except ValueError as error:
        return str(error)
    return None
