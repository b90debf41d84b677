"""The ball CNN with convolutions for its dense layers, and how it searches a whole frame.

On a patch of `FIELD` pixels it gives one probability, as a crop classifier does. On a frame it
gives a map of them: one for each cell of `STRIDE` pixels, from the patch around that cell.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minidl import layers
from minidl.training.model import Model
from minidl.training.sequential import Sequential

FIELD, STRIDE = 38, 8
MARGIN = (FIELD - STRIDE) // 2  # by which a cell's patch reaches beyond the cell
MOST_FINDS = 300  # in one frame
_VIEWS = np.array([np.diag([side * zoom, zoom]) for side in (1, -1) for zoom in (0.85, 1, 1.2)])
_TILE, _TILES_AT_ONCE = (360, 384), 15  # its (height, width); that many make a 1080p frame


def build_network(filters: tuple[int, ...] = (16, 32, 48)) -> Sequential:
    """Each block looks at 3x3 pixels and halves the picture. A patch goes 38 → 18 → 8 → 3 → 1."""
    model = Sequential([layers.Input((None, None, 3)), layers.Rescaling(1 / 255)], name="finder")
    for number in filters:
        model.add(layers.Conv2D(number, 3, use_bias=False))
        model.add(layers.BatchNormalization(momentum=0.9))
        model.add(layers.ReLU())
        model.add(layers.MaxPooling2D())
    model.add(layers.Conv2D(64, 3, activation="relu"))  # on a patch, this is Flatten and Dense(64)
    model.add(layers.Conv2D(1, 1, activation="sigmoid"))  # and this is Dense(1)
    return model


def heat_map(model: Model, scaled: np.ndarray) -> np.ndarray:
    """For each cell of a scaled frame, the probability that an object's centre is in it.

    The frame goes through in tiles of one size. The kernels keep tables for every shape that
    they meet, so frames of many shapes, or a huge one, would take much memory.
    """
    import cv2

    rows, columns = (math.ceil(side / STRIDE) for side in scaled.shape[:2])
    bottom, right = (MARGIN + np.negative(scaled.shape[:2]) % _TILE).tolist()
    padded = cv2.copyMakeBorder(scaled, MARGIN, bottom, MARGIN, right, cv2.BORDER_REPLICATE)
    height, width = _TILE
    tiles = sliding_window_view(padded, (height + 2 * MARGIN, width + 2 * MARGIN, 3))
    tiles = tiles[::height, ::width, 0]  # (down, across, height, width, 3)
    maps = model.predict(tiles.reshape(-1, *tiles.shape[2:]), _TILES_AT_ONCE, verbose=0)
    maps = maps.reshape(*tiles.shape[:2], height // STRIDE, width // STRIDE)
    heat = np.block([list(row) for row in maps])[:rows, :columns]
    if not np.isfinite(heat).all():
        raise ValueError("The model's outputs are not finite, so its weights are damaged.")
    return heat


def peaks_of(heat: np.ndarray, least: float) -> np.ndarray:
    """The cells that no neighbour beats, as rows of (x, y, probability), best first.

    A peak's place is the mean of the nine cells' centres around it, weighted by probability.
    """
    import cv2

    rows, columns = np.nonzero((heat >= least) & (heat == cv2.dilate(heat, np.ones((3, 3)))))
    best = np.argsort(-heat[rows, columns], kind="stable")[:MOST_FINDS]
    unclaimed, peaks = np.pad(heat, 1), []
    for row, column in zip(rows[best], columns[best], strict=True):
        around = unclaimed[row : row + 3, column : column + 3]
        if around[1, 1]:  # or else an equal neighbour has claimed it
            shift = np.array([around.sum(axis=0), around.sum(axis=1)]) @ (-1, 0, 1) / around.sum()
            peaks.append([*((column, row) + shift + 0.5) * STRIDE, around[1, 1]])
            around[around == around[1, 1]] = 0
    return np.reshape(peaks, (-1, 3))


def second_look(model: Model, scaled: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The odds of an object at each place: the geometric mean over zoomed and mirrored views.

    Of a map's many cells, some are high by chance. They are seldom high in every view.
    """
    views = np.tile(_VIEWS, (len(places), 1, 1))
    patches = patches_at([scaled] * len(views), places.repeat(len(_VIEWS), axis=0), views)
    answers = model.predict_on_batch(np.array(patches)).reshape(len(places), -1)
    answers = answers.astype(float).clip(1e-7, 1 - 1e-7)
    return np.exp(np.log(answers / (1 - answers)).mean(axis=1))


def patches_at(
    pictures: Sequence[np.ndarray],
    places: np.ndarray,
    moves: np.ndarray,
    shifts: np.ndarray | float = 0,
) -> list[np.ndarray]:
    """A patch of each picture, through a 2×2 matrix that zooms, turns or mirrors it.

    The picture's (x, y) in `places` lands at `shifts` from the middle of the patch.
    """
    import cv2

    offsets = (FIELD - 1) / 2 + shifts - np.einsum("nij,nj->ni", moves, places - 0.5)
    return [
        cv2.warpAffine(picture, affine, (FIELD, FIELD), borderMode=cv2.BORDER_REPLICATE)
        for picture, affine in zip(pictures, np.dstack([moves, offsets]), strict=True)
    ]
