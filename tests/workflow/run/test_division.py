"""What a run is scored on, what its headline admits, and that both hold still."""

import shutil

import numpy as np
import pytest
from PIL import Image

from minidl import workflow
from minidl.workflow.run.division import divide
from minidl.workflow.run.folder import RunFolder
from minidl.workflow.run.plan import Plan
from minidl.workflow.run.settings import Settings
from tests.data.related.edits import clip_frames
from tests.workflow.photos import write_classes

QUICK = ("--model", "prototype", "--pixels-only")


def sides(run):
    return {row["sha256"]: row["split"] for row in RunFolder(run).split_rows()}


def page(run):
    return " ".join(RunFolder(run).report.read_text(encoding="utf-8").split())


@pytest.fixture
def given(tmp_path):
    write_classes(tmp_path / "data/train", {"a": 12, "b": 12})
    write_classes(tmp_path / "data/val", {"a": 3, "b": 3}, seed=1)
    write_classes(tmp_path / "data/test", {"a": 3, "b": 3}, seed=2)
    return tmp_path / "data"


def test_the_headline_leaves_out_what_given_splits_share(minidl, given):
    Image.open(given / "train/a/0.png").save(given / "val/a/copy.jpg")
    shutil.copy(given / "val/a/0.png", given / "test/a/copy.png")
    (given / "train/b/0.png").rename(given / "train/b/clip3_001.png")
    (given / "val/b/0.png").rename(given / "val/b/clip3_002.png")
    told = minidl("train", given, "--out", "run", *QUICK).out.splitlines()
    assert told[0].startswith("The score leaves out 2 of the 7 validation images")
    assert told[1].startswith("on 5 validation images") and told[0] in page("run")
    told = minidl("evaluate", "run").out.splitlines()
    assert told[0].startswith("The score leaves out 1 of the 7 test images") and "of 6)" in told[1]
    minidl("train", given, "--out", "afresh", "--resplit", *QUICK)
    splits = {row["path"]: row["split"] for row in RunFolder("afresh").split_rows()}
    assert splits["train/a/0.png"] == splits["val/a/copy.jpg"] != "left out"


def test_if_none_is_left_the_first_line_says_so(minidl, given):
    for path in given.glob("val/*/*"):
        shutil.copy(given / "train" / path.parent.name / path.name, path)
    told = minidl("train", given, "--out", "run", *QUICK).out
    assert told.startswith("This is not a score on new images: each of the 6 validation images")
    assert "did not train on these" not in page("run") and "--resplit" in told
    assert "not a score on new images" in minidl("compare", "run", "run").out


def test_clips_stay_whole_and_a_class_with_too_few_is_named_in_the_headline(minidl, tmp_path):
    for number, frame in enumerate(clip_frames(8, 8)):
        clip = number // 8
        (folder := tmp_path / "data" / ("many" if clip % 4 else "few")).mkdir(0o777, True, True)
        frame.save(folder / f"match{'abcdefgh'[clip]}_{number:04}.png")
    caveat = "For 'few', this is not a score on new sources"
    assert caveat in minidl("check", "data", "--pixels-only").out
    assert minidl("train", "data", "--out", "run", *QUICK).out.startswith(caveat)
    assert minidl("evaluate", "run").out.startswith(caveat)
    assert page("run").index("is not a score on new sources") < page("run").index('id="accuracy"')
    places = {(row["path"][:11], row["split"]) for row in RunFolder("run").split_rows()}
    assert sum(path.startswith("many") for path, _ in places) == 6
    refusal = minidl("train", "data", "--group-by", "prefix", *QUICK)
    assert refusal.refuses("'few' has 16 image(s) in 2 group(s)")


def test_relabelling_moves_few_and_in_the_same_folder_none(minidl, tmp_path):
    data = write_classes(tmp_path / "data", {"a": 60, "b": 60, "c": 60}, side=32)
    minidl("train", data, "--out", "run", *QUICK)
    before = sides("run")
    for number in range(6):
        (data / f"a/{number}.png").rename(data / f"b/moved{number}.png")
    (data / "c/0.png").unlink()
    write_classes(data / "c", {"new": 2}, seed=9, side=32)
    minidl("train", data, "--out", "other", *QUICK)
    minidl("train", data, "--out", "run", "--overwrite", *QUICK)
    for run, least in (("other", 0.95), ("run", 1)):
        assert (
            np.mean([before[d] == side for d, side in sides(run).items() if d in before]) >= least
        )
    assert workflow.compare("run", "other")["shared_images"] >= 24
    minidl("train", data, "--out", "run", "--overwrite", "--seed", 1, *QUICK)
    assert np.mean([before.get(digest) == side for digest, side in sides("run").items()]) < 0.7


def test_the_test_split_of_a_cross_validated_run_is_kept(photos, run, tmp_path):
    folder = RunFolder(run)
    folder.split.write_text(folder.split.read_text().replace(",validation,", ",train,"))
    data = shutil.copytree(photos, tmp_path / "data")
    for path in [row["path"] for row in folder.split_rows() if row["split"] == "train"][:9]:
        (data / path).unlink()
    audit = workflow.check(data, weights=None)
    division = divide(audit, Settings(), Plan(), folder)
    test = {digest for digest, side in sides(run).items() if side == "test"}
    assert {audit.digests[row] for row in division.rows("test")} == test
    assert len(division.rows("validation")) == 8
