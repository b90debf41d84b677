from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from minidl.data import ImageSet, crops, read_image
from minidl.data.crops import cut_crops
from tests.data.samples import YAML, export


def white(images):
    return images[..., 2] > 127


@pytest.mark.parametrize("seed", range(3))
def test_only_positives_hold_a_ball_and_crops_keep_their_split(tmp_path, seed):
    found = cut_crops(export(tmp_path), seed=seed, training_views=4)
    assert found.class_names == ["no_ball", "ball"] and found.images.shape[1:] == (64, 64, 3)
    assert found.counts() == {"train": [24, 24], "validation": [4, 4], "test": [2, 2]}
    balls, others = found.images[found.labels == 1], found.images[found.labels == 0]
    assert np.abs(white(balls).any(axis=1).sum(axis=1) - 64 / 3).max() < 3
    assert len({tuple(np.argwhere(ball)[0]) for ball in white(balls)}) > 10  # not always centred
    assert others[..., 2].max() == 0
    assert 0.5 <= (others[..., 0] > 127).any(axis=(1, 2)).mean() < 0.85
    grass = {"train": 100, "validation": 110, "test": 120}
    for image, split in zip(others, found.splits[found.labels == 0], strict=True):
        assert image[..., 1].max() in (grass[split], 0)
    assert np.array_equal(found.images, cut_crops(tmp_path, seed=seed, training_views=4).images)


def test_negatives_have_the_sizes_of_the_positives(tmp_path):
    scenes, _ = crops.read_scenes(export(tmp_path), "ball", "--ball-class")
    planned = crops._plan(scenes, 2, np.random.default_rng(0))
    windows = [window for scene in scenes for window in planned[scene]]
    sides = [
        sorted(w.side for w in windows if (w.kind == "ball") == ball) for ball in (True, False)
    ]
    assert sides[0] == sides[1] and len(set(sides[0])) > 2


def test_a_ball_in_the_corner_stays_round(tmp_path):
    export(tmp_path)
    frame = Image.new("RGB", (200, 100), "green")
    ImageDraw.Draw(frame).ellipse((190, 0, 199, 9), "white")
    frame.save(tmp_path / "valid/images/corner.png")
    (tmp_path / "valid/labels/corner.txt").write_bytes(b"1 0.975 0.05 0.05 0.1")
    found = cut_crops(tmp_path)
    [image] = found.images[np.char.startswith(found.names, "corner") & (found.labels == 1)]
    rows, columns = np.nonzero(white(image))
    assert (rows.min(), columns.max()) == (0, 63) and abs(np.ptp(rows) - np.ptp(columns)) <= 1


@pytest.mark.parametrize("group_by", [None, "^[^_]+"])
def test_crops_come_from_splits_that_share_no_video(tmp_path, group_by):
    found = cut_crops(export(tmp_path, videos=6), group_by=group_by)
    videos = {(name[:6], split) for name, split in zip(found.names, found.splits, strict=True)}
    assert len(videos) == 6 and len(found.counts()) == 3
    assert group_by or "6 of its 6 validation and test frames are related" in found.remarks[-1]


def test_an_export_of_one_video_keeps_its_splits_and_says_what_they_are_worth(tmp_path):
    found = cut_crops(export(tmp_path, videos=1))
    assert found.counts()["validation"] == [4, 4]
    assert found.caveats["validation"][0].startswith("This is not a score on new images")


def test_a_large_export_needs_fewer_views(tmp_path, monkeypatch):
    assert cut_crops(export(tmp_path)).counts()["train"] == [48, 48]
    monkeypatch.setattr(crops, "_ENOUGH_POSITIVES", 6)
    assert cut_crops(tmp_path).counts()["train"] == [6, 6]


def test_an_export_without_validation_gets_one(tmp_path):
    found = cut_crops(export(tmp_path, {"train": 10}), training_views=1)
    assert found.counts() == {"train": [8, 8], "validation": [2, 2]}


def test_frames_without_a_ball_are_not_what_a_new_split_validates_on(tmp_path):
    export(tmp_path, {"train": 20}, videos=20)
    for path in sorted(tmp_path.glob("train/labels/*"))[3:]:
        path.write_bytes(b"")
    for seed in range(3):
        found = cut_crops(tmp_path, seed=seed, training_views=1)
        assert list(found.counts().values()) == [[2, 2], [1, 1]]


def test_the_ball_is_found_by_name(tmp_path):
    export(tmp_path, yaml=YAML.replace("ball", "Puck"))
    with pytest.raises(ValueError, match=r"'player', 'Puck'.*--ball-class"):
        cut_crops(tmp_path)
    found = cut_crops(tmp_path, ball_class="puck")
    assert white(found.images).any(axis=(1, 2)).tolist() == found.labels.tolist()
    export(tmp_path, yaml=YAML.replace("ball", "puck, ball"))
    with pytest.raises(ValueError, match="has a box of class 'ball'"):
        cut_crops(tmp_path)


def test_unreadable_frames_are_listed_and_the_rest_stay_in_step(tmp_path):
    export(tmp_path)
    (tmp_path / "train/images/video0_0.png").write_bytes(b"")
    half = tmp_path / "train/images/video1_1.png"
    Image.fromarray(np.random.default_rng(0).integers(0, 99, (100, 200, 3), np.uint8)).save(
        half, "JPEG"
    )
    half.write_bytes(half.read_bytes()[:2000])
    found = cut_crops(tmp_path, training_views=1)
    assert found.counts()["train"][1] == 4
    assert white(found.images).any(axis=(1, 2)).tolist() == found.labels.tolist()
    assert all(name in " ".join(found.remarks) for name in ("video0_0.png", "video1_1.png"))


def test_writing_keeps_namesakes_and_stays_in_its_folder(tmp_path):
    images = np.arange(3, dtype=np.uint8).repeat(12).reshape(3, 2, 2, 3)
    found = ImageSet(images, np.zeros(3, int), ["x"], np.full(3, "train"), ["a", "a", "A"])
    written = found.write(tmp_path / "out").glob("train/x/*")
    assert sorted(read_image(path).max() for path in written) == [0, 1, 2]
    with pytest.raises(ValueError, match="cannot be the name of a folder"):
        replace(found, class_names=[str(tmp_path / "elsewhere")]).write(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
