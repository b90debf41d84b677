"""The answers for a clip: one for each frame, as they come, and then one for the whole clip."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from minidl.data.video import Video
from minidl.workflow.clips.segments import Segments, smoothed
from minidl.workflow.clips.tracks import Tracks
from minidl.workflow.finding.finder import Finder

Answer = dict[str, Any]
_FRAMES_AT_ONCE = 16


def classes_over_time(
    video: Video,
    shrink: Callable[[np.ndarray], np.ndarray],
    score: Callable[[np.ndarray], np.ndarray],
    class_names: list[str],
) -> Iterator[Answer]:
    """`shrink` makes a frame the model's input, and `score` takes a batch of those.

    It gives a row for each: the classes' probabilities, and last a 1 if it is unfamiliar.
    """
    numbers: deque[int] = deque()

    def scored() -> Iterator[tuple[float, np.ndarray]]:
        frames = ((number, time, shrink(pixels)) for number, time, pixels in video)
        while batch := list(islice(frames, _FRAMES_AT_ONCE)):
            some, times, images = zip(*batch, strict=True)
            numbers.extend(some)
            yield from zip(times, score(np.stack(images)), strict=True)

    segments, count, time = Segments(1 / video.rate), 0, 0.0
    for time, values in smoothed(scored()):
        probabilities = dict(zip(class_names, values[:-1].tolist(), strict=True))
        unfamiliar = bool(values[-1] > 0.5)
        label = segments.add(round(time, 3), probabilities, unfamiliar)
        count += 1
        yield {
            "frame": numbers.popleft(),
            "time": round(time, 3),
            "label": label,
            "probability": probabilities[label],
            "probabilities": probabilities,
            **({"unfamiliar": True} if unfamiliar else {}),
        }
    yield _whole(video, count, time) | {"segments": segments.found}


def finds_over_time(video: Video, finder: Finder) -> Iterator[Answer]:
    """Each frame's finds, with the number of the track that each belongs to."""
    tracks, count, time = Tracks(1 / video.rate), 0, 0.0
    for number, time, pixels in video:
        found = finder.find(pixels)
        tracks.link(round(time, 3), found, finder.width_in(pixels))
        count += 1
        yield {"frame": number, "time": round(time, 3), "found": found}
    yield _whole(video, count, time) | {"tracks": tracks.summary()}


def _whole(video: Video, count: int, last_time: float) -> Answer:
    problem = {"problem": video.problem} if video.problem else {}
    return {"frames": count, "duration": round(last_time + 1 / video.rate, 3), **problem}
