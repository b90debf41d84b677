"""Copies under unrelated names stay on one side, whichever reader makes the split."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import minidl
from minidl.data import ImageSet
from minidl.data.crops import cut_crops
from minidl.utils import image_dataset_from_directory
from tests.data.samples import class_folders, export, save
from tests.workflow.photos import photo, write_classes


def add_copies(paths):
    """Beside `7.png`: `7a.png`, its bytes; `7b.jpg`, re-encoded; `7c`, mirrored; `7d`, turned."""
    for path in list(paths):
        shutil.copy(path, path.with_stem(f"{path.stem}a"))
        with Image.open(path) as image:
            image.save(path.with_name(f"{path.stem}b.jpg"), quality=80)
            ImageOps.mirror(image).save(path.with_stem(f"{path.stem}c"))
            image.rotate(90, expand=True).save(path.with_stem(f"{path.stem}d"))


@pytest.fixture(scope="module")
def copied(tmp_path_factory):
    root = write_classes(tmp_path_factory.mktemp("copied"), {"x": 8, "y": 8})
    add_copies(root.glob("*/*"))
    return root


@pytest.mark.parametrize("seed", [None, 1, 2])
def test_validation_split_keeps_copies_together_at_any_size(copied, seed):
    options = {"validation_split": 0.25, "seed": seed}
    parts = [
        image_dataset_from_directory(copied, subset=subset, image_size=size, **options)
        for subset, size in (("training", 8), ("validation", 16))
    ]
    train, valid = ({path[:-4].rstrip("abcd") for path in part.file_paths} for part in parts)
    assert (len(train), len(valid), train & valid) == (12, 4, set())


def test_an_image_set_keeps_copies_together(copied):
    found = ImageSet.from_folder(copied, 8)
    originals = [name.rstrip("abcd") for name in found.names]
    assert len(set(zip(found.labels, originals, found.splits, strict=True))) == 16
    assert not found.remarks and len(set(found.groups_of("validation"))) == 2


def test_the_cropper_keeps_copies_of_a_frame_together(tmp_path):
    export(tmp_path, {"train": 0})
    rng, images = np.random.default_rng(0), tmp_path / "train/images"
    for number in range(10):
        photo(rng).save(images / f"{number}.png")
    add_copies(images.iterdir())
    for path in images.iterdir():
        (tmp_path / f"train/labels/{path.stem}.txt").write_bytes(b"1 0.2 0.2 0.05 0.05")
    found = cut_crops(tmp_path, size=8, training_views=1)
    assert (
        len({(name[0], split) for name, split in zip(found.names, found.splits, strict=True)}) == 10
    )


def test_copies_across_given_splits_are_left_out(tmp_path, capsys):
    photos, frames = tmp_path / "photos", export(tmp_path / "frames")
    for seed, split in enumerate(("train", "val")):
        write_classes(photos / split, {"x": 3, "y": 3}, seed)
    image_dataset_from_directory(photos, subset="both")
    assert "leaves out" not in capsys.readouterr().err
    shutil.copy(photos / "train/x/0.png", photos / "val/x/1.png")
    shutil.copy(frames / "train/images/video0_0.png", frames / "valid/images/video101_101.png")
    assert len(image_dataset_from_directory(photos, subset="validation").file_paths) == 5
    assert "leaves out 1 of the 6 validation images" in capsys.readouterr().err
    for found, counts in ((ImageSet.from_folder(photos, 8), [2, 3]), (cut_crops(frames), [3, 3])):
        assert found.counts()["validation"] == counts
        assert found.remarks[-1].startswith("The score leaves out 1 of the")


@pytest.mark.parametrize(
    ("size", "edit", "names"),
    [
        (8, lambda image: image, ("0", "other")),
        (32, lambda image: ImageOps.mirror(image.resize((50, 50))), ("0", "other")),
        (96, lambda image: image.rotate(20, Image.Resampling.BILINEAR), ("0", "other")),
        (8, lambda image: photo(np.random.default_rng(9)), ("clip7_01", "clip7_02")),
    ],
)
def test_fit_reports_what_two_folders_share(tmp_path, capsys, size, edit, names):
    model = minidl.Sequential([minidl.layers.Flatten(), minidl.layers.Dense(2, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy", engine="numpy")
    folders = [write_classes(tmp_path / str(seed), {"x": 3, "y": 3}, seed) for seed in (0, 1)]

    def remarks():
        train, valid = (image_dataset_from_directory(one, image_size=size) for one in folders)
        model.fit(train, validation_data=valid, verbose=0)
        return capsys.readouterr().err

    assert "too high" not in remarks()
    original, copy = (one / "x" / f"{name}.png" for one, name in zip(folders, names, strict=True))
    edit(Image.open((folders[0] / "x" / "0.png").rename(original))).save(copy)
    said = remarks()
    assert "At least 1 of the 7 validation" in said and f"{copy} and {original}," in said


def test_a_class_of_one_picture_is_divided_with_a_remark(tmp_path, capsys):
    for number in range(20):
        save(tmp_path / "ab"[number % 2] / f"{number}.png", (number % 2, 0, 0))
    train, valid = image_dataset_from_directory(tmp_path, validation_split=0.2, subset="both")
    assert (len(train.file_paths), len(valid.file_paths)) == (16, 4)
    assert "not a score on new sources" in capsys.readouterr().err


def test_unreadable_files_are_no_copies_and_a_small_share_is_explained(tmp_path, capsys):
    class_folders(tmp_path, {"a": 4, "b": 4})
    with pytest.raises(ValueError, match=r"of the 8 files .* leaves none for validation"):
        image_dataset_from_directory(tmp_path, validation_split=0.1, subset="both")
    valid = image_dataset_from_directory(tmp_path, validation_split=0.15, subset="validation")
    absent = "ab".replace(Path(valid.file_paths[0]).parent.name, "")
    assert f"Class {absent!r} has 4 file(s), and none is for validation" in capsys.readouterr().err
    for number in range(12):
        (tmp_path / f"a/empty{number}.jpg").touch()
    image_dataset_from_directory(tmp_path, validation_split=0.5, subset="both")
    assert "copies" not in capsys.readouterr().err.replace(str(tmp_path), "")


def test_masks_take_the_split_of_their_images(tmp_path):
    folders = [write_classes(tmp_path / str(seed), {"all": 23}, seed) for seed in (0, 1)]
    options = {"labels": None, "validation_split": 0.3, "subset": "validation", "seed": 4}
    images, masks = (
        [Path(path).name for path in image_dataset_from_directory(one, **options).file_paths]
        for one in folders
    )
    assert images == masks


def test_the_sessions_of_a_table_stay_whole(tmp_path):
    paths = sorted(write_classes(tmp_path, {"x": 20, "y": 20}).glob("*/*"))
    days = {path: f"day{int(path.stem) % 5}" for path in paths}
    rows = [f"{path},{path.parent.name},{days[path]}" for path in paths]
    (table := tmp_path / "labels.csv").write_text("\n".join(["path,label,session", *rows]))
    found = ImageSet.from_folder(table, 8)
    sides = {(int(name) % 5, split) for name, split in zip(found.names, found.splits, strict=True)}
    assert len(sides) == 5
    valid = image_dataset_from_directory(table, validation_split=0.2, subset="validation")
    assert len({days[Path(path)] for path in valid.file_paths}) == 1
