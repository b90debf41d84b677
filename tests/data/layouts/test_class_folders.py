import json
import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from minidl.data import scan_folder
from minidl.data.yolo.export import read_export
from tests.data.samples import class_folders, save


def holding_classes(root, *folders, classes=("cat", "dog")):
    return class_folders(root, {f"{folder}/{name}": 2 for folder in folders for name in classes})


def summary(source, **options):
    found = scan_folder(source, **options)
    splits = [] if found.splits is None else found.splits.tolist()
    return found.class_names, len(found.paths), list(dict.fromkeys(splits))


@pytest.mark.parametrize(
    ("folders", "splits"),
    [
        (["training_set", "test_set"], ["train", "test"]),
        (["seg_train/seg_train", "seg_test/seg_test"], ["train", "test"]),
        (["train", "dev"], ["train", "validation"]),
        (["TrainImages", "valset", "Testing Data"], ["train", "validation", "test"]),
        (["train", "val", "eval"], ["train", "validation", "test"]),
        (["train/images", "holdout/images"], ["train", "test"]),
    ],
)
def test_splits_are_known_by_many_names(tmp_path, folders, splits):
    holding_classes(tmp_path, *folders)
    assert summary(tmp_path) == (["cat", "dog"], 4 * len(folders), splits)
    assert f"{folders[1].split('/')[0]}/ for {splits[1]}" in scan_folder(tmp_path).layout


def test_splits_may_lie_inside_the_classes(tmp_path):
    holding_classes(tmp_path, "cat", "dog", classes=("train", "test"))
    assert summary(tmp_path) == (["cat", "dog"], 8, ["train", "test"])


@pytest.mark.parametrize(
    "counts",
    [
        {"freight_train": 2, "test_tube": 2},
        {"bus": 2, "train/steam": 1, "train/electric": 1},
        {"mask": 2, "no_mask": 2},
        {"cat_images": 2, "dog_images": 2},
        {"a/day1": 1, "a/day2": 1, "b/day1": 1, "b/day2": 1},
        {"cat/siamese": 1, "cat/persian": 1, "dog/pug": 1, "dog/collie": 1},
    ],
)
def test_classes_that_look_like_something_else_stay_classes(tmp_path, counts):
    classes = sorted({name.split("/")[0] for name in counts})
    assert summary(class_folders(tmp_path, counts)) == (classes, 4, [])


def test_two_readings_are_shown_and_either_can_be_chosen(tmp_path):
    versions = ["color", "grayscale", "segmented"]
    holding_classes(tmp_path, *versions)
    both = r"(?s)two ways.*are cat, dog\..*color\..*are color, grayscale, segmented\..*--classes"
    with pytest.raises(ValueError, match=both):
        scan_folder(tmp_path)
    assert summary(tmp_path / "color") == (["cat", "dog"], 4, [])
    assert summary(tmp_path, class_names=versions) == (versions, 12, [])
    assert summary(tmp_path, sessions=True) == (versions, 12, [])


@pytest.mark.parametrize(
    ("extra", "remark"),
    [
        ("test/test", "no labels"),
        ("test/unknown", "no labels"),
        ("seg_pred/seg_pred", "not one of the splits"),
        ("train_augmented/cat", "not one of the splits"),
        ("train/train/cat", None),
    ],
)
def test_what_is_no_class_is_left_out_with_a_remark(tmp_path, extra, remark):
    class_folders(holding_classes(tmp_path, "train", "val"), {extra: 3})
    if remark is None:
        class_folders(tmp_path, {"train/train/dog": 3})
    assert summary(tmp_path) == (["cat", "dog"], 8, ["train", "validation"])
    (said,) = scan_folder(tmp_path).remarks
    assert (remark or "once more") in said and extra.split("/")[0] in said


def test_folders_without_photos_do_not_hide_the_classes(tmp_path):
    holding_classes(tmp_path, "images", "masks")
    (tmp_path / "meta").mkdir()
    assert summary(tmp_path) == (["cat", "dog"], 4, [])


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("{}.png", "masks/{}.png"),
        ("images/scan-{}.png", "masks/other{}.png"),
        ("fish/{}.png", "fish GT/{}.png"),
        ("scan ({}).jpg", "scan ({})_mask.png"),
        ("{}.png", "{}_mask_1.png"),
        ("{}.jpg", "{}.png"),
    ],
)
def test_masks_are_not_photos(tmp_path, photo, mask):
    for name in ("a", "b"):
        for number in range(2):
            save(tmp_path / name / photo.format(number))
            save(tmp_path / name / mask.format(number))
    found = scan_folder(tmp_path)
    assert found.paths[0] == tmp_path / "a" / photo.format(0) and len(found.paths) == 4
    assert "4 segmentation masks" in found.remarks[0]


