import json
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from minidl import workflow
from minidl.applications import EfficientNetB0
from minidl.saving import load_model
from minidl.workflow.run.folder import RunFolder, read_csv
from tests.workflow.photos import add_discs, contents, write_classes

QUICK = ("--model", "prototype", "--pixels-only")


def splits_of(run):
    return {row["path"]: row["split"] for row in RunFolder(run).split_rows()}


def test_a_run_holds_its_model_scores_and_split(finished, photos):
    assert {path.name for path in finished.iterdir()} == {
        *("model.keras", "metrics.json", "predictions.csv", "split.csv"),
        *("plan.toml", "report.html", "run.json", "evidence.json", "labels.csv"),
    }
    metrics = json.loads((finished / "metrics.json").read_bytes())
    assert metrics["validation"]["accuracy"] == 1
    assert metrics["baselines"]["majority"]["accuracy"] == pytest.approx(1 / 3)
    assert (metrics["format_version"], metrics["test_evaluations"]) == (2, 0)
    assert "test" not in metrics
    splits = splits_of(finished)
    assert [list(splits.values()).count(s) for s in ("train", "validation", "test")] == [42, 9, 9]

    rows = read_csv(finished / "predictions.csv", ["path", "predicted", "probability"])
    assert [row["path"] for row in rows] == [p for p in splits if splits[p] == "validation"]
    answers = workflow.predict(finished, *(photos / row["path"] for row in rows))
    for row, answer in zip(rows, answers, strict=True):
        assert answer["label"] == row["predicted"] == row["path"].split("/")[0]
        assert answer["probability"] == pytest.approx(float(row["probability"]), abs=1e-4)


def test_the_reproducing_command_gives_the_same_weights(minidl, finished):
    record = RunFolder(finished).finished()
    words = shlex.split(record["command"].replace("\\", "/"))  # Windows's paths hold no escapes
    again = minidl(*words[1:], "--json").json["run"]
    assert splits_of(again) == splits_of(finished)
    np.testing.assert_equal(
        *(load_model(f"{run}/model.keras").get_weights() for run in (again, finished))
    )


def test_transfer_tunes_only_the_top_and_finds_a_rare_class(minidl, tmp_path):
    data = write_classes(tmp_path / "data", {"common": 48, "rare": 8}, side=48)
    add_discs(data / "rare")
    metrics = minidl("train", data, "--model", "transfer", "--json").json
    assert metrics["run"].replace("\\", "/") == "runs/data"
    fresh = write_classes(tmp_path / "fresh", {"common": 20, "rare": 20}, seed=1, side=48)
    add_discs(fresh / "rare")
    assert workflow.evaluate("runs/data", data=fresh)["accuracy"] >= 0.95
    assert len(metrics["history"]["loss"]) == metrics["head_epochs"] + 8 == metrics["kept_epoch"]

    model, pretrained = load_model("runs/data/model.keras"), EfficientNetB0(False)
    assert not any(layer.augments for layer in model.layers)
    base = model.get_layer("efficientnetb0")
    for name, tuned in [("stem_conv", False), ("top_bn", False), ("top_conv", True)]:
        ours, theirs = (one.get_layer(name).get_weights()[0] for one in (base, pretrained))
        assert np.array_equal(ours, theirs) != tuned


def test_a_zip_of_wrapped_split_folders_keeps_its_splits(minidl, tmp_path):
    inner = tmp_path / "packed" / "my photos"
    write_classes(inner / "training", {"é 猫": 10, "b [1]": 10, "c": 10})
    write_classes(inner / "Test", {"é 猫": 2, "b [1]": 2}, seed=1)
    (inner / "training/c/empty.jpg").touch()
    (inner / "training/.ipynb_checkpoints").mkdir()
    archive = shutil.make_archive(tmp_path / "photos", "zip", tmp_path / "packed")
    outcome = minidl("train", archive, "--out", "run", *QUICK)
    assert "empty.jpg: the file is empty" in outcome.err
    assert "24 train, 6 validation, 4 test" in outcome.err
    scores = minidl("evaluate", "run", "--json").json
    assert scores["accuracy"] == 1
    assert [one["samples"] for one in scores["classes"].values()] == [2, 0, 2]


def test_group_by_keeps_each_session_on_one_side(minidl, tmp_path):
    for session in range(5):
        for name in "ab":
            write_classes(tmp_path / "data" / name, {f"day{session}": 3}, seed=[session, ord(name)])
    minidl("train", "data", "--out", "run", "--group-by", "folder", *QUICK)
    sides = {(path.split("/")[1], split) for path, split in splits_of("run").items()}
    assert len(sides) == 5
    assert len({split for _, split in sides}) == 3

    assert minidl("train", "run/labels.csv", "--out", "again", *QUICK).status == 0
    rows = RunFolder("again").split_rows()
    assert len({(row["path"].split("/")[1], row["group"]) for row in rows}) == 5


