"""Each vector's nearest others, in a time that grows little faster than their number."""

from collections.abc import Iterator

import numpy as np


def unit(rows: np.ndarray) -> np.ndarray:
    """Rows of length 1, whose products are cosines."""
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), np.float32(1e-6))


def nearest(
    vectors: np.ndarray, count: int, owners: np.ndarray | None = None, leaf: int = 1024
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `count` nearest other rows by cosine, and the cosines: (N, count), best first.

    Rows with the same number in `owners` are not neighbours. A missing neighbour has cosine -2.
    Up to 4 × `leaf` rows, every pair is compared. Beyond that the rows are halved by random planes
    until `leaf` are left, and compared within those parts (a random projection forest). Close rows
    are seldom parted in all four tries.
    """
    x, rng = unit(vectors.astype(np.float32, copy=False)), np.random.default_rng(0)
    owners = np.arange(len(x)) if owners is None else owners
    neighbours = np.zeros((len(x), count), np.intp)
    cosines = np.full((len(x), count), -2, np.float32)
    tries, leaf = (1, len(x)) if len(x) <= 4 * leaf else (4, leaf)
    for rows in (rows for _ in range(tries) for rows in _parts(x, np.arange(len(x)), leaf, rng)):
        part, at = x[rows], np.arange(len(rows))
        block = part @ part.T.copy()
        block[owners[rows, None] == owners[rows]] = -2
        found, closeness = np.tile(neighbours[rows], 2), np.tile(cosines[rows], 2)
        for rank in range(count, 2 * count):  # for so few, quicker than a partial sort
            best = block.argmax(axis=1)
            found[:, rank], closeness[:, rank] = rows[best], block[at, best]
            block[at, best] = -2
            known = (found[:, :count] == found[:, rank, None]) & (closeness[:, :count] > -2)
            closeness[known.any(axis=1), rank] = -2
        kept = at[:, None], np.argsort(-closeness, axis=1, kind="stable")[:, :count]
        neighbours[rows], cosines[rows] = found[kept], closeness[kept]
    return neighbours, cosines


def _parts(
    x: np.ndarray, rows: np.ndarray, leaf: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    if len(rows) > leaf:
        # The line between two of the rows tends to run along the rows' greatest spread.
        first, second = x[rng.choice(rows, 2)]
        order = np.argpartition(x.take(rows, axis=0) @ (first - second), len(rows) // 2)
        for half in np.array_split(rows[order], [len(rows) // 2]):
            yield from _parts(x, half, leaf, rng)
    elif len(rows):
        yield rows
