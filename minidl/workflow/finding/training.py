"""Training a finder: on patches, and between times searching the frames for its own false finds."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from minidl.data import read_image
from minidl.data.yolo.scenes import Scene
from minidl.optimizers import AdamW
from minidl.optimizers.schedules import CosineDecay
from minidl.support.terminal import note
from minidl.support.words import counted
from minidl.utils import set_random_seed
from minidl.workflow.finding.finder import Finder, Sizes, build_network, peaks_of
from minidl.workflow.finding.patches import Stock, disguised, pasted, squares
from minidl.workflow.finding.scoring import LEAST, centres, distances, widths

EPOCHS, _PATCHES, _BATCH = 96, 5000, 64  # an epoch is that many new patches
_NARROWEST, _WIDEST = 10, 16  # pixels, of a usual object as the network sees it
_QUICK_FRAME = 1920 * 1080  # pixels; a frame is kept larger only if its objects would vanish
_MOST_FRAMES, _MOST_SEARCHED = 1500, 50  # that are cut from, and that one search goes through
_MOST_OBJECTS = 20_000
_FROM_A_FRAME = 20  # squares of background, each time that a frame is read
_ENOUGH, _MOST_COPIES = 3000, 20  # squares to begin with, and pasted copies of an object
_SEARCH_EVERY = 3  # epochs


def choose_sizes(scenes: Sequence[Scene]) -> Sizes:
    """A scale at which the usual object fits the network's patch, with room around it."""
    sides = np.concatenate([np.full(len(one.targets), np.sqrt(one.size.prod())) for one in scenes])
    found = np.concatenate([widths(scene.targets) for scene in scenes])
    share, side = np.median(found / sides), np.median(sides)
    if share * side < 3:
        raise ValueError(
            f"The objects are about {share * side:.1f} pixels wide, which is too few to tell them "
            "from specks. Export the frames at their full size."
        )
    width = np.clip(share * min(side, math.sqrt(_QUICK_FRAME)), _NARROWEST, _WIDEST)
    return Sizes(round((width / share) ** 2), round(float(width), 2))


def train_finder(
    scenes: Sequence[Scene], epochs: int = EPOCHS, seed: int = 0
) -> tuple[Finder, list[dict[str, Any]]]:
    """A finder for the scenes' targets, and a record of each search for false finds."""
    set_random_seed(seed)
    rng = np.random.default_rng(seed)
    finder = Finder(build_network(), choose_sizes(scenes))
    rate: Any = CosineDecay(4e-3, epochs * math.ceil(_PATCHES / _BATCH))
    finder.model.compile(AdamW(rate, weight_decay=0.05), "binary_crossentropy")

    stock = _first_stock(scenes, finder.sizes, rng)
    searches = []
    for epoch in range(1, epochs + 1):
        finder.model.fit(*stock.patches(_PATCHES, rng), _BATCH, verbose=0)
        if epoch % _SEARCH_EVERY == 0 and epoch < epochs:
            searches.append({"epoch": epoch} | _add_false_finds(finder, scenes, stock, rng))
            stock.weigh(partial(finder.model.predict, batch_size=_BATCH, verbose=0), rng)
            note(
                f"Epoch {epoch} of {epochs}: {counted(searches[-1]['false_finds'], 'false find')} "
                f"in {counted(searches[-1]['frames'], 'training frame')}."
            )
    return finder, searches


def _first_stock(scenes: Sequence[Scene], sizes: Sizes, rng: np.random.Generator) -> Stock:
    """The objects, and background: some from anywhere, and some from the other labelled objects.

    Where objects are few, each is also pasted beside the others in its frame. That shows the
    network far more balls at players' feet than were filmed.
    """
    with_objects = [scene for scene in scenes if len(scene.targets)]
    without = [scene for scene in scenes if not len(scene.targets)]
    chosen = _some(with_objects, _MOST_FRAMES, rng) + _some(without, _MOST_FRAMES // 10, rng)
    each = min(_FROM_A_FRAME, _ENOUGH // len(chosen) + 1)
    copies = min(_MOST_COPIES, _ENOUGH // sum(len(scene.targets) for scene in chosen))
    objects, background = [], []
    for frame, targets, others in _scaled(chosen, sizes):
        whole = np.array([[0, 0, *frame.shape[1::-1]]])
        for boxes, count in ((whole, each // 2 + 1), (others, each)):
            background += squares(frame, _clear_of(targets, _within(boxes, count, rng), sizes))
        near = others + 0.7 * sizes.object_width * np.array([-1, -1, 1, 1])
        boxes = rng.permutation(targets[widths(targets) > 0])[: _MOST_OBJECTS // len(chosen)]
        for square, box in zip(squares(frame, centres(boxes)), boxes, strict=True):
            places = _within(near if len(near) else whole, 3 * copies, rng)
            grounds = squares(frame, _clear_of(targets, places, sizes))
            objects += [square] * (copies or 1)  # so that the real ones stay half of all
            objects += pasted(square, box[2:] - box[:2], grounds, copies)
    if not background:
        raise ValueError("The objects fill their frames. A finder is for small objects.")
    return Stock(objects, background)


def _add_false_finds(
    finder: Finder, scenes: Sequence[Scene], stock: Stock, rng: np.random.Generator
) -> dict[str, int]:
    """Keep each frame's strongest false peaks. Count the frames, and the false finds above 0.5."""
    chosen, count = _some(scenes, _MOST_SEARCHED, rng), 0
    for frame, targets, _ in _scaled(chosen, finder.sizes):
        width, frame = frame.shape[1], disguised(frame, rng)
        targets = targets * frame.shape[1] / width
        heat = finder.heat_map(frame, cells=width // 64 + 1)  # steps of an eighth of its width
        false = _clear_of(targets, peaks_of(heat, LEAST), finder.sizes)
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


def _within(boxes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """That many random (x, y) in the boxes, if there are any."""
    some = rng.choice(boxes, count) if len(boxes) else boxes
    return rng.uniform(some[:, :2], some[:, 2:])
