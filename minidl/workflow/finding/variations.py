"""Random changes of place and colour, which show a patch as another video might."""

from collections.abc import Sequence

import cv2
import numpy as np

from minidl.workflow.finding.network import patches_at

_ZOOM, _STRETCH, _LIGHT, _TINT = 0.25, 0.08, 0.4, 0.1  # the most, as logarithms
_TURN = 0.25  # the most, in radians
_BLURRED = 0.3  # the share of the patches


def moved(
    squares: Sequence[np.ndarray],
    shifts: np.ndarray,
    rng: np.random.Generator,
    offsets: np.ndarray | float = 0,
) -> list[np.ndarray]:
    """A patch of each square, turned, zoomed, stretched and perhaps mirrored.

    The place at `offsets` from the square's middle lands at `shifts` from the patch's middle.
    """
    count = len(squares)
    turn = rng.uniform(-_TURN, _TURN, count)
    moves = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]).T
    moves *= np.exp(rng.uniform(-_ZOOM, _ZOOM, (count, 1, 1)))
    moves *= np.exp(rng.uniform(-_STRETCH, _STRETCH, (count, 2, 1)))
    moves[:, 0] *= rng.choice([-1, 1], (count, 1))
    middles = np.reshape([square.shape[:2] for square in squares], (-1, 2)) / 2
    return patches_at(squares, middles + offsets, moves, shifts)


def relit(patches: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """The patches as one array, each in other light and through another camera."""
    count = len(patches)
    saturation = rng.uniform(0.6, 1.4, (count, 1, 1))
    mixes = saturation * np.eye(3) + (1 - saturation) / 3
    mixes *= np.exp(rng.uniform(-_LIGHT, _LIGHT, (count, 1, 1)))
    mixes *= np.exp(rng.uniform(-_TINT, _TINT, (count, 3, 1)))
    affines = np.dstack([mixes, np.repeat(rng.uniform(-20, 20, (count, 1)), 3, axis=1)])
    changed = np.array(list(map(cv2.transform, patches, affines)))
    for row in np.flatnonzero(rng.random(count) < _BLURRED):
        changed[row] = cv2.GaussianBlur(changed[row], (5, 5), rng.uniform(0.4, 1.1))
    return changed
