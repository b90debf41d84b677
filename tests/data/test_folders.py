import shutil
import sys
import zipfile

import numpy as np
import pytest

from minidl.data import ImageSet, scan_folder, synthetic, zips
from tests.data.samples import class_folders, export, save


def listing(folder):
    return folder.class_names, folder.labels.tolist(), folder.splits.tolist()


@pytest.mark.parametrize("names", [("train", "val", "test"), ("Training", "Valid", "Test")])
@pytest.mark.parametrize("packing", ["plain", "wrapped", "zip"])
def test_every_packing_gives_the_same_result(tmp_path, names, packing):
    train, valid, test = names
    counts = {f"{train}/a": 2, f"{train}/b": 1, f"{valid}/b": 1, f"{test}/a": 1}
    source = class_folders(tmp_path / "outer/photos", counts)
    for litter in ("__MACOSX/photos/a/x.png", f"photos/{train}/a/.ipynb_checkpoints/x.png"):
        save(tmp_path / "outer" / litter)
    for name in ("._0.png", ".DS_Store", "Thumbs.db", "notes.txt"):
        (source / train / "a" / name).write_bytes(b"litter")
    if packing != "plain":
        source = source.parent
    if packing == "zip":
        source = shutil.make_archive(tmp_path / "photos", "zip", source)
    folder = scan_folder(source)
    assert listing(folder) == (["a", "b"], [0, 0, 1, 1, 0], ["train"] * 3 + ["validation", "test"])
    assert not folder.remarks


def test_names_stay_text_in_any_script(tmp_path):
    for name in ("10/a.JPG", "2/[a] b.jfif", "猫/é.webp", "train/a.tif", "cafe\u0301/deep/a.png"):
        save(tmp_path / name)
    folder = scan_folder(tmp_path)
    assert folder.class_names == ["10", "2", "café", "train", "猫"]
    assert folder.labels.tolist() == [0, 1, 2, 3, 4] and folder.splits is None
    assert [p.parent.name for p in scan_folder(tmp_path, ["猫", "2"]).paths] == ["猫", "2"]


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ({"cat": 3, "dog": 0}, "'dog'.*no readable images"),
        ({"cat": 3}, "single class 'cat'"),
        ({"cat": 9, "dog": 2}, "'dog' has 2 image"),
        (
            {"train/a": 3, "train/b": 3, "val/c": 1},
            "'c' has images in validation but none in train",
        ),
        ({"train": 3, "val": 3}, "no class folders inside"),
        ({".": 3}, "no class folders"),
    ],
)
def test_data_that_cannot_be_learned_is_refused_by_name(tmp_path, counts, message):
    with pytest.raises(ValueError, match=message):
        ImageSet.from_folder(class_folders(tmp_path, counts), 4)


def test_classes_may_have_the_names_of_splits(tmp_path):
    folder = scan_folder(class_folders(tmp_path, {"match": 1, "test": 1, "training": 1}))
    assert folder.class_names == ["match", "test", "training"] and folder.splits is None


def test_what_is_left_out_is_said(tmp_path):
    class_folders(tmp_path, {"train/a": 5, "train/b": 5, "test": 2, "extra": 1})
    (tmp_path / "train/a/bad.jpg").touch()
    images = ImageSet.from_folder(tmp_path, 4)
    assert images.counts() == {"train": [4, 4], "validation": [1, 1]}
    assert [
        word in remark
        for word, remark in zip(["2 image", "extra", "bad.jpg"], images.remarks, strict=True)
    ] == [True] * 3


def test_sub_folders_group_across_classes(tmp_path):
    class_folders(tmp_path, {"a/monday/am": 1, "a/monday/pm": 1, "b/friday": 1, "b/monday": 1})
    assert scan_folder(tmp_path).groups("folder") == ["monday", "monday", "friday", "monday"]


@pytest.mark.skipif("sys.platform == 'win32'")
def test_a_circle_of_links_ends(tmp_path):
    class_folders(tmp_path, {"a": 1, "b": 1})
    (tmp_path / "a/again").symlink_to(tmp_path / "a")
    assert len(scan_folder(tmp_path).paths) == 2


