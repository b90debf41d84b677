"""An export's frames with one class picked out, and their split into train, validation and test."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from minidl.data.images import image_shape
from minidl.data.loading import for_each_file, unreadable_remarks
from minidl.data.related.dividing import NOT_NEW_SOURCES, Divided, divide_images, leaked
from minidl.data.related.names import group_names
from minidl.data.related.search import find_related
from minidl.data.yolo.export import Export, Frame, read_export
from minidl.support.files import PathLike

_MOST_LEFT_OUT = 0.25  # of an export's validation and test frames, before it is split afresh


@dataclass(frozen=True, eq=False)
class Scene:
    """A frame in pixels: `size` is (width, height), and each box is (left, top, right, bottom).

    `targets` are the boxes of the class that was asked for, and `others` are all the rest.
    """

    frame: Frame
    size: np.ndarray
    targets: np.ndarray
    others: np.ndarray


def read_scenes(source: PathLike, name: str, option: str) -> tuple[list[Scene], list[str]]:
    """The readable frames of an export, and remarks. `option` is how the user gave the `name`."""
    export = read_export(source)
    labels, paths = _labels(export, name, option), [frame.path for frame in export.frames]
    shapes, unreadable = for_each_file(lambda i: image_shape(paths[i]), paths, "Measuring frames")
    scenes, remarks = [], export.remarks + unreadable_remarks(unreadable)
    for index, (height, width) in shapes.items():
        frame = export.frames[index]
        rows = np.reshape(frame.boxes, (-1, 5))
        boxes = rows[:, 1:] * (width, height, width, height)
        wanted = np.isin(rows[:, 0], labels)
        scenes.append(Scene(frame, np.array([width, height]), boxes[wanted], boxes[~wanted]))
    if not any(len(scene.targets) for scene in scenes):
        raise ValueError(
            f"No readable frame of {source} has a box of class {name!r}. "
            + " ".join([f"Name another class with {option} NAME.", *remarks[:3]])
        )
    return scenes, remarks


def _labels(export: Export, name: str, option: str) -> list[int]:
    names = export.class_names
    labels = [n for n in names if names[n] == name] or [
        n for n in names if names[n].casefold() == name.casefold()
    ]
    if not labels:
        raise ValueError(
            f"The export has no class called {name!r}. Its classes are "
            f"{', '.join(map(repr, names.values()))}. Pick one with {option} NAME."
        )
    return labels


def divide_scenes(
    scenes: list[Scene], group_by: str | None, seed: int
) -> tuple[Divided, list[str]]:
    """The split of each frame, and a remark if the export's own splits could not be used."""
    labels = np.zeros(len(scenes), int)
    related = find_related([scene.frame.path for scene in scenes], labels)
    # Frames with a target decide where their group goes. A group without one goes to training.
    has_target = np.array([len(scene.targets) > 0 for scene in scenes])
    divide = partial(divide_images, related, labels, ["frames"], seed=seed, counted=has_target)
    if group_by:
        return divide(sessions=group_names([scene.frame.inner for scene in scenes], group_by)), []
    given = np.array([scene.frame.split for scene in scenes])
    leaks, held_out = leaked(related, given).sum(), (given != "train").sum()
    if leaks > _MOST_LEFT_OUT * held_out:
        afresh = divide(shares=(0.7, 0.15, 0.15) if "test" in given else (0.8, 0.2))
        if not any(NOT_NEW_SOURCES in remark for remark in afresh.remarks):
            return afresh, [
                f"The export's splits share videos or copies: {leaks} of its {held_out} validation "
                "and test frames are related to a frame of another split. So the frames were split "
                "afresh, with each video on one side."
            ]
    return divide(given=given), []
