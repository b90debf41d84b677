"""Scoring a finder on whole frames. A hit is a find within an object's width of its centre."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


def centres(boxes: np.ndarray) -> np.ndarray:
    """The (x, y) of each (left, top, right, bottom)."""
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def widths(boxes: np.ndarray) -> np.ndarray:
    """The side of a square with each box's area."""
    return np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))


def distances(places: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """From each (x, y) to the centre of each box: (places, boxes)."""
    return np.linalg.norm(places[:, None, :2] - centres(boxes), axis=2)


class Searched(NamedTuple):
    """A frame's `peaks` (x, y, probability), best first, and the row in `boxes` that each hit."""

    peaks: np.ndarray
    boxes: np.ndarray
    hit: np.ndarray  # -1 for a false find

    @classmethod
    def of(cls, peaks: np.ndarray, boxes: np.ndarray) -> "Searched":
        """Each peak in turn takes the nearest object left. A second find of one object is false."""
        hit, apart = np.full(len(peaks), -1), distances(peaks, boxes)
        apart[apart > widths(boxes)] = np.inf
        for row in range(len(peaks)):
            if np.isfinite(apart[row]).any():
                hit[row] = apart[row].argmin()
                apart[:, hit[row]] = np.inf
        return cls(peaks, boxes, hit)

    def above(self, threshold: float) -> "Searched":
        """Only the peaks that count as finds."""
        kept = self.peaks[:, 2] >= threshold
        return Searched(self.peaks[kept], self.boxes, self.hit[kept])

    @property
    def missed(self) -> np.ndarray:
        """The boxes that no peak hit."""
        return np.delete(self.boxes, self.hit[self.hit >= 0], axis=0)


@dataclass(frozen=True)
class Scores:
    """The peaks of some frames, down to the faintest, so that any threshold can be scored."""

    frames: list[Searched]

    def curve(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each peak's probability, falling, with the precision and recall down to that peak."""
        probabilities = np.concatenate([frame.peaks[:, 2] for frame in self.frames])
        order = np.argsort(-probabilities, kind="stable")
        hits = np.concatenate([frame.hit >= 0 for frame in self.frames])[order].cumsum()
        objects = sum(len(frame.boxes) for frame in self.frames)
        return probabilities[order], hits / np.arange(1, len(hits) + 1), hits / max(objects, 1)

    def average_precision(self) -> float:
        """The area under the curve of precision against recall."""
        _, precision, recall = self.curve()
        return float(precision @ np.diff(recall, prepend=0))

    def at(self, threshold: float) -> dict[str, Any]:
        """The counts and shares when peaks from `threshold` up are finds."""
        frames = [frame.above(threshold) for frame in self.frames]
        with_object = sum(len(frame.boxes) > 0 for frame in frames)
        first = sum(int(frame.hit[0] >= 0) for frame in frames if len(frame.hit))
        objects = sum(len(frame.boxes) for frame in frames)
        finds = sum(len(frame.peaks) for frame in frames)
        hits = sum(int((frame.hit >= 0).sum()) for frame in frames)
        return {
            "frames": len(frames),
            "frames_with_object": with_object,
            "first_hits": first,
            "first_hit_rate": first / max(with_object, 1),
            "objects": objects,
            "hits": hits,
            "false_finds": finds - hits,
            "false_finds_a_frame": (finds - hits) / len(frames),
            "precision": hits / max(finds, 1),
            "recall": hits / max(objects, 1),
            "average_precision": self.average_precision(),
        }

    def best_threshold(self) -> float:
        """The threshold with the most hits, when ten false finds cancel one.

        It may not give more than one false find for every two objects, unless all thresholds do.
        """
        probabilities = np.concatenate([frame.peaks[:, 2] for frame in self.frames])
        is_hit = np.concatenate([frame.hit >= 0 for frame in self.frames])
        if not is_hit.any():
            return 0.5
        # Few frames make the counts jump about. So a peak counts as a find by degrees: from 0 to
        # 1, as its odds pass those of the threshold.
        thresholds = np.arange(5, 96) / 100
        ours = np.outer(1 - thresholds, probabilities) ** 3
        counts = ours / (ours + np.outer(thresholds, 1 - probabilities) ** 3)
        hits, false = counts @ is_hit, counts @ ~is_hit
        allowed = false <= max(sum(len(frame.boxes) for frame in self.frames) / 2, false.min())
        return float(thresholds[allowed][(hits - false / 10)[allowed].argmax()])
