import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minidl.data.yolo.description import find_description
from minidl.data.yolo.export import read_export
from minidl.data.yolo.labels import read_boxes
from tests.data.samples import YAML, class_folders, export

share = st.floats(0, 1)
corners = st.lists(st.tuples(share, share), min_size=3, max_size=6)


def boxes_of(folder, content, **options):
    (folder / "frame.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_boxes(folder / "frame.txt", 3, **options)


@given(
    st.lists(st.tuples(st.integers(0, 2), corners, st.booleans()), max_size=5),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from([" ", "\t", "  "]),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
)
def test_boxes_and_polygons_read_back_however_saved(tmp_path, objects, mark, space, newline):
    rows, expected = [], []
    for label, points, as_box in objects:
        low, high = np.min(points, axis=0), np.max(points, axis=0)
        numbers = [*(low + high) / 2, *(high - low)] if as_box else np.ravel(points)
        rows.append(space.join(map(str, [label, *numbers])))
        expected.append([label, *low, *high])
    found = boxes_of(tmp_path, mark + newline.join(rows))
    np.testing.assert_allclose(found, expected, atol=1e-12)


@settings(max_examples=200)
@given(
    st.binary(max_size=40)
    | st.lists(st.sampled_from([*"012\n#x", "0.5", "1.04", "-0.01", "nan", "1e999", "0,5"])).map(
        " ".join
    )
)
def test_any_file_gives_valid_boxes_or_names_itself(tmp_path, content):
    try:
        boxes = boxes_of(tmp_path, content)
    except ValueError as error:
        assert "frame.txt" in str(error)
    else:
        for label, left, top, right, bottom in boxes:
            assert label in (0, 1, 2) and 0 <= left <= right <= 1 and 0 <= top <= bottom <= 1


def test_small_overshoots_are_clipped_and_extras_dropped(tmp_path):
    assert boxes_of(tmp_path, "1.0 -0.01 0.5 1.04 0.5 0.5 1") == [(1, 0, 0.5, 1, 1)]
    box = [(0, 0.25, 0.25, 0.75, 0.75)]
    assert boxes_of(tmp_path, "0 .5 .5 .5 .5 0.93") == box
    assert boxes_of(tmp_path, "0 .5 .5 .5 .5 .1 .1 2 .9 .9 2", box_first=True) == box


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0 320 240 12 12", "320.*divide"),
        ("3 .5 .5 .1 .1", "class 3"),
        ("ball .5 .5 .1 .1", "'ball'"),
        ("0 0,5 0,5 0,1 0,1", "'0,5'"),
        ("0 .5 .5 .1", "3 numbers"),
        ("0 .5 .5 -.1 .1", "negative"),
    ],
)
def test_a_bad_row_is_refused_with_file_and_line(tmp_path, row, message):
    with pytest.raises(ValueError, match=rf"frame\.txt, line 3: .*{message}"):
        boxes_of(tmp_path, f"0 .5 .5 .1 .1\n\n{row}\n")


def splits_of(source):
    return [frame.split for frame in read_export(source).frames]


@pytest.mark.parametrize(
    ("paths", "layout"),
    [
        ("train: ../train/images\nval: ../valid/images\ntest: ../test/images", "{split}/{kind}"),
        ("train: /content/old/train/images\nval: /content/old/val/images", "{split}/{kind}"),
        ("train: C:\\old\\train\\images\nval: C:\\old\\Valid\\images\ntest:", "{split}/{kind}"),
        ("train: [train]\nvalid: valid/\ntest: null", "{split}/{kind}"),
        (
            "path: ../sets/x\ntrain: images/train\nval: images/val\ntest: test/images",
            "{kind}/{split}",
        ),
        ("path: inner\ntrain: images/train\nval: images/val", "inner/{kind}/{split}"),
        ("train: ../train/images\nval: ../valid/images", "{kind}/{split}"),
        ("train: list.txt\nval: images/valid", "{kind}/{split}"),
    ],
)
def test_images_are_found_beside_the_yaml(tmp_path, paths, layout):
    root = export(tmp_path / "a/b", {"train": 2, "valid": 1}, f"{paths}\nnames: [a, b]", layout)
    (root / "list.txt").write_bytes(
        b"./images/train/video0_0.png\r\ndata/images/train/video1_1.png"
    )
    packed = shutil.make_archive(tmp_path / "export", "zip", tmp_path / "a")
    for source in (root, root.parent, root / "data.yaml", packed):
        assert splits_of(source) == ["train", "train", "validation"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("names", ["[no, 1, é]", "\n  2: é\n  0: no\n  '1': 1"])
def test_names_stay_text(tmp_path, names, encoding):
    text = f"train: train/images\nnames: {names}\n".replace("\n", "\r\n")
    root = export(tmp_path, {"train": 1}, text.encode(encoding))
    assert read_export(root).class_names == {0: "no", 1: "1", 2: "é"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("names: !!python/object/apply:os.mkdir ['{}/made']", "not plain YAML.*python/object"),
        ("names: " + "[" * 600, "not plain YAML"),
        ("#" * 300_000, "limit"),
        ("- a list", "needs lines"),
        ("train: train/images", "name its classes"),
        ("train: elsewhere/images\nnames: [a, b]", "'elsewhere/images'"),
    ],
    ids=range(6),
)
def test_a_bad_yaml_gets_a_message(tmp_path, text, message):
    with pytest.raises((ValueError, OSError), match=message):
        read_export(export(tmp_path, {"train": 1}, text.format(tmp_path)))
    assert not (tmp_path / "made").exists()


