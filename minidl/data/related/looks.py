"""An image's colours and layout as a vector, by which frames of one video are close together."""

from collections.abc import Sequence

import numpy as np

from minidl.data.related.neighbours import nearest, unit


def look(thumbnail: np.ndarray) -> np.ndarray:
    """How much of each colour and each hue a picture has, and roughly where its light is.

    Logarithms keep the last two the same when the exposure changes.
    """
    logs = np.log(thumbnail + np.float32(8))
    colours = (thumbnail.reshape(-1, 3) // 37) @ (49, 7, 1)
    hues = (8 + 8 * np.tanh(1.5 * (logs[..., ::2] - logs[..., 1:2]))).astype(int) @ (16, 1)
    cells = logs.reshape(4, len(logs) // 4, 4, -1, 3).mean(axis=(1, 3)).ravel()
    return np.concatenate(
        [
            0.5 * unit(np.sqrt(np.bincount(colours, minlength=7**3))),
            unit(np.sqrt(np.bincount(hues.ravel(), minlength=16**2))),
            0.3 * (cells - cells.mean()),
        ],
        dtype=np.float32,
    )


def distances(looks: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.linalg.norm(looks[first] - looks[second], axis=1)


def spread(looks: np.ndarray, rows: Sequence[int] | np.ndarray) -> float:
    """The median distance between two of these images."""
    return float(np.median(distances(looks, *np.random.default_rng(0).choice(rows, (2, 2000)))))


def closest(looks: np.ndarray, labels: np.ndarray, copy_sets: np.ndarray) -> np.ndarray:
    """For each image, the one of its class that looks most like it and is no copy; or else -1."""
    partners = np.empty(len(labels), np.intp)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        found, cosines = nearest(looks[rows] - looks[rows].mean(axis=0), 1, copy_sets[rows])
        partners[rows] = np.where(cosines > -2, rows[found], -1)[:, 0]
    return partners
