"""`minidl evaluate` scores the test split, or images that are new, and nothing else."""

import shutil

import pytest
from PIL import Image, ImageOps

from minidl.workflow.run.folder import RunFolder, read_json, write_json
from tests.workflow.photos import write_classes


def saved_again(photos, run, split, folder):
    for row in RunFolder(run).split_rows():
        if row["split"] == split:
            (folder / row["label"]).mkdir(parents=True, exist_ok=True)
            image = ImageOps.mirror(Image.open(photos / row["path"]))
            image.save(folder / row["label"] / f"x{row['sha256']}.jpg", quality=85)
    return folder


def test_training_photos_saved_again_are_left_out(minidl, photos, run, tmp_path):
    other = saved_again(photos, run, "train", tmp_path / "other")
    told = minidl("evaluate", run, "--data", other).out
    assert told.startswith("This is not a score on new images")
    write_classes(other, {"1": 2, "10": 2}, seed=5)
    result = minidl("evaluate", run, "--data", other, "--json").json
    assert (result["training_images"], result["samples"], result["test_images"]) == (42, 4, 0)
    assert result["caveats"][0].startswith("The score leaves out 42 of the 46 images")


def test_test_photos_saved_again_count_as_a_use(minidl, photos, run, tmp_path):
    other = saved_again(photos, run, "test", tmp_path / "other")
    assert minidl("evaluate", run, "--data", other, "--json").json["test_evaluations"] == 1


def test_without_the_originals_it_says_what_it_could_not_check(minidl, photos, run, tmp_path):
    record = RunFolder(run).record
    write_json(record, read_json(record) | {"data": str(tmp_path / "gone")})
    other = write_classes(tmp_path / "other", {"1": 2, "10": 2}, seed=5)
    trained = next(row for row in RunFolder(run).split_rows() if row["split"] == "train")
    shutil.copy(photos / trained["path"], other / "1/same.png")
    result = minidl("evaluate", run, "--data", other, "--json").json
    assert (result["training_images"], result["samples"]) == (1, 4)
    assert "42 training images could not be looked for" in result["caveats"][1]


@pytest.mark.parametrize("options", [(), ("--split", "test")])
def test_moved_data_gives_the_test_split_or_a_refusal(minidl, photos, run, tmp_path, options):
    moved, rows = shutil.copytree(photos, tmp_path / "moved"), RunFolder(run).split_rows()
    train, test = (next(r["path"] for r in rows if r["split"] == s) for s in ("train", "test"))
    (moved / train).unlink()
    write_classes(moved / "1", {"added": 2}, seed=5)
    renamed = (moved / test).rename((moved / test).with_stem("renamed"))
    result = minidl("evaluate", run, "--data", moved, *options, "--json").json
    assert (result["split"], result["samples"], result["training_images"]) == ("test", 9, 0)
    renamed.unlink()
    assert minidl("evaluate", run, "--data", moved, *options).refuses(test, "changed or moved")


def test_other_data_has_no_test_split(minidl, run, tmp_path):
    other = write_classes(tmp_path / "other", {"1": 2, "10": 2}, seed=5)
    assert minidl("evaluate", run, "--data", other, "--split", "test").refuses("no test split")


def test_a_split_file_may_be_sorted_but_not_cut(minidl, run):
    file = RunFolder(run).split
    header, *rows = file.read_text().splitlines()
    file.write_text("\n".join([header, *rows[::-1]]))
    assert minidl("evaluate", run, "--json").json["samples"] == 9
    file.write_text("\n".join([header, *rows[:30]]))
    assert minidl("evaluate", run).refuses("split.csv was changed after training")
