"""The finder: the ball CNN with convolutions for dense layers, so that it takes a whole frame.

On a patch of `FIELD` pixels it gives one probability, as a crop classifier does. On a frame it
gives a map of them: one for each cell of `STRIDE` pixels, from the patch around that cell.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minidl import layers
from minidl.data.decoding import MAX_PIXELS
from minidl.training.model import Model
from minidl.training.sequential import Sequential

FIELD, STRIDE = 38, 8
MARGIN = (FIELD - STRIDE) // 2  # by which a cell's patch reaches beyond the cell
MOST_FINDS = 300  # in one frame
LEAST = 0.02  # the probability from which a peak is looked at again, and is scored
_DOUBTFUL = 16  # peaks that are looked at again, besides two for each that is above 0.5
_VIEWS = np.array([np.diag([side * zoom, zoom]) for side in (1, -1) for zoom in (0.85, 1, 1.2)])
_TILE, _TILES_AT_ONCE = (360, 384), 15  # its (height, width); that many make a 1080p frame
_KEY = "finder"  # in a model's `preprocessing`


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


@dataclass(frozen=True)
class Sizes:
    """Frames are scaled to an area of `frame_pixels`, where a usual object has `object_width`."""

    frame_pixels: int
    object_width: float

    def zoom(self, height: float, width: float) -> float:
        """The factor that a frame is scaled by."""
        return math.sqrt(self.frame_pixels / (height * width))

    def scaled(self, frame: np.ndarray) -> np.ndarray:
        """The frame as the network sees it."""
        import cv2

        zoom = self.zoom(*frame.shape[:2])
        size = [max(round(side * zoom), 1) for side in frame.shape[1::-1]]
        while frame.shape[1] > 1.5 * size[0] and min(frame.shape[:2]) > 1:
            # Interpolating skips pixels when it shrinks by much. Halving averages them.
            half = [side // 2 for side in frame.shape[1::-1]]
            frame = cv2.resize(frame, half, interpolation=cv2.INTER_AREA)
        return cv2.resize(frame, size)


@dataclass(frozen=True)
class Finder:
    """A network, the scale of its frames, and the least probability that counts as a find.

    The odds of each find after a frame's best are multiplied by `further_odds`. That is below 1
    where frames seldom hold two objects: once the ball is found, the next best is likely a boot.
    """

    model: Model
    sizes: Sizes
    threshold: float = 0.5
    further_odds: float = 1.0

    @classmethod
    def of(cls, model: Model) -> "Finder | None":
        """The finder that `as_model` gave, or None for any other model."""
        if (stored := model.preprocessing.get(_KEY)) is None:
            return None
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            sizes = Sizes(int(stored["frame_pixels"]), float(stored["object_width"]))
            odds = float(stored["further_odds"])
            if 0 < sizes.frame_pixels <= MAX_PIXELS and sizes.object_width > 0 and 0 < odds <= 1:
                return cls(model, sizes, float(stored["threshold"]), odds)
        raise ValueError("This finder's settings are damaged. Train it again.")

    def as_model(self, name: str) -> Model:
        """The model, holding all that `of` needs, so that its file is enough to find `name`."""
        choices = {"threshold": self.threshold, "further_odds": self.further_odds}
        self.model.class_names = [name]
        self.model.preprocessing = {
            _KEY: asdict(self.sizes) | choices | {"stride": STRIDE, "margin": MARGIN}
        }
        return self.model

    def width_in(self, frame: np.ndarray) -> float:
        """A usual object's width in this frame's pixels."""
        return self.sizes.object_width / self.sizes.zoom(*frame.shape[:2])

    def find(self, frame: np.ndarray) -> list[dict[str, float]]:
        """The `x`, `y` and `probability` of each find in a uint8 RGB frame, best first."""
        return [
            {"x": round(x, 1), "y": round(y, 1), "probability": probability}
            for x, y, probability in self.peaks(frame, self.threshold).tolist()
        ]

    def peaks(self, frame: np.ndarray, least: float) -> np.ndarray:
        """Rows of (x, y, probability) from `least` up, in the frame's pixels, best first."""
        scaled = self.sizes.scaled(frame)
        peaks = peaks_of(self.heat_map(scaled), min(least, LEAST))
        peaks = peaks[: _DOUBTFUL + 2 * np.sum(peaks[:, 2] > 0.5)]
        if len(peaks):
            odds = self._second_look(scaled, peaks[:, :2])
            odds[np.arange(len(odds)) != odds.argmax()] *= self.further_odds
            peaks[:, 2] = odds / (1 + odds)
        peaks = peaks[np.argsort(-peaks[:, 2], kind="stable")[: np.sum(peaks[:, 2] >= least)]]
        peaks[:, :2] = np.minimum(peaks[:, :2] / scaled.shape[1::-1], 1) * frame.shape[1::-1]
        return peaks

    def _second_look(self, scaled: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The odds of an object at each place: the geometric mean over zoomed and mirrored views.

        Of a map's many cells, some are high by chance. They are seldom high in every view.
        """
        views = np.tile(_VIEWS, (len(places), 1, 1))
        patches = patches_at([scaled] * len(views), places.repeat(len(_VIEWS), axis=0), views)
        answers = self.model.predict_on_batch(np.array(patches)).reshape(len(places), -1)
        answers = answers.astype(float).clip(1e-7, 1 - 1e-7)
        return np.exp(np.log(answers / (1 - answers)).mean(axis=1))

    def heat_map(self, scaled: np.ndarray) -> np.ndarray:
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
        maps = self.model.predict(tiles.reshape(-1, *tiles.shape[2:]), _TILES_AT_ONCE, verbose=0)
        maps = maps.reshape(*tiles.shape[:2], height // STRIDE, width // STRIDE)
        heat = np.block([list(row) for row in maps])[:rows, :columns]
        if not np.isfinite(heat).all():
            raise ValueError("The model's outputs are not finite, so its weights are damaged.")
        return heat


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