def test_only_a_folder_may_point_elsewhere(tmp_path):
    outside = export(tmp_path / "outside", {"train": 1})
    (pointer := tmp_path / "pointer").mkdir()
    (pointer / "data.yaml").write_bytes(
        f"path: {outside}\ntrain: train/images\nnames: [a, b]".encode()
    )
    assert splits_of(pointer) == ["train"]
    with pytest.raises(FileNotFoundError, match="not there"):
        read_export(shutil.make_archive(pointer, "zip", pointer))


def test_empty_labels_are_background_and_missing_ones_are_counted(tmp_path):
    export(tmp_path, {"train": 3}, YAML.replace("valid/", "train/"))
    (tmp_path / "train/labels/video0_0.txt").write_bytes(b"")
    (tmp_path / "train/labels/video1_1.txt").unlink()
    found = read_export(tmp_path)
    assert [(frame.split, len(frame.boxes)) for frame in found.frames] == [
        ("train", 0),
        ("train", 2),
    ]
    assert (
        "1 frame(s) with no label file" in found.remarks[1]
        and "3 frame(s) twice" in found.remarks[2]
    )


def test_class_folders_are_no_export(tmp_path):
    (class_folders(tmp_path, {"a": 1}) / "environment.yml").write_bytes(b"name: mine")
    assert find_description(tmp_path) is None


def test_a_path_is_followed_as_written_before_it_is_looked_for(tmp_path):
    text = "train: ../train/images\nval: ../matchB/valid/images\nnames: [a, b]"
    own, other = (export(tmp_path / "set" / name, yaml=text) for name in ("matchA", "matchB"))
    found = read_export(own)
    places = {frame.split: frame.path.parents[2] for frame in found.frames}
    assert places == {"train": own, "validation": other}
    shutil.rmtree(other)
    assert "which is not there. They were read from" in read_export(own).remarks[0]


@pytest.mark.parametrize(
    ("names", "layout", "splits"),
    [
        ("classes.txt", "{kind}", ["train"] * 2),
        ("labels/classes.txt", "{kind}", ["train"] * 2),
        ("obj.names", "obj_{split}_data", ["train", "train", "validation"]),
        ("train/_darknet.labels", "{split}", ["train", "train", "validation"]),
        ("classes.txt", "{kind}/{split}", ["train", "train", "validation"]),
    ],
)
def test_a_list_of_names_does_for_a_yaml(tmp_path, names, layout, splits):
    counts = {"train": 2, "valid": 1} if "split" in layout else {"train": 2}
    root = export(tmp_path / "set", counts, layout=layout)
    (root / "data.yaml").unlink()
    (root / names).write_bytes(b"\xef\xbb\xbfplayer\r\nfoot ball\r\n\r\n")
    for source in (root, tmp_path, root / names):
        assert read_export(source).class_names == {0: "player", 1: "foot ball"}
        assert splits_of(source) == splits


def test_darknet_lists_its_splits(tmp_path):
    export(tmp_path, {"train": 2}, layout="obj").joinpath("data.yaml").unlink()
    (tmp_path / "obj.names").write_bytes(b"player\nball")
    (tmp_path / "train.txt").write_bytes(b"data/obj/video1_1.png")
    (tmp_path / "test.txt").write_bytes(b"data/obj/video0_0.png")
    assert splits_of(tmp_path) == ["train", "test"]


def with_rows(root, rows, yaml=YAML):
    export(root, {"train": len(rows)}, yaml)
    for file, row in zip(sorted(root.glob("train/labels/*")), rows, strict=True):
        file.write_text(row, encoding="utf-8")
    return root


@pytest.mark.parametrize(
    "tails",
    [
        ["0.91 1", "0.85 1"],
        ["0.91 1", "0.85 27"],
        ["0.91", "27"],
        [".7 .5 .93 .65 .45 .1", ".62 .35 .8 .75 .55 .99"],
        [".7 .5 2 .65 .45 1", "0 0 0 .75 .55 2"],
        [".7 .5 1 .65 .45 1", "0 0 0 .75 .55 1"],
    ],
)
def test_what_follows_a_box_is_no_polygon(tmp_path, tails):
    found = read_export(with_rows(tmp_path, [f"1 .7 .5 .2 .4 {tail}" for tail in tails]))
    np.testing.assert_allclose(
        [frame.boxes for frame in found.frames], [[[1, 0.6, 0.3, 0.8, 0.7]]] * 2
    )


def test_keypoints_without_visibility_are_told_from_polygons_or_refused(tmp_path):
    pose, corners = "1 .7 .5 .2 .4 .65 .4 .75 .6", "1 .3 .4 .35 .4 .35 .45 .3 .45"
    with pytest.raises(ValueError, match=r"two ways.*kpt_shape: \[2, 2\].*task: segment"):
        read_export(with_rows(tmp_path, [pose]))
    for row, line, box in [
        (pose, "kpt_shape: [2, 2]", [0.6, 0.3, 0.8, 0.7]),
        (pose, "task: segment", [0.2, 0.4, 0.75, 0.6]),
        (corners, "", [0.3, 0.4, 0.35, 0.45]),
    ]:
        (frame,) = read_export(with_rows(tmp_path, [row], YAML + line)).frames
        np.testing.assert_allclose(frame.boxes, [[1, *box]])


def test_label_files_that_are_all_empty_are_named_as_the_cause(tmp_path):
    with pytest.raises(ValueError, match=r"No label file .* holds a box: all 2 are empty"):
        read_export(with_rows(tmp_path, ["", "\n"]))
