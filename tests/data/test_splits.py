from pathlib import PurePath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minidl.data.splits import SPLITS, group_names, shared_sources, stratified_split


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


def test_group_rules():
    paths = [PurePath("day1/08fd33_3_1_png.rf.6f25.jpg"), PurePath("day2/cup_final_frame0041.png")]
    assert group_names(paths, "folder") == ["day1", "day2"]
    assert group_names(paths, "prefix") == ["08fd33", "cup_final_frame"]
    assert group_names(paths, "^[^_]+") == ["08fd33", "cup"]
    assert group_names(paths, "_([^_]+)_") == ["3", "final"]
    for rule, message in (("cup", "nothing in 1 of 2"), ("*_", "no regular expression")):
        with pytest.raises(ValueError, match=message):
            group_names(paths, rule)


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ("match_01.jpg", "match_02.jpg", True),
        ("IMG_7_jpg.rf.aa.jpg", "IMG_7_jpg.rf.bb.jpg", True),
        ("IMG_7.jpg", "IMG_8.jpg", False),
        ("cat/cat_1.jpg", "cat/cat_2.jpg", False),
        ("cat/1.jpg", "dog/1.jpg", False),
    ],
)
def test_shared_videos_are_noticed_by_name(first, second, shared):
    assert bool(shared_sources([PurePath(first), PurePath(second)], ["train", "test"])) == shared
