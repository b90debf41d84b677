import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from minidl import workflow
from minidl.data import scan_folder
from minidl.workflow.demo.review import Doubt, Review
from minidl.workflow.run.folder import RunFolder
from tests.data.clips import write_clip
from tests.workflow.photos import STRONG, contents, photo


def labels(run):
    """What `minidl train` would read from the run's table."""
    found = scan_folder(run / "labels.csv")
    names = [found.class_names[label] for label in found.labels]
    return dict(zip(found.paths, names, strict=True))


def rows(run):
    return list(csv.reader((run / "labels.csv").read_text("utf-8-sig").splitlines()))


def test_choices_reach_training_and_touch_nothing_else(own, mislabelled):
    photos, before, table = contents(mislabelled / "photos"), labels(own), rows(own)
    review = Review(RunFolder(own))
    assert sorted(one.name for one in review.doubts) == [
        f"validation/=red/wrong, {index}.png" for index in range(3)
    ]
    assert {one[1:3] for one in review.doubts} == {("=red", "grün")}
    assert review.choices() == [None] * 3
    for doubt, label in zip(review.doubts, ["=red", "grün", ""], strict=True):
        review.choose(doubt, label)

    _, relabelled, excluded = (mislabelled / "photos" / one.name for one in review.doubts)
    del before[excluded]
    assert labels(own) == before | {relabelled: "grün"}
    assert [row[-1] for row in rows(own)[:5]] == ["reviewed", "kept", "relabelled", "excluded", ""]
    assert [row[:-1] for row in rows(own)[4:]] == table[4:]
    assert contents(mislabelled / "photos") == photos

    later = Review(RunFolder(own))
    assert later.choices() == ["=red", "grün", ""]
    later.choose(later.doubts[2], later.doubts[2].label)
    assert labels(own)[excluded] == "=red"


@pytest.mark.parametrize(("separator", "encoding"), [(";", "utf-8-sig"), ("\t", "utf-16")])
def test_a_spreadsheets_changes_survive_a_choice(own, separator, encoding):
    review, (header, deleted, *rest) = Review(RunFolder(own)), rows(own)
    rest[-1][1] = "grün" if rest[-1][1] != "grün" else "=red"
    rest[-1].append("my note")
    with (own / "labels.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows([header, *reversed(rest)])
    edited = labels(own)
    assert review.choices() == ["", None, None]
    review.choose(review.doubts[0], "grün")
    assert labels(own) == edited | {Path(deleted[0]): "grün"}
    assert rows(own)[1][-2:] == ["my note", ""]


def test_a_table_that_cannot_be_followed_is_left_alone(own):
    review = Review(RunFolder(own))
    (own / "labels.csv").write_text("file,kind\na.png,b\n")
    with pytest.raises(ValueError, match="columns path and label"):
        review.choose(review.doubts[0], "")
    assert (own / "labels.csv").read_text() == "file,kind\na.png,b\n"


@pytest.mark.parametrize("zipped", [False, True])
def test_moved_photos_are_found_and_the_table_follows_them(mislabelled, tmp_path, zipped):
    shutil.copytree(mislabelled / "photos", tmp_path / "old")
    workflow.train(tmp_path / "old", tmp_path / "run", model="prototype", weights=None)
    new, run = (tmp_path / "old").rename(tmp_path / "new"), RunFolder(tmp_path / "run")
    lost = Review(run)
    assert lost.photos.find(lost.doubts[0].name) is None and lost.doubts[0].thumbnail
    with pytest.raises(ValueError, match="holds none of the photos"):
        Review(run, run.path)

    review = Review(run, shutil.make_archive(new, "zip", new) if zipped else new)
    review.choose(review.doubts[0], "")
    assert len(labels(run.path)) == 47
    later = Review(run)
    assert all(map(later.photos.find, later.photos.rows)) and later.choices()[0] == ""


def test_another_file_in_a_photos_place_is_not_taken_for_it(mislabelled, tmp_path):
    photos = shutil.copytree(mislabelled / "photos", tmp_path / "photos")
    workflow.train(photos, tmp_path / "run", model="prototype", weights=None)
    shutil.copy(photos / "train/grün/1.png", photos / "train/grün/0.png")
    found = Review(RunFolder(tmp_path / "run")).photos
    assert found.find("train/grün/0.png") is None and found.find("train/grün/1.png")


@pytest.mark.parametrize("change", ["nothing", "cache emptied", "moved", "moved and named"])
def test_the_frames_of_clips_are_found_and_reviewed(tmp_path, monkeypatch, change):
    monkeypatch.setenv("MINIDL_CACHE_DIR", str(tmp_path / "cache"))
    data, run, rng = tmp_path / "clips", RunFolder(tmp_path / "run"), np.random.default_rng(0)
    for label, tint in zip("ab", STRONG, strict=False):
        (data / label).mkdir(parents=True)
        for number in range(4):
            write_clip(
                data / label / f"{number}.avi", [np.array(photo(rng, tint, 32)) for _ in "xy"]
            )
    workflow.train(data, run.path, model="prototype", weights=None)
    before = labels(run.path)
    if change == "cache emptied":
        shutil.rmtree(tmp_path / "cache/clips")
    elif change != "nothing":
        data = data.rename(tmp_path / "new")
    review = Review(run, data if change == "moved and named" else None)
    assert all(map(review.photos.find, review.photos.rows))
    review.choose(Doubt("a/2.avi/000001", "a", "b", None), "b")
    after = labels(run.path)
    assert len(after) == len(before) == 16 and list(after.values()).count("b") == 9
    assert after[review.photos.find("a/2.avi/000001")] == "b"


def test_a_run_of_format_1_gets_a_table(tmp_path, monkeypatch):
    shutil.unpack_archive(
        Path(__file__).parents[1] / "run/format_1.tar.xz", tmp_path, filter="data"
    )
    monkeypatch.chdir(tmp_path)
    run = RunFolder("finished")
    evidence = json.loads(run.evidence.read_text())
    evidence["doubtful"]["paths"] = ["green/1.png"]  # its own photos left no doubt
    run.evidence.write_text(json.dumps(evidence))
    review = Review(run)
    assert review.choices() == [None] and not run.labels.exists()
    review.choose(review.doubts[0], "red")
    now = labels(run.path)
    assert len(now) == 28
    assert [path for path in now if now[path] != path.parent.name] == [
        tmp_path / "photos/green/1.png"
    ]
