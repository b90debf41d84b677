"""Frames of videos under names that do not say which video, such as `goal_512` or `frame_7`.

Two frames that show one scene can be told by their pixels. But frames of one video need not overlap
at all, so some are always missed, and a score on such images has to say so.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from minidl.data.related.looks import closest, distances
from minidl.data.related.sets import connected, with_equal

Pairs = Sequence[tuple[int, int]]

_FEWEST = 5  # images of a class that share a scene
_SOME, _MOST = 0.25, 0.75  # shares of a class that do
_SMALL = 4  # frames
_NEAR_COPIES = 0.03  # of a class


def filmed(
    labels: np.ndarray, copy_sets: np.ndarray, scenes: Pairs, near_copies: Pairs, among: np.ndarray
) -> np.ndarray:
    """Whether each image is one of a class's images `among` that look like frames of videos.

    Separate photos of a hand or a shoe also agree in much of their detail, but hardly ever in all
    of it, as some frames do. Without such copies, the scenes must be the class's own: a backdrop
    that all the classes share is no video.
    """
    pairs = np.array(scenes, int).reshape(-1, 2)
    pairs = pairs[among[pairs].all(axis=1) & (copy_sets[pairs[:, 0]] != copy_sets[pairs[:, 1]])]
    within = labels[pairs[:, 0]] == labels[pairs[:, 1]]
    linked = np.isin(copy_sets, copy_sets[pairs[within]])
    copied = np.isin(np.arange(len(labels)), near_copies)
    found = np.zeros(len(labels), bool)
    for label in np.unique(labels[pairs[within]]):
        own, touching = among & (labels == label), (labels[pairs] == label).any(axis=1)
        count, total = (len(set(copy_sets[rows])) for rows in (own & linked, own))
        some = count >= _SOME * total and copied[own].mean() >= _NEAR_COPIES
        most = count >= _MOST * total and np.ptp(labels) and within[touching].mean() > 2 / 3
        found[own] = count >= _FEWEST and (some or most)
    return found


def by_scene(labels: np.ndarray, scenes: Pairs, frames: np.ndarray) -> list[list[int]]:
    """The sets of `frames` of one class that are linked by the scenes that they show."""
    pairs = [(a, b) for a, b in scenes if frames[a] and frames[b] and labels[a] == labels[b]]
    return [rows for rows in with_equal(connected(len(labels), pairs).tolist()) if len(rows) > 1]


def strays(looks: np.ndarray, labels: np.ndarray, sets: np.ndarray) -> Iterator[list[int]]:
    """A few frames are seldom a whole video. Pair each small set with the closest other frame."""
    partners = closest(looks, labels, sets)
    gaps = distances(looks, np.arange(len(looks)), partners)
    for rows in with_equal(sets.tolist()):
        row = rows[gaps[rows].argmin()]
        if len(rows) <= _SMALL and partners[row] >= 0:
            yield [row, partners[row]]
