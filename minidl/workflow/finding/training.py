"""Training a finder: on patches, and between times searching the frames for its own false finds."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from minidl.data.yolo.scenes import Scene
from minidl.optimizers import AdamW
from minidl.optimizers.schedules import CosineDecay
from minidl.support.terminal import note
from minidl.support.words import counted
from minidl.utils import set_random_seed
from minidl.workflow.finding.cutting import add_false_finds, first_stock
from minidl.workflow.finding.finder import Finder, Sizes
from minidl.workflow.finding.network import build_network
from minidl.workflow.finding.scoring import widths

EPOCHS, _PATCHES, _BATCH = 120, 5000, 64  # an epoch is that many new patches
_NARROWEST, _WIDEST = 10, 16  # pixels, of a usual object as the network sees it
_QUICK_FRAME = 1920 * 1080  # pixels; a frame is kept larger only if its objects would vanish
_FIRST_SEARCHES, _SEARCH_EVERY = (2, 4), 8  # epochs
_RAREST = 0.1  # the least `further_odds`, so that a clear second object is still found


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


def further_odds(scenes: Sequence[Scene]) -> float:
    """How often a frame with one object has a second, over how often a frame has a first."""
    counts = np.array([len(scene.targets) for scene in scenes])
    first, second = np.mean(counts > 0), np.mean(counts[counts > 0] > 1)
    return round(float(np.clip(second / first, _RAREST, 1)), 2)


def train_finder(
    scenes: Sequence[Scene], epochs: int = EPOCHS, seed: int = 0
) -> tuple[Finder, list[dict[str, Any]]]:
    """A finder for the scenes' targets, and a record of each search for false finds."""
    set_random_seed(seed)
    rng = np.random.default_rng(seed)
    finder = Finder(build_network(), choose_sizes(scenes), further_odds=further_odds(scenes))
    rate: Any = CosineDecay(4e-3, epochs * math.ceil(_PATCHES / _BATCH))
    finder.model.compile(AdamW(rate, weight_decay=0.05), "binary_crossentropy")

    stock = first_stock(scenes, finder.sizes, rng)
    searches = []
    for epoch in range(1, epochs + 1):
        finder.model.fit(*stock.patches(_PATCHES, rng), _BATCH, verbose=0)
        if (epoch in _FIRST_SEARCHES or epoch % _SEARCH_EVERY == 0) and epoch < epochs:
            searches.append({"epoch": epoch} | add_false_finds(finder, scenes, stock, rng))
            stock.weigh(partial(finder.model.predict, batch_size=_BATCH, verbose=0), rng)
            note(
                f"Epoch {epoch} of {epochs}: {counted(searches[-1]['false_finds'], 'false find')} "
                f"in {counted(searches[-1]['frames'], 'training frame')}."
            )
    return finder, searches
