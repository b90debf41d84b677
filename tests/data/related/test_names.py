from pathlib import PurePath

import pytest

from minidl.data.related.names import group_names


def test_group_rules():
    paths = [PurePath("day1/08fd33_3_1_png.rf.6f25.jpg"), PurePath("day2/cup_final_frame0041.png")]
    assert group_names(paths, "folder") == ["day1", "day2"]
    assert group_names(paths, "^[^_]+") == ["08fd33", "cup"]
    assert group_names(paths, "_([^_]+)_") == ["3", "final"]
    for rule, message in (("cup", "nothing in 1 of 2"), ("*_", "no regular expression")):
        with pytest.raises(ValueError, match=message):
            group_names(paths, rule)


@pytest.mark.parametrize(
    ("prefix", "endings"),
    [
        ("cam-{}", ["_00007_jpeg_jpg.rf.a1", "_00008_jpeg_jpg.rf.b2", "_00009_png_jpg.rf.c3"]),
        ("{}_sweep", ["_-30", "_30", "_original", "_noisy", "_bright_2"]),
        ("{}_sweep", ["_original", "_flipped", "_rot30"]),
        ("08fd3{}", ["_3_1_png.rf.6f25", "_4_10_png.rf.77aa"]),
        ("match{}_cam2", ["_0041", "_0042"]),
        ("cup{}_frame", ["0041", "0042"]),
        ("video_{}", ["_0041", "_0042"]),
        ("IMG_004{}", ["", "_1", "_flip", "_jpg.rf.0a"]),
        ("final{}_mp4", ["-12_jpg.rf.aa", "-13_jpg.rf.bb_jpg.rf.cc"]),
    ],
)
def test_the_prefix_rule_finds_each_source(prefix, endings):
    sources = [prefix.format(number) for number in range(6) for _ in endings]
    paths = [PurePath(f"{prefix.format(n)}{ending}.jpg") for n in range(6) for ending in endings]
    assert group_names(paths, "prefix") == sources


@pytest.mark.parametrize("rule", ["prefix", ".*"])
@pytest.mark.parametrize("name", ["IMG_{:04}.jpg", "{}.jpg", "cat.{}.jpg"])
def test_a_rule_that_groups_next_to_nothing_is_refused(rule, name):
    paths = [
        PurePath(name.format(number)) for number in range(20)
    ] * 2  # as two classes number them
    with pytest.raises(ValueError, match="next to nothing together: it makes 20 groups of 20"):
        group_names(paths, rule)
