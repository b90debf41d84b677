"""Finding the images that belong on one side of a split: copies, variants and look-alikes.

A *copy* is proven, by its pixels or by its Roboflow name, and is worth telling the user about. A
*look-alike* is merely closer to another image than anything else is. It costs little to keep it
with its partner, and that catches the variants that could not be proven.
"""

import hashlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from minidl.data.related.alignment import SIDE, same_picture, thumbnails

_SIMILARITIES_AT_ONCE = 1 << 23
_CROWD = 24  # an image's 24th nearest neighbour shows how close unrelated images come to it
_LINKS_EACH = 4
_STANDS_OUT = 0.34  # a look-alike covers this share of the way from that crowd to identity
_SAME_OUTLINE = 0.97


class Link(NamedTuple):
    """Two rows, and how they are related."""

    first: int
    second: int
    kind: str  # "identical", "same source", "near-duplicate" or "look-alike"


@dataclass(frozen=True)
class Related:
    """`copies` are just enough links to connect each set of copies; the rest are implied."""

    copies: list[Link]
    look_alikes: list[Link]  # the closest first
    copy_sets: np.ndarray  # for each image, a number that it shares with its copies

    def groups(self, labels: np.ndarray, sessions: Sequence[Hashable] | None = None) -> np.ndarray:
        """A number for each image, such that related images, and those of a session, share one.

        Frames of one long video chain into a group that no split could divide. So near-duplicates
        join only up to a third of their class, and look-alikes, being unproven, up to much less.
        """
        from scipy.cluster.hierarchy import DisjointSet

        sets, class_sizes = DisjointSet(range(len(labels))), np.bincount(labels)
        for first, second in _equal_keys(sessions or ()):
            sets.merge(first, second)
        for first, second, kind in self.copies + self.look_alikes:
            size = class_sizes[labels[[first, second]]].max()
            limits = {"near-duplicate": size / 3, "look-alike": min(size / 6, max(8, size / 16))}
            room = limits.get(kind, np.inf)
            if sets.subset_size(first) + sets.subset_size(second) <= room:
                sets.merge(first, second)
        return _numbered([sets[row] for row in range(len(labels))])


def find_related(
    images: np.ndarray,
    labels: np.ndarray,
    shapes: np.ndarray,
    sources: Sequence[Hashable],
    descriptors: np.ndarray | None = None,
) -> Related:
    """Relate uint8 `images` (N, side, side, 3), whose files had the `shapes` (N, 2).

    Images with equal `sources` are copies by name. Pixels alone find copies that were resized,
    re-encoded, brightened, mirrored or turned by quarters. A pretrained network's `descriptors`
    (N, D) find the other variants. Memory grows with N, and the search's time with N².
    """
    from scipy.cluster.hierarchy import DisjointSet

    sets, copies, look_alikes = DisjointSet(range(len(images))), [], []
    digests = [hashlib.sha256(np.ascontiguousarray(image).data).digest() for image in images]
    for kind, keys in (("identical", digests), ("same source", sources)):
        copies += [Link(*pair, kind) for pair in _equal_keys(keys) if sets.merge(*pair)]

    small, textured = thumbnails(images), shapes.min(axis=1) >= SIDE
    distinct = np.unique(_numbered(digests), return_index=True)[1]
    alike = [] if descriptors is None else _standing_out(descriptors[distinct])
    candidates = dict.fromkeys(alike, True)
    for pair in _same_outline(small[distinct]):
        candidates.setdefault(pair, False)
    for pair, is_alike in candidates.items():
        first, second = distinct[list(pair)].tolist()
        if sets.connected(first, second):
            continue
        if same_picture(small[first], small[second], textured[first] and textured[second]):
            sets.merge(first, second)
            copies.append(Link(first, second, "near-duplicate"))
        elif is_alike and labels[first] == labels[second]:
            look_alikes.append(Link(first, second, "look-alike"))
    look_alikes = [link for link in look_alikes if not sets.connected(*link[:2])]
    return Related(copies, look_alikes, _numbered([sets[row] for row in range(len(images))]))


def _standing_out(descriptors: np.ndarray) -> list[tuple[int, int]]:
    """The pairs that are much more alike than either is to the crowd, the closest first.

    Whitening plays down what many images share (class, lighting), and leaves what is particular to
    one. Few images give a poor covariance, so it is damped by D / N.
    """
    count, width = descriptors.shape
    if count < 6:
        return []
    x = descriptors - descriptors.mean(axis=0)
    x /= np.maximum(x.std(axis=0), 1e-6)
    variances, directions = np.linalg.eigh(x.T @ x / count)
    x = x @ (directions / np.sqrt(variances + 0.2 + 3 * width / count)).astype(np.float32)
    neighbours, similarities = nearest(x, min(_CROWD, 5 + count // 8))
    near = neighbours[:, :_LINKS_EACH]
    crowd = (similarities[:, -1:] + similarities[near, -1]) / 2
    lead = (similarities[:, :_LINKS_EACH] - crowd) / np.maximum(1 - crowd, 1e-3)
    return _pairs(near, lead, _STANDS_OUT)


def _same_outline(small: np.ndarray) -> list[tuple[int, int]]:
    """Pairs with like cosine spectra, whose magnitudes no mirroring or quarter turn changes."""
    from scipy.fft import dct

    if len(small) < 2:
        return []
    waves = np.arange(12)
    basis = dct(np.eye(SIDE, dtype=np.float32), axis=0, norm="ortho")[waves]
    spectra = np.abs([basis @ image.mean(axis=2, dtype=np.float32) @ basis.T for image in small])
    spectra *= np.hypot(waves[:, None], waves)  # or the few slowest waves would decide alone
    turned, upper = spectra.swapaxes(1, 2), waves[:, None] <= waves
    outlines = np.where(upper, spectra + turned, np.abs(spectra - turned))
    return _pairs(*nearest(outlines.reshape(len(small), -1), min(2, len(small) - 1)), _SAME_OUTLINE)


def nearest(vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `count` nearest other rows by cosine, and the cosines: (N, count), best first."""
    x = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    neighbours = np.empty((len(x), count), np.intp)
    similarities = np.empty((len(x), count), np.float32)
    step = max(1, _SIMILARITIES_AT_ONCE // len(x))
    for start in range(0, len(x), step):
        block = x[start : start + step] @ x.T
        np.fill_diagonal(block[:, start:], -2)
        rows = np.arange(len(block))
        for rank in range(count):  # for so few, quicker than a partial sort
            best = block.argmax(axis=1)
            neighbours[start + rows, rank] = best
            similarities[start + rows, rank] = block[rows, best]
            block[rows, best] = -2
    return neighbours, similarities


def _pairs(neighbours: np.ndarray, scores: np.ndarray, above: float) -> list[tuple[int, int]]:
    rows, ranks = np.nonzero(scores > above)
    order = np.argsort(-scores[rows, ranks], kind="stable")
    pairs = np.sort(np.column_stack([rows, neighbours[rows, ranks]])[order])
    return list(dict.fromkeys(map(tuple, pairs.tolist())))


def _equal_keys(keys: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """(first row with a key, later row with that key)."""
    first: dict[Hashable, int] = {}
    return ((first[key], row) for row, key in enumerate(keys) if first.setdefault(key, row) != row)


def _numbered(keys: Sequence[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
