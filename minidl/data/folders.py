"""The labelled images of a folder, a zip or a table, however they were packed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data.clip_frames import with_frames
from minidl.data.layouts.listing import IMAGE_SUFFIXES, image_files, is_video
from minidl.data.layouts.names import as_text
from minidl.data.layouts.reading import PLAIN, left_out, some
from minidl.data.loading import shared_scale
from minidl.data.related.names import group_names
from minidl.data.splits import SPLITS
from minidl.support.files import PathLike

__all__ = ["ImageFolder", "image_files", "scan_folder"]


@dataclass(frozen=True)
class ImageFolder:
    """Labelled images under `root`. `paths`, `labels` and `splits` have one entry each.

    `splits` holds "train", "validation" or "test" if the data gives them, and is None if not.
    `layout` is a sentence that says how the data was read, and `remarks` say what was left out.
    `reading` holds the arguments of `read_image` that put all the images on one scale.
    `sessions` are those that a table names: the images of one must stay on one side of a split.
    A clip's frames are files outside `root`, and `clips` has the clip of each.
    """

    root: Path
    paths: list[Path]
    labels: np.ndarray
    class_names: list[str]
    splits: np.ndarray | None
    remarks: list[str]
    layout: str = ""
    class_folders: frozenset[Path] = frozenset()
    reading: dict[str, Any] = field(default_factory=dict)
    sessions: dict[Path, str] = field(default_factory=dict)
    clips: dict[Path, Path] = field(default_factory=dict)

    def subset(self, rows: np.ndarray) -> "ImageFolder":
        """Only these rows, such as the readable ones; each class must keep training images."""
        splits = None if self.splits is None else self.splits[rows]
        _check_classes(self.class_names, self.labels[rows], splits, self.root)
        paths = [self.paths[row] for row in rows]
        return replace(self, paths=paths, labels=self.labels[rows], splits=splits)

    def places(self) -> list[Path]:
        """Where each image is under `root`. Frame 12 of a clip is at `clip.mp4/000012`."""
        return [
            self.clips[path] / path.stem.rpartition("_")[2] if path in self.clips else path
            for path in self.paths
        ]

    def names(self) -> list[str]:
        """Those places from `root` on, spelled alike on every system."""
        depth = len(self.root.parts)
        return ["/".join(path.parts[depth:]) for path in self.places()]

    def surprises(self) -> list[str]:
        """What a user of Keras would not expect: the remarks, after `layout` if that is unusual."""
        is_usual = not self.layout or (PLAIN in self.layout and not self.reading)
        return self.remarks if is_usual else [self.layout, *self.remarks]

    def inner_paths(self) -> list[Path]:
        """Each path from its class folder on, or from `root` if it lies in none."""
        paths = [self.clips.get(path, path) for path in self.paths]
        depths = {
            folder: len(
                next(
                    (f for f in (folder, *folder.parents) if f in self.class_folders), self.root
                ).parts
            )
            for folder in {path.parent for path in paths}
        }
        return [Path(*path.parts[depths[path.parent] :]) for path in paths]

    def groups(self, rule: str) -> list[str]:
        """The group of each image under a `--group-by` rule."""
        return group_names(self.inner_paths(), rule)

    def session_names(self, group_by: str | None = None) -> list[str] | None:
        """Each image's session, by `group_by` or else by a table. One without is its own."""
        if group_by:
            return self.groups(group_by)
        if not self.sessions:
            return None
        return [
            self.sessions.get(path, name)
            for path, name in zip(self.paths, self.names(), strict=True)
        ]


def scan_folder(
    source: PathLike,
    class_names: Sequence[str] | None = None,
    *,
    follow_links: bool = True,
    strict: bool = True,
    sessions: bool = False,
    clips: bool = True,
) -> ImageFolder:
    """List class folders, with or without splits, or a table of labels; either may be in a zip.

    `class_names` picks classes and sets their order; by default all are taken, sorted as text.
    With `strict`, the data must be fit to train on: two classes or more, each with training images.
    `sessions` says that the sub-folders of a class are no classes, although all classes have them.
    Some frames are taken from each video in a class folder, unless `clips` is False.
    """
    from minidl.data.layouts.decision import read_layout

    wanted = [] if class_names is None else [as_text(str(name)) for name in class_names]
    if isinstance(class_names, str) or len(set(wanted)) < len(wanted):
        raise ValueError(
            f"class_names must be a list that names each class once, not {class_names!r}."
        )
    found = read_layout(source, wanted, sessions, follow_links)
    names = found.class_names if class_names is None else wanted
    _check_choice(names, found.class_names, source)
    label_of = {name: label for label, name in enumerate(names)}
    samples = [sample for sample in found.samples if sample.label in label_of]
    if clips:
        samples, remarks = with_frames(samples)
    else:
        videos = [sample.path for sample in samples if is_video(sample.path.name)]
        samples = [sample for sample in samples if not is_video(sample.path.name)]
        remarks = left_out(videos, "clip", "that only minidl train takes frames from")
    remarks = found.remarks + remarks
    if not samples:
        raise ValueError(
            f"Found no images in the class folders of {source} ({some(map(repr, names))}). "
            + " ".join([f"Image files end in {' '.join(IMAGE_SUFFIXES)}.", *remarks])
        )
    samples.sort(key=lambda one: (SPLITS.index(one.split or "train"), label_of[one.label]))
    labels = np.array([label_of[sample.label] for sample in samples], np.int32)
    splits = np.array([sample.split for sample in samples], "U10") if samples[0].split else None
    if strict:
        _check_classes(names, labels, splits, source)
    paths = [sample.path for sample in samples]
    scale = shared_scale(paths)
    layout = f"Read as {found.layout}. Classes: {some(names, 10)}."
    if scale:
        layout += " The value {:g} is black, and {:g} is white.".format(*scale["intensity_range"])
    of_clips = {sample.path: sample.clip for sample in samples if sample.clip}
    return ImageFolder(
        found.root,
        paths,
        labels,
        names,
        splits,
        remarks,
        layout,
        found.class_folders,
        scale,
        {one.path: one.session for one in samples if one.session},
        of_clips,
    )


def _check_choice(names: list[str], found: list[str], source: PathLike) -> None:
    """`names` may add classes or drop some; doing both is a misspelling."""
    if (missing := [name for name in names if name not in found]) and set(found) - set(names):
        raise ValueError(
            f"{source} has no folder for {', '.join(map(repr, missing))}. "
            f"Its classes are {', '.join(map(repr, found))}."
        )


def _check_classes(
    names: list[str], labels: np.ndarray, splits: np.ndarray | None, source: PathLike
) -> None:
    splits = np.full(len(labels), "train") if splits is None else splits
    for label in np.setdiff1d(np.arange(len(names)), labels[splits == "train"]):
        if others := sorted(set(splits[labels == label].tolist())):
            raise ValueError(
                f"Class {names[label]!r} has images in {' and '.join(others)} but none in train, "
                "so a model cannot learn it. Add training images, or check the folder's spelling."
            )
        raise ValueError(
            f"Class {names[label]!r} in {source} has no readable images. "
            "Add some, or remove its folder."
        )
    if len(names) < 2:
        raise ValueError(
            f"{source} has the single class {names[0]!r}, and a classifier needs two or more. "
            "Add a folder for each other class, or give the folder that holds them all."
        )
