import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minidl.data.splits import SPLITS, assign_folds, stratified_split


@given(st.lists(st.integers(3, 200), min_size=1, max_size=5), st.integers(0, 99))
def test_each_class_is_divided_in_the_given_shares(counts, seed):
    labels = np.repeat(np.arange(len(counts)), counts)
    splits = stratified_split(labels, seed=seed)
    for split, share in zip(SPLITS, (0.7, 0.15, 0.15), strict=True):
        held = np.bincount(labels[splits == split], minlength=len(counts))
        assert held.min() >= 1 and np.abs(held - share * np.array(counts)).max() <= 1.5


@given(st.integers(0, 999), st.booleans())
def test_groups_stay_whole(seed, across_classes):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(60), rng.integers(1, 12, 60))
    labels = rng.integers(0, 3, len(groups)) if across_classes else groups % 3
    splits = stratified_split(labels, groups=groups, seed=seed)
    assert len(set(zip(groups, splits, strict=True))) == 60
    assert len(set(zip(labels, splits, strict=True))) == 9
    assert abs(np.mean(splits == "train") - 0.7) < 0.05


def test_the_seed_decides():
    first, same, other = (stratified_split([0, 1] * 30, (0.5, 0.5), seed=s) for s in (1, 1, 2))
    assert (first == same).all() and (first != other).any() and "test" not in first


def test_impossible_splits_are_explained():
    with pytest.raises(ValueError, match=r"'dog' has 4 image\(s\) in 2 group"):
        stratified_split([0, 0, 0, 1, 1, 1, 1], groups="abcddee", class_names=["cat", "dog"])
    with pytest.raises(ValueError, match="add up to 1"):
        stratified_split([0] * 9, (70, 15, 15))


@pytest.mark.parametrize("seed", range(10))
def test_the_others_keep_their_side_when_a_few_are_added_removed_or_relabelled(seed):
    rng, names = np.random.default_rng(seed), np.arange(183)
    labels = names % 3
    before = stratified_split(labels[:180], groups=names[:180], seed=seed)
    changed = rng.choice(180, 6, replace=False)
    labels[changed[:3]] = (labels[changed[:3]] + 1) % 3
    kept = np.setdiff1d(names, changed[3:])
    after = stratified_split(labels[kept], groups=kept, seed=seed)
    assert (after[:177] == before[kept[:177]]).mean() >= 0.95


def test_a_large_group_trains_and_each_split_gets_one_of_the_others():
    groups = ["long"] * 60 + ["a", "b"] * 20
    for seed in range(5):
        splits = stratified_split([0] * 100, groups=groups, seed=seed)
        assert (splits[0], {*splits[-2:]}) == ("train", {"validation", "test"})


def test_folds_hold_whole_groups_of_every_class_and_hold_still():
    groups = np.arange(300).repeat(2)
    folds = assign_folds(groups % 3, groups.tolist(), 5, seed=0)
    assert (folds[::2] == folds[1::2]).all()
    assert np.unique([groups % 3, folds], axis=1, return_counts=True)[1].tolist() == [40] * 15
    fewer = assign_folds(groups[6:] % 3, groups[6:].tolist(), 5, seed=0)
    assert (fewer == folds[6:]).mean() > 0.95
