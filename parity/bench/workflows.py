"""The tasks and inputs of `workflow_rows`."""

import os
import shutil
import tempfile
from collections import deque
from pathlib import Path
from unittest.mock import patch

import numpy as np

from minidl import workflow
from minidl.data.video import Video, video_writer
from minidl.support.files import cache_folder
from minidl.workflow.finding.finder import Finder, Sizes
from minidl.workflow.finding.network import build_network
from parity.bench.commands import Command
from parity.bench.timing import Run, pictures, repeating

HEIGHT, WIDTH = 1080, 1920


class WithoutFeatures(Command):
    """A command that finds its kernels compiled, and no photo's features in the cache."""

    def __call__(self, count: int) -> float:
        with tempfile.TemporaryDirectory() as cache:
            shutil.copytree(cache_folder() / "kernels", Path(cache, "kernels"))
            with patch.dict(os.environ, MINIDL_CACHE_DIR=cache):
                return super().__call__(count)


def panning_clip(folder: Path, target: str, frames: int) -> None:
    """MPEG-4 Part 2, since OpenCV writes no H.264. That would take a little longer to decode."""
    import cv2

    scene = cv2.resize(pictures(1, (HEIGHT // 4, WIDTH // 4, 3))[0], (WIDTH, HEIGHT))
    with video_writer(target, 30) as add:
        for number in range(frames):
            add(np.roll(scene, 5 * number, axis=1))


def untrained_finder(folder: Path, target: str) -> None:
    """It finds nothing, after looking again at as many peaks as a trained finder does."""
    network = build_network()
    *weights, bias = network.get_weights()
    network.set_weights([*weights, bias - 2])  # every probability is about 0.1
    Finder(network, Sizes(HEIGHT * WIDTH, 11)).as_model("ball").save(target)


def answer(folder: Path, model: str, clip: str) -> Run:
    """The time for one frame, with its share of loading the model."""
    frames = Video(folder / clip).stated
    return repeating(lambda: deque(workflow.predict(folder / model, folder / clip), 0), frames)


def decode(folder: Path, clip: str) -> Run:
    video = Video(folder / clip)
    return repeating(lambda: deque(video, 0), video.stated)
