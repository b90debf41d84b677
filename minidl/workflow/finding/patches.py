"""The finder's training data: squares cut from frames, and endless patches drawn from them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from minidl.workflow.finding.network import FIELD, STRIDE
from minidl.workflow.finding.pasting import Cutout, pasted
from minidl.workflow.finding.variations import moved, relit

SIDE = 88  # of a stored square: most of a patch still fits after it is turned, shrunk and shifted
MOST_BACKGROUND = 12_000  # squares
_OBJECTS, _NEAR_MISSES = 0.3, 0.04  # shares of the patches; the rest are of the background
_PASTED = 0.7  # the share of the objects, if all could be cut out
_ON_LIKELY = 0.7  # the share of the pasted objects
_OFF_CENTRE = 0.15  # the share of the background
_FAINT = 0.15  # the probability below which an object is taken to be hidden


def squares(frame: np.ndarray, centres: np.ndarray) -> list[np.ndarray]:
    """The squares around (x, y) `centres`. Past its edge, a frame's last pixels repeat."""
    return [cv2.getRectSubPix(frame, (SIDE, SIDE), (x - 0.5, y - 0.5)) for x, y in centres.tolist()]


@dataclass
class Stock:
    """Squares with an object in the middle, and squares without. Each has a chance to be drawn.

    `cutouts` are pasted onto the `likely` squares, which show where an object might well have been,
    and onto the rest of the background.
    """

    objects: list[np.ndarray]
    background: list[np.ndarray]
    cutouts: list[Cutout]
    likely: list[np.ndarray]
    _object_chances: np.ndarray | None = None
    _background_chances: np.ndarray | None = None

    def patches(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Patches (count, FIELD, FIELD, 3), and a 1 for each with an object in its middle cell."""
        objects, near = round(_OBJECTS * count), round(_NEAR_MISSES * count)
        shifts = rng.uniform(-STRIDE / 2, STRIDE / 2, (count, 2))
        shown, missing, empty = np.split(shifts, [objects, objects + near])
        # A near miss has its object more than a cell away, which keeps the map's peaks narrow.
        missing *= rng.uniform(1.2, 2, (near, 1)) * STRIDE / np.abs(missing).max(1, keepdims=True)
        empty[: round(_OFF_CENTRE * len(empty))] *= 3
        patches = self._with_objects(shown, rng) + self._with_objects(missing, rng)
        background = _drawn(self.background, len(empty), rng, self._background_chances)
        patches += moved(background, empty, rng)
        labels = np.float32(1) * (np.arange(count) < objects)
        return relit(patches, rng), labels.reshape(-1, 1, 1, 1)

    def _with_objects(self, shifts: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        copies = round(_PASTED * len(shifts) * len(self.cutouts) / len(self.objects))
        grounds = _drawn(self.likely, round(_ON_LIKELY * copies) if self.likely else 0, rng)
        grounds += _drawn(self.background, copies - len(grounds), rng, self._background_chances)
        real = _drawn(self.objects, len(shifts) - copies, rng, self._object_chances)
        patches = pasted(_drawn(self.cutouts, copies, rng), grounds, shifts[:copies], rng)
        return patches + moved(real, shifts[copies:], rng)

    def weigh(self, predict: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator) -> None:
        """Set the chances by what the network now answers, and thin out the background.

        Background that it takes for an object is drawn more often. Objects that it cannot see at
        all are drawn less often: most are hidden, and would teach it to call any boot a ball.
        """
        middle = slice((SIDE - FIELD) // 2, (SIDE + FIELD) // 2)

        def answers(some: list[np.ndarray]) -> np.ndarray:
            return predict(np.array([square[middle, middle] for square in some])).ravel()

        self._object_chances = np.clip(answers(self.objects) / _FAINT, 0.1, 1)
        chances = 0.02 + np.sqrt(answers(self.background))
        # By lot, so that some easy background stays and is not forgotten.
        kept = np.argsort(rng.exponential(1 / chances))[:MOST_BACKGROUND]
        self.background = [self.background[row] for row in kept]
        self._background_chances = chances[kept]


def _drawn(
    some: list[Any], count: int, rng: np.random.Generator, chances: np.ndarray | None = None
) -> list[Any]:
    shares = None if chances is None else chances / chances.sum()
    return [some[row] for row in rng.choice(len(some), count, p=shares)]
