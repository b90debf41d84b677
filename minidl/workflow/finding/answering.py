"""A finder's answers for photos and clips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from minidl.data import read_image
from minidl.data.video import Video
from minidl.workflow.clips.answers import Answer, finds_over_time
from minidl.workflow.finding.finder import Finder


@dataclass(frozen=True)
class Searcher:
    """Has the methods that `predict` also asks of a `Classifier`."""

    finder: Finder

    def photos(self, paths: Sequence[Path]) -> Iterator[Answer]:
        """An answer for each path."""
        for path in paths:
            try:
                frame = read_image(path)
            except OSError as error:
                yield {"error": getattr(error, "reason", error.strerror)}
            else:
                yield {"found": self.finder.find(frame)}

    def clip(self, video: Video) -> Iterator[Answer]:
        """An answer for each frame, and then one for the clip."""
        return finds_over_time(video, self.finder)
