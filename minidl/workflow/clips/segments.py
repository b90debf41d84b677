"""From a class for each frame, which flickers, to stretches of time that have one class."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

REACH = 0.25  # seconds before and after a frame, over which its answer is averaged
_LEAD = 1.25  # another class ends a segment once it is this many times as likely


def smoothed(
    frames: Iterable[tuple[float, np.ndarray]], reach: float = REACH
) -> Iterator[tuple[float, np.ndarray]]:
    """Each (time, values), with the mean of the values within `reach` seconds of that time."""
    window: deque[tuple[float, np.ndarray]] = deque()
    waiting: deque[float] = deque()  # the times whose later neighbours have yet to come

    def oldest() -> tuple[float, np.ndarray]:
        time = waiting.popleft()
        while window[0][0] < time - reach:
            window.popleft()
        return time, np.mean([values for _, values in window], axis=0)

    for time, values in frames:
        while waiting and time > waiting[0] + reach:
            yield oldest()
        window.append((time, values))
        waiting.append(time)
    while waiting:
        yield oldest()


@dataclass
class Segments:
    """The segments so far. Each has `start`, `end`, `label` and its frames' mean `probability`."""

    frame_time: float
    found: list[dict[str, Any]] = field(default_factory=list)
    _frames: int = 0  # in the last segment

    def add(self, time: float, probabilities: dict[str, float], unfamiliar: bool) -> str:
        """Take in the next frame, and return its label. A near tie keeps the label before it."""
        label = max(probabilities, key=probabilities.__getitem__)
        last = self.found[-1] if self.found else {}
        if last and probabilities[label] < _LEAD * probabilities[last["label"]]:
            label = last["label"]
        if (label, unfamiliar) != (last.get("label"), "unfamiliar" in last):
            last["end"] = time
            last = {"start": time, "end": time, "label": label, "probability": 0.0}
            last |= {"unfamiliar": True} if unfamiliar else {}
            self.found.append(last)
            self._frames = 0
        self._frames += 1
        last["probability"] += (probabilities[label] - last["probability"]) / self._frames
        last["end"] = round(time + self.frame_time, 3)
        return label
