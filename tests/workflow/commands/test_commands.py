import importlib.util
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from minidl import Input, Sequential, layers, workflow
from minidl.data import read_image
from tests.workflow.photos import TINTS, photo, write_classes


def test_each_use_of_the_test_split_is_counted_even_across_overwrites(minidl, photos, run):
    assert minidl("evaluate", run, "--split", "validation", "--json").json["test_evaluations"] == 0
    result = minidl("evaluate", run, "--json").json
    assert (result["samples"], result["accuracy"], result["test_evaluations"]) == (9, 1, 1)
    assert "scored 2 times" in minidl("evaluate", run, "--split", "test").out
    assert json.loads((run / "metrics.json").read_bytes())["test"]["accuracy"] == 1
    assert "scored 2 times" in (run / "report.html").read_text(encoding="utf-8")

    metrics = workflow.train(photos, run, overwrite=True, model="prototype", weights=None)
    assert (metrics["test_evaluations"], "test" in metrics) == (2, False)
    assert "An earlier model" in (run / "report.html").read_text(encoding="utf-8")


def test_other_data_is_matched_by_name_and_cannot_hide_test_images(minidl, photos, run, tmp_path):
    other = write_classes(tmp_path / "other", {"2": 4}, seed=9, tints=TINTS[2:])
    result = minidl("evaluate", run, "--data", other, "--json").json
    assert (result["accuracy"], result["samples"], result["test_evaluations"]) == (1, 4, 0)
    shutil.copytree(photos / "1", other / "1")
    result = minidl("evaluate", run, "--data", other, "--json").json
    assert (result["training_images"], result["test_images"], result["test_evaluations"]) == (
        14,
        3,
        1,
    )
    write_classes(other, {"zebra": 1})
    assert minidl("evaluate", run, "--data", other).refuses("'zebra'")


def test_data_that_moved_or_changed_is_noticed(minidl, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "data")
    workflow.train(data, "run", model="prototype", weights=None)
    moved = data.rename(tmp_path / "moved")
    assert minidl("evaluate", "run").refuses("no longer at", "--data")
    assert minidl("evaluate", "run", "--data", moved, "--json").json["samples"] == 9
    write_classes(moved.rename(data), {"1": 20}, seed=5)
    assert minidl("evaluate", "run").refuses("3 test image(s) were changed")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("run.json", b'{"format_version": 3}', "format version 3"),
        ("run.json", b'{"form', "damaged"),
        ("split.csv", b"path;label\r\na;b", "split.csv"),
        ("model.keras", b"PK\x03\x04", "model.keras was changed"),
    ],
)
def test_a_damaged_or_newer_run_is_refused(minidl, run, name, content, words):
    (run / name).write_bytes(content)
    assert minidl("evaluate", run).refuses(words)


def test_predict_answers_what_it_can_and_lists_the_rest(minidl, photos, finished, tmp_path):
    (tmp_path / "empty.jpg").touch()
    outcome = minidl("predict", finished / "model.keras", "empty.jpg", photos / "10", "--json")
    answers = [json.loads(line) for line in outcome.out.splitlines()]
    assert [answer["label"] for answer in answers] == ["10"] * 20
    assert answers[0]["path"] == str(photos / "10/0.png")
    assert outcome.status == 1
    assert "empty.jpg: the file is empty" in outcome.err
    assert minidl("predict", finished, "missing.jpg").refuses("missing.jpg")
    assert minidl("predict", "missing.keras", photos).refuses("missing.keras")


@pytest.mark.parametrize("activation", ["sigmoid", None])
def test_predict_uses_the_stored_preprocessing_of_any_model(photos, tmp_path, activation):
    chain = [Input((4, 12, 1)), layers.Rescaling(1 / 255), layers.Flatten()]
    model = Sequential([*chain, layers.Dense(1, activation)])
    model.class_names, model.preprocessing = (
        ["z", "a"],
        {"color_mode": "grayscale", "aspect": "pad"},
    )
    model.save(tmp_path / "model.keras")
    pixels = read_image(photos / "1/0.png", (4, 12), **model.preprocessing)
    output = model.predict(pixels[None], verbose=0).item()
    expected = output if activation else 1 / (1 + np.exp(-output))
    (answer,) = workflow.predict(tmp_path / "model.keras", photos / "1/0.png")
    assert answer["probabilities"] == pytest.approx({"z": 1 - expected, "a": expected})


def test_any_name_prints_on_a_cp1252_console(finished, photos, tmp_path):
    shutil.copy(photos / "2/0.png", tmp_path / "é猫.png")
    command = [sys.executable, "-W", "error", "-m", "minidl", "predict", finished, tmp_path]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert done.returncode == 0, done.stderr
    assert "é\\u732b.png\t2\t" in done.stdout.decode("cp1252")


def test_compare_pairs_the_answers_of_two_runs(minidl, finished, run):
    assert "0 became right and 0 became wrong" in minidl("compare", finished, run).out
    lines = (run / "predictions.csv").read_text(encoding="utf-8").splitlines()
    spoiled = [line.replace(",1,0.", ",0,0.") for line in lines[-6:]]
    (run / "predictions.csv").write_text("\n".join(lines[:-6] + spoiled), encoding="utf-8")
    result = minidl("compare", run, finished, "--json").json
    assert (len(result["fixed"]), result["broken"], result["p_value"]) == (6, [], 2 / 2**6)
    assert "The second run is better" in result["verdict"]
    assert minidl("compare", run, ".").refuses("no run folder")


def test_crops_turns_an_export_into_class_folders(minidl, tmp_path):
    rng, export = np.random.default_rng(0), tmp_path / "export"
    for split, count in (("train", 4), ("valid", 2)):
        for kind in ("images", "labels"):
            (export / split / kind).mkdir(parents=True)
        for index in range(count):
            photo(rng, side=200).save(export / split / f"images/{split}{index}.png")
            (export / split / f"labels/{split}{index}.txt").write_bytes(b"0 0.5 0.5 0.05 0.05\r\n")
    (export / "data.yaml").write_bytes(
        b"train: ../train/images\nval: ../valid/images\nnames: [puck]"
    )
    assert minidl("train", export).refuses("YOLO export", "minidl crops")
    assert minidl("crops", export).refuses("puck", "--ball-class")
    result = minidl("crops", export, "--ball-class", "puck", "--size", 16, "--json").json
    assert result["counts"]["ball"]["validation"] == 2
    assert len(list(tmp_path.glob("crops/val*/ball/*.png"))) == 2


@pytest.mark.skipif(not importlib.util.find_spec("tensorflow"), reason="needs the keras extra")
def test_export_passes_the_model_on_and_overwrites_nothing_unasked(
    minidl, finished, tmp_path, monkeypatch
):
    # The conversions themselves take seconds, and are tested with the model file.
    monkeypatch.setattr(
        "minidl.formats.exporting._convert", lambda _, to, form, int8: to.write_bytes(form.encode())
    )

    assert minidl("export", finished, "m.tflite", "--json").json["class_names"] == ["1", "10", "2"]
    assert (tmp_path / "m.tflite").read_bytes() == b"tflite"
    assert minidl("export", finished, "m.tflite").refuses("--overwrite")
    assert minidl("export", finished, "other", "--format", "gif").refuses("gif")
