"""Where a finder's training squares are cut from its frames."""

from collections.abc import Iterator, Sequence

import numpy as np

from minidl.data import read_image
from minidl.data.yolo.scenes import Scene
from minidl.workflow.finding.finder import Finder, Sizes
from minidl.workflow.finding.network import heat_map, peaks_of
from minidl.workflow.finding.pasting import cut_out
from minidl.workflow.finding.patches import Stock, squares
from minidl.workflow.finding.scoring import centres, distances, widths

_MOST_FRAMES, _MOST_SEARCHED = 1500, 50  # that are cut from, and that one search goes through
_MOST_OBJECTS, _MOST_CUTOUTS = 10_000, 1000  # so the more real objects, the fewer are pasted
_FROM_A_FRAME = 40  # the most squares of one kind, each time that a frame is read
_ENOUGH = 3000  # squares of each kind of background to begin with
_LEAST_KEPT = 0.002  # the probability of a false peak


def first_stock(scenes: Sequence[Scene], sizes: Sizes, rng: np.random.Generator) -> Stock:
    """The objects, and background: some from anywhere, and some at the other labelled objects."""
    with_objects = [scene for scene in scenes if len(scene.targets)]
    without = [scene for scene in scenes if not len(scene.targets)]
    chosen = _some(with_objects, _MOST_FRAMES, rng) + _some(without, _MOST_FRAMES // 10, rng)
    each = min(_FROM_A_FRAME, _ENOUGH // len(chosen) + 1)
    habits, stock = np.vstack([_places_beside(scene) for scene in chosen]), Stock([], [], [], [])
    for frame, targets, others in _scaled(chosen, sizes):
        whole = np.array([[0, 0, *frame.shape[1::-1]]])
        near = others + 0.7 * sizes.object_width * np.array([-1, -1, 1, 1])
        for boxes, count in ((whole, each // 2 + 1), (near, each)):
            places = _placed(boxes, rng.uniform(-0.5, 0.5, (count, 2)), rng)
            stock.background += squares(frame, _clear_of(targets, places, sizes))
        if len(habits):
            places = _placed(others, rng.choice(habits, each), rng)
            stock.likely += squares(frame, _clear_of(targets, places, sizes))
        boxes = rng.permutation(targets[widths(targets) > 0])[: _MOST_OBJECTS // len(chosen)]
        for square, box in zip(squares(frame, centres(boxes)), boxes, strict=True):
            stock.objects.append(square)
            cutout = cut_out(square, box[2:] - box[:2])
            if cutout and len(stock.cutouts) < _MOST_CUTOUTS:
                stock.cutouts.append(cutout)
    stock.background += stock.likely
    if not stock.background:
        raise ValueError("The objects fill their frames. A finder is for small objects.")
    return stock


def add_false_finds(
    finder: Finder, scenes: Sequence[Scene], stock: Stock, rng: np.random.Generator
) -> dict[str, int]:
    """Keep each frame's strongest false peaks. Count the frames, and the false finds above 0.5."""
    chosen, count = _some(scenes, _MOST_SEARCHED, rng), 0
    for frame, targets, _ in _scaled(chosen, finder.sizes):
        peaks = peaks_of(heat_map(finder.model, frame), _LEAST_KEPT)
        false = _clear_of(targets, peaks, finder.sizes)
        stock.background += squares(frame, false[:_FROM_A_FRAME, :2])
        count += int((false[:, 2] >= 0.5).sum())
    return {"frames": len(chosen), "false_finds": count}


def _some(scenes: Sequence[Scene], most: int, rng: np.random.Generator) -> list[Scene]:
    return [scenes[row] for row in rng.permutation(len(scenes))[:most]]


def _scaled(scenes: Sequence[Scene], sizes: Sizes) -> Iterator[tuple[np.ndarray, ...]]:
    """Each frame as the network sees it, with its targets and its other boxes in those pixels."""
    for scene in scenes:
        frame = sizes.scaled(read_image(scene.frame.path))
        zoom = np.tile(frame.shape[1::-1] / scene.size, 2)
        yield frame, scene.targets * zoom, scene.others * zoom


def _clear_of(boxes: np.ndarray, places: np.ndarray, sizes: Sizes) -> np.ndarray:
    """The places so far from every box that no patch around them has it in the middle."""
    nearest = np.maximum(widths(boxes), 1.3 * sizes.object_width).clip(14)
    return places[(distances(places, boxes) > nearest).all(axis=1)]


def _places_beside(scene: Scene) -> np.ndarray:
    """Where targets lie that are close to another box: (x, y) from its centre, over its size.

    A ball at a player's feet gives about (0, 0.5).
    """
    others = scene.others[widths(scene.others) > 0]
    if not len(others):
        return np.zeros((0, 2))
    places = centres(scene.targets)[:, None]
    gaps = np.linalg.norm(places - places.clip(others[:, :2], others[:, 2:]), axis=2)
    nearest = others[gaps.argmin(axis=1)]
    shares = (places[:, 0] - centres(nearest)) / (nearest[:, 2:] - nearest[:, :2])
    return shares[gaps.min(axis=1) < 2 * widths(scene.targets)]


def _placed(boxes: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each (x, y) of `shares` or its mirror image, at one of the boxes, if there are any."""
    if not len(boxes):
        return np.zeros((0, 2))
    some = rng.choice(boxes, len(shares))
    sides = rng.choice([[-1, 1], [1, 1]], len(shares))
    return centres(some) + sides * shares * (some[:, 2:] - some[:, :2])
