"""Cutting ball and no_ball crops from a YOLO export, such that only the ball tells them apart."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from minidl.data.image_set import ImageSet
from minidl.data.images import height_and_width, read_picture
from minidl.data.loading import empty_images, for_each_file, keep_rows, unreadable_remarks
from minidl.data.related.dividing import Divided
from minidl.data.splits import SPLITS
from minidl.data.synthetic import BALL_CLASSES
from minidl.data.yolo.scenes import Scene, divide_scenes, read_scenes
from minidl.support.files import PathLike

_CONTEXT = 3  # a window's side, in ball sizes
_SHIFT = 0.15  # how far from a window's centre its ball may be, as a share of the side
_MOST_VIEWS, _ENOUGH_POSITIVES = 8, 2000
_SMALLEST_SIDE = 6  # pixels
_ATTEMPTS = 100  # at a window that holds no ball


class Window(NamedTuple):
    """A square of a frame, in pixels, and what it shows: "ball", "object" or "background"."""

    left: int
    top: int
    side: int
    kind: str


Windows = dict[Scene, list[Window]]


def cut_crops(
    export: PathLike,
    *,
    ball_class: str = "ball",
    size: int = 64,
    group_by: str | None = None,
    seed: int = 0,
    training_views: int | None = None,
) -> ImageSet:
    """Crops of `size` pixels from a YOLO export (folder, zip or YAML): no_ball = 0 and ball = 1.

    A positive is a square three times its ball's size, a little off centre. A training ball
    gives `training_views` of them: by default 8 in a small export, down to 1 in a large one.
    Each positive has a negative of the same size, or blur would give the label away. Half the
    negatives are on other labelled objects, and none touches a ball. Crops stay in their frame's
    split. The frames are first split afresh if the export's splits share many videos, or if
    `group_by` asks for it.
    """
    height_and_width(size)
    if training_views is not None and training_views < 1:
        raise ValueError(f"training_views must be 1 or more, not {training_views}.")
    scenes, remarks = read_scenes(export, ball_class, "--ball-class")
    divided, reasons = divide_scenes(scenes, group_by, seed)
    splits, remarks = divided.splits, remarks + reasons + divided.remarks
    windows: Windows = defaultdict(list)
    for number, split in enumerate(SPLITS):
        members = [scene for scene, name in zip(scenes, splits, strict=True) if name == split]
        balls = sum(len(scene.targets) for scene in members)
        views = training_views or min(_MOST_VIEWS, 1 + _ENOUGH_POSITIVES // (balls + 1))
        rng = np.random.default_rng([seed, number])
        windows |= _plan(members, views if split == "train" else 1, rng)

    crops = _cut(scenes, windows, divided, size, remarks)
    counts = crops.counts()
    for split in ("train", "validation"):
        for name, count in zip(BALL_CLASSES, counts.get(split, [0, 0]), strict=True):
            if not count:
                raise ValueError(
                    f"The {split} frames of {export} give no {name} crop. Add frames with "
                    f"{'a ball' if name == 'ball' else 'room beside the ball'}, or split afresh "
                    "with --group-by."
                )
    return crops


def _plan(scenes: list[Scene], views: int, rng: np.random.Generator) -> Windows:
    """The windows of one split's scenes."""
    windows: Windows = defaultdict(list)
    sides = []
    for scene in scenes:
        for ball in np.repeat(scene.targets, views, axis=0):
            if (extent := (ball[2:] - ball[:2]).max()) > 0:
                side = int(min(max(round(_CONTEXT * extent), _SMALLEST_SIDE), scene.size.min()))
                shift = min(_SHIFT * side, max(side - extent, 0) / 2)
                centre = (ball[:2] + ball[2:]) / 2 + rng.uniform(-shift, shift, 2)
                windows[scene].append(_window(scene, centre, side, "ball"))
                sides.append(side)
    crowded = [scene for scene in scenes if len(scene.others)]
    turns = {"object": _in_turn(crowded, rng), "background": _in_turn(scenes, rng)}
    for number, side in enumerate(rng.permutation(sides).tolist()):
        kinds = ["object", "background"] if crowded and number % 2 == 0 else ["background"]
        for kind in (kind for kind in kinds for _ in range(_ATTEMPTS)):
            scene = next(turns[kind])
            box = rng.choice(scene.others) if kind == "object" else np.r_[0, 0, scene.size]
            window = _window(scene, rng.uniform(box[:2], box[2:]), side, kind)
            if side <= scene.size.min() and not _touches(window, scene.targets):
                windows[scene].append(window)
                break
    return windows


def _in_turn(scenes: list[Scene], rng: np.random.Generator) -> Iterator[Scene]:
    """The scenes without end, each once in every round, so that negatives spread over them all."""
    while True:
        yield from (scenes[index] for index in rng.permutation(len(scenes)))


def _window(scene: Scene, centre: np.ndarray, side: int, kind: str) -> Window:
    """The square about `centre`. At an edge of the frame it is shifted, never squashed."""
    left, top = np.rint(centre - side / 2).clip(0, scene.size - side).astype(int).tolist()
    return Window(left, top, side, kind)


def _touches(window: Window, boxes: np.ndarray) -> bool:
    corner = np.array(window[:2])
    return bool(((boxes[:, :2] <= corner + window.side) & (boxes[:, 2:] >= corner)).all(1).any())


def _cut(
    scenes: list[Scene], windows: Windows, divided: Divided, size: int, remarks: list[str]
) -> ImageSet:
    """Decode each frame once, and resize its windows."""
    from PIL import Image

    counts = [len(windows[scene]) for scene in scenes]
    starts = np.cumsum([0, *counts])
    images = empty_images((sum(counts), size, size, 3))

    def cut(index: int) -> None:
        picture = read_picture(scenes[index].frame.path)
        for row, (left, top, side, _) in enumerate(windows[scenes[index]], starts[index]):
            square = picture.crop((left, top, left + side, top + side))
            images[row] = square.resize((size, size), Image.Resampling.BILINEAR)

    done, unreadable = for_each_file(cut, [scene.frame.path for scene in scenes], "Cutting crops")
    kept = [(index, window) for index in done for window in windows[scenes[index]]]
    rows = [row for index in done for row in range(starts[index], starts[index + 1])]
    frames = [index for index, _ in kept]
    kinds = Counter(window.kind for _, window in kept)
    summary = (
        f"Cut {kinds['ball']} ball crops from {len(done)} frames, and no_ball crops of the same "
        f"sizes: {kinds['object']} on other labelled objects, {kinds['background']} anywhere."
    )
    return ImageSet(
        keep_rows(images, rows),
        np.array([window.kind == "ball" for _, window in kept], np.int32),
        list(BALL_CLASSES),
        divided.splits[frames],
        [f"{scenes[index].frame.path.stem}_{row}" for row, index in enumerate(frames)],
        [summary, *remarks, *unreadable_remarks(unreadable)],
        divided.caveats,
        divided.groups[frames],
    )