def zip_of(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_zips_from_windows_and_macos(tmp_path):
    path = zip_of(tmp_path / "a.zip", {"p\\": "", "p\\dog\\1.png": "", "p/cafXX/1.png": ""})
    path.write_bytes(path.read_bytes().replace(b"cafXX", "café".encode()))  # UTF-8, not flagged
    assert scan_folder(path).class_names == ["café", "dog"]


@pytest.mark.parametrize(
    "name", ["../out.png", "a/../../out.png", "..\\out.png", "{}", "C:out.png"]
)
def test_a_member_cannot_leave_the_zip(tmp_path, monkeypatch, name):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    path = zip_of(tmp_path / "a.zip", {"a/1.png": "", name.format(tmp_path / "out.png"): ""})
    with pytest.raises(ValueError, match="points outside"):
        scan_folder(path)
    assert not list(tmp_path.rglob("*.png"))


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_ENTRIES", 1, "2 entries"),
        ("MAX_UNPACKED_BYTES", 99, "unpack to"),
        ("_SMALL_BYTES", 99, "100 times"),
    ],
)
def test_zip_limits(tmp_path, monkeypatch, limit, value, message):
    monkeypatch.setattr(zips, limit, value)
    with pytest.raises(ValueError, match=message):
        scan_folder(zip_of(tmp_path / "a.zip", {"a/1.png": bytes(10**6), "b/1.png": ""}))


def test_a_damaged_zip_gets_a_message(tmp_path):
    whole = zip_of(tmp_path / "a.zip", {"a/1.png": "pixels"}, zipfile.ZIP_STORED).read_bytes()
    for name, content in {
        "cut": whole[:-30],
        "changed": whole.replace(b"pixels", b"pixelz"),
    }.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            scan_folder(tmp_path / name)


def test_written_sets_read_back_and_replace_only_themselves(tmp_path):
    synthetic.batters((3, 1, 1), 16).write(tmp_path / "set")
    balls = synthetic.ball_crops((2, 1, 1), 16)
    again = ImageSet.from_folder(balls.write(tmp_path / "set"), 16, class_names=balls.class_names)
    order = np.argsort(again.names)
    assert np.array_equal(again.images[order], balls.images) and not again.remarks
    assert np.array_equal(again.labels[order], balls.labels)
    assert [path.name for path in tmp_path.iterdir()] == ["set"]
    assert not (tmp_path / "set/train/sweep").exists()

    mine = save(tmp_path / "set/train/ball/mine.png")
    with pytest.raises(FileExistsError, match=r"mine\.png"):
        balls.write(tmp_path / "set")
    assert mine.exists()


def test_synthetic_sets_follow_their_seed():
    balls = synthetic.ball_crops(size=16)
    assert balls.counts() == {"train": [300, 300], "validation": [80, 80], "test": [80, 80]}
    assert len(np.unique(balls.images.reshape(920, -1), axis=0)) == 920
    white = (balls.images.min(axis=3) > 170).any(axis=(1, 2))
    assert white[balls.labels == 1].mean() > 0.98 and 0.1 < white[balls.labels == 0].mean() < 0.6
    first, same, other = (synthetic.batters((1,), 32, seed, no_shot=True) for seed in (1, 1, 2))
    assert first.class_names[-1] == "no_shot" and first.images.shape == (6, 32, 32, 3)
    assert np.array_equal(first.images, same.images) and (first.images != other.images).any()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_class_name_that_is_not_utf_8_becomes_text(tmp_path):
    class_folders(tmp_path, {"cafe": 1, "tea": 1})
    (tmp_path / "cafe").rename(tmp_path / "caf\udce9")
    found = scan_folder(tmp_path)
    assert found.class_names == ["caf\\udce9", "tea"]
    assert all(path.is_file() for path in found.paths)


@pytest.mark.parametrize("layout", ["{split}/{kind}", "{kind}/{split}"])
def test_a_yolo_export_is_not_taken_for_the_classes_images_and_labels(tmp_path, layout):
    for source in (export(tmp_path, layout=layout), tmp_path / "data.yaml"):
        with pytest.raises(ValueError, match="minidl crops"):
            scan_folder(source, strict=False)
