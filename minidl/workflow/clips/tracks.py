"""Linking finds from frame to frame: each joins the track that was heading for its place."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

_LONGEST_GAP = 0.5  # seconds for which an object may be hidden and keep its track
_SLACK = 2  # object widths by which a find may miss its track's course, however short the time
_SWERVE = 100  # and more for each second: a kick changes a ball's speed by 22 m/s, or 100 widths
_MOST_SWERVE = 12  # widths; any farther, and a stray find would take over a hidden object's track
_FEWEST_FRAMES = 3  # a shorter track is taken for a false find, and left out of the summary


@dataclass
class _Track:
    number: int
    start: float
    first: np.ndarray
    time: float
    place: np.ndarray
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))  # pixels a second
    frames: int = 0
    total: float = 0.0  # of its finds' probabilities

    def extend(self, time: float, find: dict[str, Any]) -> None:
        place = np.array([find["x"], find["y"]])
        if self.frames:
            step = (place - self.place) / (time - self.time)
            self.velocity = step if self.frames == 1 else (self.velocity + step) / 2
        self.time, self.place = time, place
        self.frames += 1
        self.total += find["probability"]
        find["track"] = self.number


class Tracks:
    """The tracks of one clip, whose frames are `frame_time` seconds apart."""

    def __init__(self, frame_time: float) -> None:
        self._gap = max(_LONGEST_GAP, 1.5 * frame_time)
        self._open: list[_Track] = []
        self._ended: list[_Track] = []
        self._begun = 0

    def link(self, time: float, found: list[dict[str, Any]], width: float) -> None:
        """Give each find of the next frame its `track`. `width` is the object's, in pixels."""
        self._ended += [t for t in self._open if t.time < time - self._gap and _is_long(t)]
        self._open = [track for track in self._open if track.time >= time - self._gap]
        places = np.reshape([(find["x"], find["y"]) for find in found], (-1, 2))
        pairs = []
        for track in self._open:
            waited = time - track.time
            misses = np.linalg.norm(track.place + track.velocity * waited - places, axis=1) / width
            near = np.flatnonzero(misses <= _SLACK + min(_SWERVE * waited, _MOST_SWERVE))
            pairs += [(misses[row], row, track) for row in near]
        for _, row, track in sorted(pairs, key=lambda pair: pair[0]):  # the closest pairs first
            if track.time < time and "track" not in found[row]:
                track.extend(time, found[row])
        for find, place in zip(found, places, strict=True):
            if "track" not in find:
                self._begun += 1
                self._open.append(_Track(self._begun, time, place, time, place))
                self._open[-1].extend(time, find)

    def summary(self) -> list[dict[str, Any]]:
        """When and where each track began and ended, and its finds' mean probability."""
        return [
            {
                "track": track.number,
                "start": track.start,
                "end": track.time,
                "frames": track.frames,
                "from": track.first.tolist(),
                "to": track.place.tolist(),
                "probability": track.total / track.frames,
            }
            for track in sorted(self._ended + self._open, key=lambda track: track.number)
            if _is_long(track)
        ]


def _is_long(track: _Track) -> bool:
    return track.frames >= _FEWEST_FRAMES
