import os

import numpy as np
import pytest

from minidl.data import image_dataset_from_directory, scan_folder
from minidl.workflow.run.folder import RunFolder
from tests.data.clips import cut_off, write_clip
from tests.workflow.photos import TINTS, photo


@pytest.fixture
def clips(tmp_path, monkeypatch):
    """Clips whose frames have nothing in common but their class: only the file can group them."""
    monkeypatch.setattr("minidl.data.clip_frames.cache_folder", lambda: tmp_path / "cache")
    rng = np.random.default_rng(0)
    for name, tint in zip("ab", TINTS, strict=False):
        for number in range(6):
            frames = [photo(rng, tint, 32) for _ in range(16)]
            write_clip(tmp_path / "data" / name / f"IMG_{number}.avi", frames)
    return tmp_path / "data"


def test_each_clip_stays_on_one_side(minidl, clips):
    outcome = minidl("train", clips, "--out", "run", "--model", "prototype", "--pixels-only")
    assert outcome.status == 0 and "Took 96 frames from 12 clips." in outcome.err
    rows = RunFolder("run").split_rows()
    assert rows[0]["path"] == "a/IMG_0.avi/000001"
    assert len({(row["path"].rpartition("/")[0], row["split"]) for row in rows}) == 12
    assert len({row["group"] for row in rows}) == 12
    moved = clips.rename(clips.with_name("moved"))
    tested = sum(row["split"] == "test" for row in rows)
    assert minidl("evaluate", "run", "--data", moved, "--json").json["samples"] == tested > 0


def test_odd_clips_are_named(clips):
    cut_off(clips / "a" / "IMG_0.avi", 0.8)
    (clips / "a" / "IMG_1.avi").write_bytes(b"")
    photo(np.random.default_rng(0)).save(clips / "b" / "IMG_2.jpg")
    for _ in range(2):  # the second time, the frames are in the cache
        found = scan_folder(clips)
        said = " ".join(found.remarks)
        assert "IMG_0.avi: it is cut off" in said and "IMG_1.avi: the file is empty" in said
        assert "Live Photo" in said and len(set(found.clips.values())) == 10


def test_past_the_limit_the_frames_that_were_used_longest_ago_go(clips, tmp_path, monkeypatch):
    found = scan_folder(clips)
    folders = list(dict.fromkeys(path.parent for path in found.paths))
    for day, folder in enumerate(folders):
        os.utime(folder, (day * 86400,) * 2)
    (tmp_path / "labels.csv").write_text(f"path,label\n{found.paths[0]},a\n")
    scan_folder(tmp_path / "labels.csv", strict=False)
    wanted = [folders[0], *folders[4:]]
    room = sum(file.stat().st_size for folder in wanted for file in folder.iterdir())
    monkeypatch.setattr("minidl.data.clip_frames.LIMIT", room)
    scan_folder(clips, ["b"], strict=False)
    assert set(folders[0].parent.iterdir()) == set(wanted)
    monkeypatch.setattr("minidl.data.clip_frames.LIMIT", 0)
    assert all(path.exists() for path in scan_folder(clips).paths)


def test_keras_s_loader_leaves_clips_out_as_keras_does(clips):
    for name in "ab":
        photo(np.random.default_rng(0)).save(clips / name / "still.png")
    assert len(image_dataset_from_directory(clips, image_size=(8, 8), batch_size=1)) == 2
