import json
import shutil

import numpy as np
import pytest
from PIL import Image

from minidl import workflow
from minidl.data import read_image
from minidl.data.splits import SPLITS
from minidl.data.synthetic.pitches import HEIGHT, WIDTH, draw_frame
from minidl.workflow.commands.predict import open_model
from tests.data.clips import write_clip

NAME = "<b>ball"


def write_export(folder, frames=(60, 30, 30), seed=0):
    """Write that many train, validation and test frames, with the classes ball and player."""
    root, rng = folder, np.random.default_rng(seed)
    lines = ["names: [ball, player]"]
    for split, key, count in zip(SPLITS, ("train", "val", "test"), frames, strict=True):
        lines.append(f"{key}: {split}/images")
        for part in ("images", "labels"):
            (root / split / part).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            pixels, boxes = draw_frame(rng)
            Image.fromarray(pixels).save(root / split / "images" / f"{number}.jpg", quality=92)
            starts, ends = boxes[:, :2] / (WIDTH, HEIGHT), boxes[:, 2:] / (WIDTH, HEIGHT)
            rows = np.column_stack([np.arange(len(boxes)) > 0, (starts + ends) / 2, ends - starts])
            np.savetxt(root / split / "labels" / f"{number}.txt", rows, "%g")
    (root / "data.yaml").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return root


def named_export(folder, frames, seed=0):
    description = write_export(folder, frames, seed) / "data.yaml"
    description.write_text(description.read_text().replace("ball", f"'{NAME}'"))
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("finder")
    workflow.train(named_export(root / "export", (24, 8, 8)), root / "run", find=NAME, epochs=4)
    return root


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained / "run", tmp_path / "run")


def test_finds_are_in_the_frames_own_pixels_at_any_size(minidl, run):
    pixels, boxes = draw_frame(np.random.default_rng(5), players=2)
    for zoom in (1, 3):
        Image.fromarray(pixels).resize((WIDTH * zoom, HEIGHT * zoom)).save("frame.png")
        first = minidl("predict", run, "frame.png", "--json").json["found"][0]
        assert first.keys() == {"x", "y", "probability"}
        centre = boxes[0].reshape(2, 2).mean(axis=0) * zoom
        assert np.hypot(*(centre - (first["x"], first["y"]))) < 4 * zoom
    assert minidl("predict", run, "frame.png", "--draw", "out.png").status == 0
    assert (read_image("out.png") != read_image("frame.png")).any()
    Image.new("RGB", (1, 300), "green").save("thin.png")
    assert minidl("predict", run, "thin.png").out == "thin.png\tnothing found\n"


def test_a_ball_in_a_clip_is_one_track(minidl, run, tmp_path):
    pixels, _ = draw_frame(np.random.default_rng(5), players=0)
    write_clip(tmp_path / "a.avi", [np.roll(pixels, -2 * step, axis=0) for step in range(8)])
    *frames, whole = workflow.predict(run, "a.avi", draw="b.mp4")
    assert [frame["found"][0]["track"] for frame in frames] == [1] * 8
    [track] = whole["tracks"]
    np.testing.assert_allclose(np.subtract(track["to"], track["from"]), (0, -14), atol=4)
    assert "0.00 to 0.28 s" in minidl("predict", run, "a.avi").out


def test_evaluate_and_report(minidl, run, trained):
    metrics = json.loads((run / "metrics.json").read_text())
    again = minidl("evaluate", run, "--split", "validation", "--json").json
    assert again.items() >= metrics["validation"].items() and again["test_evaluations"] == 0
    moved = shutil.copytree(trained / "export", "moved")
    test = minidl("evaluate", run, "--data", moved, "--json").json
    assert (test["split"], test["frames"], test["test_evaluations"]) == ("test", 8, 1)
    assert test["first_hits"] >= 6
    assert "8 frames from" in minidl("evaluate", run).out
    assert minidl("report", run).status == 0
    page = (run / "report.html").read_text("utf-8")
    assert "scored 2 times" in page and NAME not in page and "&lt;b&gt;ball" in page


def test_another_export_is_scored_without_the_training_frames(minidl, run, trained, tmp_path):
    other = named_export(tmp_path / "other", (3, 1, 1), seed=9)
    shutil.copy(trained / "export/train/images/0.jpg", other / "train/images/1.jpg")
    found = minidl("evaluate", run, "--data", other, "--json").json
    assert found["frames"] == 4 and "leaves out 1 of 5" in found["caveats"][0]


def test_refusals(minidl, run, trained):
    export = trained / "export"
    assert minidl("train", export, "--find", "puck").refuses("'player'", "--find NAME")
    assert minidl("train", export, "--find", NAME, "--size", 64).refuses("no --size")
    assert minidl("train", export, "--find", NAME, "--out", run).refuses("--overwrite")
    assert minidl("train", export).refuses("--find")
    assert minidl("compare", run, run).refuses("classifiers")
    assert minidl("export", run, "a.tflite", "--int8").refuses("--int8")
    assert minidl("predict", run, export / "test", "--bgr").refuses("--bgr")


@pytest.mark.slow
def test_an_exported_finder_gives_the_same_map(minidl, run, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    assert minidl("export", run, "finder.onnx").status == 0
    frame = draw_frame(np.random.default_rng(5))[0][None].astype(np.float32)
    session = runtime.InferenceSession("finder.onnx")
    [heat] = session.run(None, {session.get_inputs()[0].name: frame})
    np.testing.assert_allclose(heat, open_model(run).predict_on_batch(frame), atol=1e-4)
    notes = json.loads((tmp_path / "finder.onnx.json").read_text())["preprocessing"]["finder"]
    assert (
        " ".join(sorted(notes)) == "frame_pixels further_odds margin object_width stride threshold"
    )
