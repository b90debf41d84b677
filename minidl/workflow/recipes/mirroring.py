"""Whether training may mirror the images."""

from collections.abc import Callable

import numpy as np

from minidl.workflow.recipes.fitting import Task
from minidl.workflow.recipes.head import ridge

_PER_CLASS, _MOST_PROBES, _MOST_TEACHERS = 20, 200, 1000


def mirroring_is_harmless(
    x: np.ndarray, mirrored: Callable[[np.ndarray], np.ndarray], task: Task
) -> bool:
    """Whether the images of every class are shown to keep their class in a mirror.

    `x` has a vector for each image, and `mirrored(rows)` gives those of the mirror images. A linear
    classifier answers some training images that it has not seen, as they are and mirrored.

    If the mirror turns one class into another, as with left and right arrows, no classifier can
    get more than half of their mirror images right. So each class must score clearly above a half,
    and a classifier too weak to tell leaves the images as they are. If the mirror turns a class
    into nonsense, as with most letters, it spoils more answers than it mends.
    """
    labels, classes = task.labels, len(task.class_names)
    shuffled = np.random.default_rng(task.seed).permutation(task.train)
    each = min(_PER_CLASS, _MOST_PROBES // classes)
    members = [shuffled[labels[shuffled] == label] for label in range(classes)]
    probe = np.concatenate([rows[: min(each, len(rows) // 2)] for rows in members])
    counts = np.bincount(labels[probe], minlength=classes)
    if counts.min() < 3:
        return False
    others = shuffled[~np.isin(shuffled, probe)][:_MOST_TEACHERS]
    scale = np.full(x.shape[1], 1 / np.sqrt(x[others].var(axis=0, dtype=float).sum() + 1e-9), "f4")
    kernel, bias = next(ridge(x, others, labels[others], classes, scale, [1.0]))
    before, after = (
        (vectors @ kernel + bias).argmax(axis=1) == labels[probe]
        for vectors in (x[probe], mirrored(probe))
    )
    hits = np.bincount(labels[probe], after, classes)
    spoiled, mended = (before & ~after).sum(), (after & ~before).sum()
    return bool(
        (hits > counts / 2 + 0.75 * np.sqrt(counts)).all()
        and spoiled - mended <= 2 * np.sqrt(spoiled + mended)
    )