def test_photos_of_face_masks_are_photos(tmp_path):
    for name in ("with/1_mask.jpg", "with/2_mask.jpg", "without/1.jpg", "without/2_no_mask.jpg"):
        save(tmp_path / name)
    assert summary(tmp_path) == (["with", "without"], 4, [])


def test_photos_that_only_share_a_name_are_no_masks(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    for name in ("a", "b"):
        Image.fromarray(noise).save(save(tmp_path / name / "1.jpg").with_suffix(".png"))
    assert summary(tmp_path) == (["a", "b"], 4, [])


def test_images_beside_their_masks_are_no_classes(tmp_path):
    with pytest.raises(ValueError, match="images and their masks"):
        scan_folder(class_folders(tmp_path, {"images": 2, "masks": 2}))


def test_files_of_unknown_endings_are_counted(tmp_path):
    class_folders(tmp_path, {"a": 1, "b": 1})
    for name in ("a/x.CR2", "b/x.jpeg_w=640", "b/photo", "b/notes.txt"):
        (tmp_path / name).touch()
    (remark,) = scan_folder(tmp_path).remarks
    assert "3 files" in remark and "x.CR2" in remark


COCO = json.dumps({"images": [], "annotations": [{"category_id": 1, "bbox": [0, 0, 4, 4]}]})
VOC = "<annotation><object><name>cat</name><bndbox></bndbox></object></annotation>"


@pytest.mark.parametrize(
    ("folders", "file", "content", "kind"),
    [
        (["train2017", "val2017"], "annotations/instances_val2017.json", COCO, "COCO"),
        (["train", "valid"], "train/_annotations.coco.json", COCO, "COCO"),
        (
            ["VOC2012/JPEGImages", "VOC2012/SegmentationClass"],
            "VOC2012/Annotations/0.xml",
            VOC,
            "VOC",
        ),
        (["images"], "images/0.xml", VOC, "VOC"),
    ],
)
def test_detection_data_is_recognised(tmp_path, folders, file, content, kind):
    class_folders(tmp_path, dict.fromkeys(folders, 2))
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(content, encoding="utf-8")
    for read in (scan_folder, read_export):
        with pytest.raises(ValueError, match=f"is detection data, in .*{kind}"):
            read(tmp_path)


def test_class_folders_may_come_with_boxes(tmp_path):
    holding_classes(tmp_path, "Images")
    (tmp_path / "Annotation/cat").mkdir(parents=True)
    (tmp_path / "Annotation/cat/0.xml").write_text(VOC, encoding="utf-8")
    assert summary(tmp_path) == (["cat", "dog"], 4, [])


def zip_in_code_page(path, pattern, word, encoding, with_unicode=False):
    """Python writes only UTF-8 names, so the bytes of `word` replace a stand-in afterwards."""
    stored = word.encode(encoding)
    with zipfile.ZipFile(path, "w") as archive:
        for name in pattern:
            member = zipfile.ZipInfo(name.format("X" * len(stored)))
            if with_unicode:
                checksum = zlib.crc32(name.format(word).encode(encoding))
                text = name.format(word).encode()
                member.extra = struct.pack("<HHBI", 0x7075, 5 + len(text), 1, checksum) + text
            archive.writestr(member, "")
    path.write_bytes(path.read_bytes().replace(b"X" * len(stored), stored))
    return path


@pytest.mark.parametrize(("word", "encoding"), [("猫咪", "gbk"), ("кошка", "cp866")])
def test_a_zip_in_a_code_page_is_not_guessed_at(tmp_path, word, encoding):
    classes = ["{}/1.png", "dog/1.png"]
    with pytest.raises(ValueError, match="Windows code page"):
        scan_folder(zip_in_code_page(tmp_path / "a.zip", classes, word, encoding))
    stated = zip_in_code_page(tmp_path / "b.zip", classes, word, encoding, with_unicode=True)
    assert scan_folder(stated).class_names == ["dog", word]
    harmless = zip_in_code_page(tmp_path / "c.zip", ["{}/a/1.png", "{0}/b/{0}.png"], word, encoding)
    assert scan_folder(harmless).class_names == ["a", "b"]
