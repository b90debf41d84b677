"""A trained finder: from a frame of any size to its finds, and how a model file stores it."""

import math
from contextlib import suppress
from dataclasses import asdict, dataclass

import numpy as np

from minidl.data.decoding import MAX_PIXELS
from minidl.training.model import Model
from minidl.workflow.finding.network import MARGIN, STRIDE, heat_map, peaks_of, second_look

LEAST = 0.02  # the probability from which a peak is looked at again, and is scored
_DOUBTFUL = 16  # peaks that are looked at again, besides two for each that is above 0.5
_KEY = "finder"  # in a model's `preprocessing`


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
            odds = float(stored.get("further_odds", 1))
            if 0 < sizes.frame_pixels <= MAX_PIXELS and sizes.object_width > 0 and 0 < odds <= 1:
                return cls(model, sizes, float(stored["threshold"]), odds)
        raise ValueError("This finder's settings are damaged. Train it again.")

    def as_model(self, name: str) -> Model:
        """The model, holding all that `of` needs, so that its file is enough to find `name`."""
        choices = {"threshold": self.threshold, "further_odds": self.further_odds}
        layout = {"stride": STRIDE, "margin": MARGIN}
        self.model.class_names = [name]
        self.model.preprocessing = {_KEY: asdict(self.sizes) | choices | layout}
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
        peaks = peaks_of(heat_map(self.model, scaled), min(least, LEAST))
        peaks = peaks[: _DOUBTFUL + 2 * np.sum(peaks[:, 2] > 0.5)]
        if len(peaks):
            odds = second_look(self.model, scaled, peaks[:, :2])
            odds[np.arange(len(odds)) != odds.argmax()] *= self.further_odds
            peaks[:, 2] = odds / (1 + odds)
        peaks = peaks[np.argsort(-peaks[:, 2], kind="stable")[: np.sum(peaks[:, 2] >= least)]]
        peaks[:, :2] = np.minimum(peaks[:, :2] / scaled.shape[1::-1], 1) * frame.shape[1::-1]
        return peaks
