"""What every timed task shares: its contract, the clock, and the batches that it is fed.

A task is a function `(folder, **options) -> Run`. It does the setting up; `folder` holds its input
files. Calling the `Run` does the work about `count` times and returns the seconds for one.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

Run = Callable[[int], float]

# Labels are random. At the usual rate that kills many ReLUs, flattering a kernel that skips zeros.
LEARNING_RATE = 1e-5
_POOL_BYTES = 12 * 2**20
_POOL_BATCHES = 128


def repeating(work: Callable[[], object], items: int = 1) -> Run:
    """A `Run` that calls `work`, each call dealing with `items` things."""

    def run(count: int) -> float:
        calls = max(count // items, 1)
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return (time.perf_counter() - start) / (calls * items)

    return run


def pictures(count: int, shape: tuple[int, ...], seed: int = 0) -> np.ndarray:
    """uint8 images of coloured squares under noise: no two alike, and no flat areas."""
    rng, (height, width, depth) = np.random.default_rng(seed), shape
    squares = rng.integers(0, 216, (count, height // 8 + 1, width // 8 + 1, depth), np.uint8)
    images = rng.integers(0, 40, (count, *shape), np.uint8)
    for image, coarse in zip(images, squares, strict=True):
        image += coarse.repeat(8, 0).repeat(8, 1)[:height, :width]
    return images


def batches_for(model: Any, batch: int) -> tuple[np.ndarray, np.ndarray]:
    """Images (steps, batch, height, width, channels) and labels (steps, batch, ...) for `model`.

    There are more than a core's cache holds, and too few to matter to peak memory.
    """
    shape, classes = model.input_shape[1:], max(model.output_shape[-1], 2)
    steps = int(np.clip(_POOL_BYTES // (batch * np.prod(shape)), 2, _POOL_BATCHES))
    places = (steps, batch, *model.output_shape[1:-1])  # a label for each image, or for each pixel
    labels = np.random.default_rng(1).integers(0, classes, places, np.int32)
    return pictures(steps * batch, shape).reshape(steps, batch, *shape), labels