def test_the_plan_sets_the_split_and_is_never_rewritten(minidl, photos, tmp_path):
    text = "# mine\r\nname = 'Tints'\r\n[split]\r\ntrain = 0.5\r\nvalidation = 0.5\r\n"
    (tmp_path / "run").mkdir()
    (tmp_path / "run/plan.toml").write_bytes(saved := text.encode("utf-8-sig"))
    assert (
        minidl("train", photos, "--out", "run", *QUICK, "--json").json["validation"]["samples"]
        == 30
    )
    assert (tmp_path / "run/plan.toml").read_bytes() == saved
    assert minidl("evaluate", "run").refuses("no test split")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name = “curly”", "not valid TOML"),
        ("nmae = 'x'", "unknown key 'nmae'"),
        ("metrics = ['auc']", "['auc']"),
        ("[split]\ntrain = 70\nvalidation = 30", "add up to 1"),
        ("[rules]\ncat = 'whiskers'", "rule for 'cat'"),
        ("baseline = 'features'", "needs the pretrained weights"),
    ],
)
def test_a_mistake_in_the_plan_is_named(minidl, photos, tmp_path, text, words):
    (tmp_path / "plan.toml").write_text(text, encoding="utf-8")
    assert minidl("train", photos, "--plan", "plan.toml", *QUICK).refuses(words)


@pytest.mark.parametrize(
    ("folders", "words"),
    [
        ({".": {"a": 5, "empty": 0}}, "'empty'"),
        ({".": {"a": 5, "two": 2}}, "'two' has 2"),
        ({".": {"only": 5}}, "single class 'only'"),
        ({"train": {"a": 3, "b": 3}, "val": {"b": 1, "new": 1}}, "'new'"),
    ],
)
def test_unfit_classes_are_refused_by_name(minidl, tmp_path, folders, words):
    for split, counts in folders.items():
        write_classes(tmp_path / "data" / split, counts)
    assert minidl("train", "data", *QUICK).refuses(words)


def test_nothing_is_overwritten_unasked(minidl, photos, run, tmp_path):
    before = contents(run)
    assert minidl("train", photos, "--out", run, *QUICK).refuses("finished run", "--overwrite")
    assert "finished already" in minidl("train", photos, "--out", run, "--resume").err
    (tmp_path / "bad/a").mkdir(parents=True)
    assert minidl("train", "bad", "--out", run, "--overwrite", *QUICK).refuses("no images")
    assert contents(run) == before
    (run / "run.json").unlink()
    assert minidl("train", photos, "--out", run, *QUICK).refuses("model.keras")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--out", "file/run"], "Cannot write to"),
        (["--out", "data/run"], "inside the data"),
        (["--epochs", "-1"], "got -1"),
        (["--seed", "-1"], "got -1"),
        (["--size", "100000"], "got 100000"),
        (["--learning-rate", "0"], "got 0.0"),
        (["--model", "features", "--epochs", "3"], "takes no --epochs"),
        (["--pixels-only"], "--model cnn"),
        (["--resume", "--overwrite"], "not both"),
    ],
)
def test_bad_options_are_refused_before_any_work(minidl, tmp_path, words, expected):
    (tmp_path / "file").touch()
    (tmp_path / "data").mkdir()
    assert minidl("train", "data", *words).refuses(expected)


def test_augmentation_and_the_learning_rate_are_followed_and_recorded(minidl, photos):
    cnn = ("--model", "cnn", "--size", 8, "--epochs", 1, "--pixels-only", "--json")
    runs = [
        minidl("train", photos, *cnn, *words).json
        for words in ([], ["--augment=none"], ["--augment=strong"], ["--learning-rate=0.02"])
    ]
    assert len({run["history"]["loss"][0] for run in runs}) == 4
    assert runs[3]["learning_rate"] == 0.02
    assert "--learning-rate=0.02" in RunFolder(runs[3]["run"]).finished()["command"]


def test_a_photo_is_upright_in_prediction_as_in_training(finished, photos, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(photos / "2/0.png").rotate(90).save(tmp_path / "turned.png", exif=exif)
    plain, turned = workflow.predict(finished, photos / "2/0.png", tmp_path / "turned.png")
    assert turned["probability"] == pytest.approx(plain["probability"], abs=2e-3)


def test_help_imports_nothing_heavy():
    code = (
        "import sys, minidl.workflow.commands.cli as cli; cli._parser().format_help();"
        "print({'numba', 'scipy', 'PIL', 'matplotlib', 'rich', 'h5py'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
