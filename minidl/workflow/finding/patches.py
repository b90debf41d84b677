"""The finder's training data: squares cut from frames, and endless variations of them."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from minidl.workflow.finding.finder import FIELD, STRIDE

SIDE = 80  # of a stored square: most of a patch still fits after it is turned, shrunk and shifted
_ZOOM, _TURN, _STRETCH = 0.2, 0.25, 0.06  # the most, as logarithms and in radians
_FAINT = 0.15  # the probability below which an object is taken to be hidden
_OBJECTS, _NEAR_MISSES = 0.25, 0.04  # shares of the patches; the rest are of the background


def squares(frame: np.ndarray, centres: np.ndarray) -> list[np.ndarray]:
    """The squares around (x, y) `centres`. Past its edge, a frame's last pixels repeat."""
    return [cv2.getRectSubPix(frame, (SIDE, SIDE), (x - 0.5, y - 0.5)) for x, y in centres.tolist()]


def pasted(
    square: np.ndarray, size: np.ndarray, grounds: list[np.ndarray], count: int
) -> list[np.ndarray]:
    """The object in `square`, an oval of (width, height) `size`, pasted onto `count` of `grounds`.

    Those are chosen whose middle has the colour around the object. So a ball lands on the grass
    beside a player, and not on a shirt, where it would look like a part of the kit.
    """
    down, across = np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2
    radius = 2 * np.hypot(across / size[0], down / size[1])  # 1 on the oval's edge
    under, around = radius < 0.8, (radius > 1) & (radius < 1.6)
    if not (under.any() and around.any()):
        return []
    colour, share = np.median(square[around], axis=0), np.clip(3.6 - 3 * radius, 0, 1).astype("f")
    fitting = sorted(grounds, key=lambda ground: np.abs(ground[under] - colour).mean())[:count]
    return [cv2.blendLinear(square, ground, share, 1 - share) for ground in fitting]


def disguised(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The frame as another video might show it: at another size, in other light, with other kits.

    Greys and the frame's mean colour span a plane of colours, which stays. A colour's distance
    from that plane is changed at random, so on green grass a red shirt may turn blue.
    """
    frame = cv2.resize(
        frame, [math.ceil(side) for side in np.multiply(frame.shape[1::-1], rng.uniform(0.55, 1.1))]
    )
    across = np.cross(cv2.mean(frame)[:3], np.ones(3))
    across /= np.linalg.norm(across) + 1e-6
    change = _colours(1, rng)[0]
    change[:, :3] @= np.eye(3) + rng.uniform(-2.3, 0.3) * np.outer(across, across)
    return cv2.transform(frame, change)


class Stock:
    """Squares with an object in the middle, and squares without. Each has a chance to be drawn."""

    def __init__(self, objects: list[np.ndarray], background: list[np.ndarray]) -> None:
        self.objects, self.background = objects, background
        self._object_chances = np.ones(len(objects))
        self._background_chances = np.ones(len(background))

    def patches(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Patches (count, FIELD, FIELD, 3), and a 1 for each with an object in its middle cell."""
        objects, near = round(_OBJECTS * count), round(_NEAR_MISSES * count)
        chosen = _drawn(self.objects, self._object_chances, objects + near, rng)
        chosen += _drawn(self.background, self._background_chances, count - len(chosen), rng)
        shifts = rng.uniform(-STRIDE / 2, STRIDE / 2, (count, 2))
        # A near miss has its object more than a cell away, which keeps the map's peaks narrow.
        missing = shifts[objects : objects + near]
        missing *= rng.uniform(1.2, 2, (near, 1)) * STRIDE / np.abs(missing).max(1, keepdims=True)
        labels = np.float32(1) * (np.arange(count) < objects)
        return _varied(chosen, shifts, rng), labels.reshape(-1, 1, 1, 1)

    def weigh(self, predict: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator) -> None:
        """Set the chances by what the network now answers.

        Background that it takes for an object is drawn more often. Objects that it cannot see at
        all are drawn less often: most are hidden, and would teach it to call any boot a ball.
        """

        def answers(some: Sequence[np.ndarray]) -> np.ndarray:
            parts = (some[start : start + 2000] for start in range(0, len(some), 2000))
            patches = (_varied(part, np.zeros((len(part), 2)), rng) for part in parts)
            return np.concatenate([predict(part).ravel() for part in patches])

        self._background_chances = 0.02 + np.sqrt(answers(self.background))
        self._object_chances = np.clip(answers(self.objects) / _FAINT, 0.1, 1)


def _drawn(
    some: list[np.ndarray], chances: np.ndarray, count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    return [some[row] for row in rng.choice(len(chances), count, p=chances / chances.sum())]


def _varied(some: Sequence[np.ndarray], shifts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    patches = np.empty((len(some), FIELD, FIELD, 3), np.uint8)
    changes = zip(some, _moves(shifts, rng), _colours(len(some), rng), strict=True)
    for row, (square, move, colour) in enumerate(changes):
        patch = cv2.warpAffine(square, move, (FIELD, FIELD), borderMode=cv2.BORDER_REPLICATE)
        patches[row] = cv2.transform(patch, colour)
    return patches


def _moves(shifts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Affine maps (N, 2, 3) that take a square's middle to a patch's middle plus its shift."""
    count = len(shifts)
    turn = rng.uniform(-_TURN, _TURN, count)
    linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]).T
    linear *= np.exp(rng.uniform(-_ZOOM, _ZOOM, (count, 1, 1)))
    linear *= np.exp(rng.uniform(-_STRETCH, _STRETCH, (count, 2, 1)))
    linear[:, 0] *= rng.choice([-1, 1], (count, 1))  # a mirror image
    offsets = (FIELD - 1) / 2 + shifts - linear.sum(axis=2) * (SIDE - 1) / 2
    return np.dstack([linear, offsets])


def _colours(count: int, rng: np.random.Generator) -> np.ndarray:
    """Affine maps (N, 3, 4) of a pixel's colour: other light, and another camera."""
    saturation = rng.uniform(0.6, 1.4, (count, 1, 1))
    linear = saturation * np.eye(3) + (1 - saturation) / 3
    linear *= np.exp(rng.uniform(-0.3, 0.3, (count, 1, 1)) + rng.uniform(-0.1, 0.1, (count, 3, 1)))
    return np.dstack([linear, np.repeat(rng.uniform(-20, 20, (count, 1)), 3, axis=1)])
