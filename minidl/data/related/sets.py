"""Rows that belong together, as lists of rows or as a number for each row."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np


def with_equal(keys: Iterable[Hashable]) -> list[list[int]]:
    """The rows of each key, in the order in which the keys first come."""
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return list(rows.values())


def connected(count: int, sets: Iterable[Sequence[int]]) -> np.ndarray:
    """A number for each of `count` rows, such that the rows of each of `sets` share one."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = np.array([(rows[0], row) for rows in sets for row in rows[1:]], int).reshape(-1, 2)
    graph = coo_array((np.ones(len(links)), tuple(links.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1]
