"""Shortcuts: whether size, brightness or sharpness alone gives the label away."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

# The balanced accuracy from which one threshold gives labels away. Among many classes, some differ
# in brightness or detail by their nature, so there it takes more.
_GIVES_AWAY = {2: 0.85, 10: 0.95}  # by the number of classes
_BY_LUCK = 0.01  # how often unrelated labels may be reported, over all the thresholds tried

Measures = dict[tuple[str, str], np.ndarray]  # (property, how it is measured): a value an image


@dataclass(frozen=True)
class Shortcut:
    """One threshold on `measure` tells the `low` classes from the `high` ones."""

    property: str  # "size", "brightness" or "sharpness"
    measure: str
    balanced_accuracy: float
    low: list[str]
    high: list[str]

    def __str__(self) -> str:
        side, names = min(("lower", self.low), ("higher", self.high), key=lambda one: len(one[1]))
        others = self.high if side == "lower" else self.low
        return (
            f"{self.property.capitalize()} alone tells {', '.join(map(repr, names))} ({side} "
            f"{self.measure}) from {repr(others[0]) if len(others) == 1 else 'the other classes'} "
            f"{self.balanced_accuracy:.0%} of the time, where guessing gives 50%."
        )


def measure_images(images: np.ndarray, shapes: np.ndarray) -> Measures:
    """Simple properties of uint8 `images`, as the model sees them, and of their files' `shapes`."""
    brightness, fine, coarse = np.array([_light_and_detail(image) for image in images]).T
    _, kinds, counts = np.unique(shapes, axis=0, return_inverse=True, return_counts=True)
    return {
        ("size", "pixel count"): shapes.prod(axis=1),
        ("size", "ratio of width to height"): shapes[:, 1] / shapes[:, 0],
        ("size", "share of images with one exact size"): counts[kinds.ravel()],
        ("brightness", "mean brightness"): brightness,
        ("sharpness", "edge contrast"): fine,
        ("sharpness", "share of fine detail"): fine / (coarse + 0.1),
    }


def _light_and_detail(image: np.ndarray) -> tuple[float, float, float]:
    """The mean grey level, and the mean |Laplacian| over distances of one pixel and of three."""
    grey = image.astype(np.float32) @ np.array([0.299, 0.587, 0.114], np.float32)

    def detail(g: np.ndarray) -> float:
        around = g[:-2, 1:-1] + g[2:, 1:-1] + g[1:-1, :-2] + g[1:-1, 2:]
        return float(np.abs(around - 4 * g[1:-1, 1:-1]).mean())

    return float(grey.mean()), detail(grey), detail(grey[::3, ::3])


def find_shortcuts(
    measures: Measures, labels: np.ndarray, class_names: Sequence[str]
) -> list[Shortcut]:
    """The strongest shortcut of each property that has one. Pass no copies: they fake evidence."""
    found = [
        shortcut
        for key, values in measures.items()
        for shortcut in _shortcuts(key, values, labels, class_names, len(measures))
    ]
    found.sort(key=lambda shortcut: shortcut.balanced_accuracy)
    return list({shortcut.property: shortcut for shortcut in found}.values())


def _shortcuts(
    key: tuple[str, str], values: np.ndarray, labels: np.ndarray, names: Sequence[str], tries: int
) -> Iterator[Shortcut]:
    """Rank the classes by their median, and try each cut of that ranking into low and high."""
    ranked = sorted(np.unique(labels), key=lambda label: np.median(values[labels == label]))
    enough = np.interp(len(ranked), list(_GIVES_AWAY), list(_GIVES_AWAY.values()))
    for cut in range(1, len(ranked)):
        low = np.isin(labels, ranked[:cut])
        score, luck = separation(values[low], values[~low])
        # Ranking the classes first lets luck choose among their subsets, not only among the cuts.
        if score >= enough and luck * tries * len(ranked) ** min(cut, 2) < _BY_LUCK:
            sides = ([names[label] for label in side] for side in (ranked[:cut], ranked[cut:]))
            yield Shortcut(*key, score, *sides)


def separation(low: np.ndarray, high: np.ndarray) -> tuple[float, float]:
    """The best balanced accuracy of a threshold with `low` below it, and the chance of as much.

    That is the one-sided Kolmogorov-Smirnov statistic, D = 2·accuracy − 1, and its bound.
    """
    low, high = np.sort(low), np.sort(high)
    below_low, below_high = (
        np.searchsorted(side, low, "right") / len(side) for side in (low, high)
    )
    gap = float((below_low - below_high).max())
    samples = len(low) * len(high) / (len(low) + len(high))
    return (1 + gap) / 2, float(np.exp(-2 * samples * gap**2))
