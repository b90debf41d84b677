import tracemalloc

import numpy as np

from minidl.data.related.neighbours import nearest, unit


def test_few_rows_get_their_exact_neighbours_of_other_owners():
    vectors, owners = np.random.default_rng(0).normal(size=(300, 8)), np.arange(300) // 3
    cosines = np.where(owners[:, None] == owners, -2, unit(vectors) @ unit(vectors).T)
    np.testing.assert_array_equal(nearest(vectors, 3, owners)[0], np.argsort(-cosines)[:, :3])
    assert (nearest(vectors[:2], 3)[1][:, 1:] == -2).all()


def test_many_rows_find_their_close_partners_without_comparing_all_pairs():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(6000, 32)).repeat(2, axis=0) + rng.normal(0, 0.1, (12_000, 32))
    tracemalloc.start()
    neighbours, _ = nearest(vectors, 2, leaf=256)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6
    assert (neighbours[:, 0] == np.arange(12_000) ^ 1).mean() > 0.99
    assert (neighbours[:, 0] != neighbours[:, 1]).all()
