"""`minidl train` with no options, and what its model can do."""

import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from minidl import workflow
from minidl.applications import dinov2_weights
from minidl.data import read_images
from minidl.saving import load_model
from minidl.workflow.recipes import feature_cache
from minidl.workflow.recipes.familiarity import with_familiarity
from minidl.workflow.reporting.heatmaps import heat_maps
from minidl.workflow.run.folder import RunFolder, read_json
from minidl.workflow.run.nearest import nearest_photos
from tests.applications.weights import imagenet_file, published
from tests.workflow.photos import STRONG, add_discs, contents, write_classes

SMALL = ("--size", 56)
PLANTED = {"=disc/wrong0.png", "=disc/wrong1.png"}


def classes(root, count, seed=0):
    write_classes(root, {"=disc": count, "plain é": count}, seed, 48, STRONG)
    add_discs(root / "=disc")
    return root


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """`data` with two wrong labels outside the test split, and a `run` on it. Change neither."""
    published(dinov2_weights.FILE)
    root = tmp_path_factory.mktemp("default")
    data = classes(root / "data/train", 24)
    classes(root / "data/test", 10, seed=1)
    for index in range(2):
        (data / f"plain é/{index}.png").rename(data / f"=disc/wrong{index}.png")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(feature_cache, "location", lambda: root / "features.sqlite")
        workflow.train(root / "data", root / "run", size=56)
    return root


@pytest.fixture
def warm(home, cache_file):
    shutil.copy(home / "features.sqlite", cache_file)


def test_every_photo_outside_the_test_split_is_scored_unseen(home):
    run = RunFolder(home / "run")
    metrics = read_json(run.metrics)
    assert (metrics["model"], metrics["cross_validated"]) == ("features", True)
    assert {one["samples"] for one in (metrics["validation"], *metrics["baselines"].values())} == {
        48
    }
    wrong = {row["path"] for row in table(run.predictions) if row["correct"] == "0"}
    assert wrong == {f"train/{name}" for name in PLANTED}
    assert {row["split"] for row in run.split_rows()} == {"train", "test"}


def test_evaluate_never_passes_training_photos_off_as_validation(minidl, home, tmp_path):
    run = shutil.copytree(home / "run", tmp_path / "run")
    assert workflow.evaluate(run)["accuracy"] == 1
    assert minidl("evaluate", run, "--split", "validation", "--json").json["accuracy"] == 46 / 48


def test_corrected_labels_go_back_into_train_and_are_never_lost(minidl, home, warm, tmp_path):
    before, run = contents(home / "data"), shutil.copytree(home / "run", tmp_path / "run")
    rows = table(run / "labels.csv")
    assert {row["path"].replace("\\", "/").split("/train/")[1] for row in rows[:2]} == PLANTED
    assert [row["looks_like"] for row in rows[:3]] == ["plain é", "plain é", ""]
    assert {row["doubt"] for row in rows if row["split"] == "test"} == {""}
    rows[0]["label"], rows[1]["label"] = "plain é", ""
    with (run / "labels.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
    corrected = (run / "labels.csv").read_bytes()

    outcome = minidl("train", run / "labels.csv", "--out", run, "--overwrite", *SMALL, "--json")
    scores = outcome.json["validation"]
    assert (scores["accuracy"], scores["samples"]) == (1, 47)
    assert list(scores["classes"]) == ["=disc", "plain é"]
    assert "Computing the features" not in outcome.err
    assert (run / "labels-edited-1.csv").read_bytes() == corrected
    assert workflow.evaluate(run)["samples"] == 20
    assert contents(home / "data") == before


def test_the_table_of_a_zip_leads_through_it(minidl, photos, tmp_path):
    archive = shutil.make_archive(tmp_path / "photos", "zip", photos)
    quick = ("--model", "prototype", "--pixels-only", "--json")
    first = minidl("train", archive, "--out", "first", *quick).json
    assert all(row["path"].startswith(archive) for row in table(tmp_path / "first/labels.csv"))
    assert minidl("train", "first/labels.csv", *quick).json["validation"] == first["validation"]


@pytest.mark.slow
def test_a_given_validation_split_is_scored_and_not_trained_on(minidl, home, warm, tmp_path):
    data = shutil.copytree(home / "data", tmp_path / "data")
    (data / "test").rename(data / "val")
    metrics = minidl("train", data, "--out", "run", *SMALL, "--json").json
    assert (metrics["cross_validated"], metrics["validation"]["samples"]) == (False, 20)
    rows = table(tmp_path / "run/predictions.csv")
    answers = workflow.predict("run", *(data / row["path"] for row in rows))
    for row, answer in zip(rows, answers, strict=True):
        assert answer["probability"] == pytest.approx(float(row["probability"]), abs=1e-3)
    remembered = read_json(tmp_path / "run/evidence.json")["remembered"]
    assert {path.split("/")[0] for path in remembered} == {"train"}


@pytest.mark.slow
def test_another_model_in_the_same_folder_keeps_the_test_split(minidl, home, tmp_path):
    data, sides = classes(tmp_path / "data", 10), []
    for model in ("features", "prototype"):
        outcome = minidl("train", data, "--out", "run", "--model", model, "--overwrite", *SMALL)
        assert outcome.status == 0, outcome.err
        sides.append({row["path"]: row["split"] for row in RunFolder("run").split_rows()})
    assert [set(one.values()) for one in sides] == [
        {"train", "test"},
        {"train", "validation", "test"},
    ]
    assert all((sides[0][path] == "test") == (sides[1][path] == "test") for path in sides[0])


def test_a_foreign_image_is_unfamiliar_even_to_the_model_file_alone(minidl, home, tmp_path):
    alone = shutil.copy(home / "run/model.keras", tmp_path)
    squares = np.indices((48, 48)).__floordiv__(6).sum(axis=0) % 2 * 255
    Image.fromarray(squares.astype(np.uint8)).save(tmp_path / "board.png")
    answer = minidl("predict", alone, "board.png", "--json").json
    assert answer["unfamiliar"] is True and answer["label"] in answer["probabilities"]
    assert "\tunfamiliar" in minidl("predict", alone, "board.png").out
    assert sum("unfamiliar" in one for one in workflow.predict(alone, home / "data/test")) <= 3


def test_a_photo_is_nearest_to_itself_and_has_a_heat_map(home):
    model, path = load_model(home / "run/model.keras"), "train/=disc/5.png"
    images = read_images([home / "data" / path], 56).images
    ((first, second),) = nearest_photos(RunFolder(home / "run"), model, images, count=2)
    assert first == {"path": path, "label": "=disc", "similarity": pytest.approx(1, abs=1e-3)}
    assert second["label"] == "=disc" and second["similarity"] < 0.99
    heat = heat_maps(model, images, np.array([0]))
    assert heat.shape == (1, 4, 4) and heat.max() == 1


def test_the_first_screen_has_pictures_the_score_and_one_action(home, page):
    page.goto((home / "run/report.html").as_uri())
    for width, height in [(1280, 720), (375, 700)]:
        page.set_viewport_size({"width": width, "height": height})
        for part in ("#glance img >> nth=5", "#accuracy", "#interval", "#next"):
            box = page.locator(part).bounding_box()
            assert box["y"] + box["height"] <= height
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    text = page.inner_text("body")
    assert text.count("Next:") == 1 and "(s)" not in text and "not written yet" not in text
    assert page.locator("#doubtful figure").count() == 2


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"epochs": 0}, "transfer"),
        ({"learning_rate": 0.01}, "transfer"),
        ({"flip": True}, "transfer"),
        ({"flip": False}, "features"),
        ({"weights": "imagenet"}, "transfer"),
        ({"weights": imagenet_file}, "transfer"),
        ({"weights": lambda: published(dinov2_weights.FILE)}, "features"),
    ],
)
def test_options_that_only_the_transfer_model_can_follow_choose_it(options, model):
    from minidl.workflow.commands.train import _new_settings

    given = {name: value() if callable(value) else value for name, value in options.items()}
    assert _new_settings(given).model == model


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
def test_keras_opens_the_model(home):
    keras = pytest.importorskip("keras")
    images = read_images(sorted((home / "data/test").glob("*/0.png")), 56).images
    ours, theirs = (
        load(home / "run/model.keras") for load in (load_model, keras.models.load_model)
    )
    np.testing.assert_allclose(theirs(images), ours.predict(images, verbose=0), atol=1e-4)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter is deprecated")
@pytest.mark.parametrize("name", ["saved", "model.onnx", "model.tflite"])
def test_an_export_gives_the_probabilities_and_then_the_familiarity(minidl, home, tmp_path, name):
    tf = pytest.importorskip("tensorflow")
    int8 = ["--int8"] * name.endswith("tflite")
    result = minidl("export", home / "run", name, *int8, "--json").json
    image = read_images([home / "data/test/=disc/0.png"], 56).images.astype(np.float32)
    if int8:
        lite = tf.lite.Interpreter(name)
        lite.allocate_tensors()
        lite.set_tensor(lite.get_input_details()[0]["index"], image)
        lite.invoke()
        outputs = [lite.get_tensor(one["index"]) for one in lite.get_output_details()]
        assert result["bytes"]["after"] == (tmp_path / name).stat().st_size
        assert result["bytes"]["after"] < 0.3 * result["bytes"]["before"]
        assert result["validation_accuracy"]["before"] == 46 / 48
        assert result["validation_accuracy"]["changed"] <= 1
    elif name == "saved":
        loaded = tf.saved_model.load(name)
        outputs = loaded.serve(image)
    else:
        session = pytest.importorskip("onnxruntime").InferenceSession(name)
        outputs = session.run(None, {session.get_inputs()[0].name: image})
    expected = with_familiarity(load_model(home / "run/model.keras")).predict(image, verbose=0)
    for got, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=0.05 if int8 else 1e-4)
    described = json.loads((tmp_path / f"{name}.json").read_bytes())
    assert described["outputs"] == ["probabilities", "familiarity"]
    assert described["class_names"] == ["=disc", "plain é"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["three a class", "one a class", "one clip", "many classes"])
def test_little_or_odd_data_still_makes_a_run(minidl, tmp_path, kind):
    data = tmp_path / "data"
    if kind == "many classes":
        for number in range(32):
            write_classes(data, {f"class {number}": 3}, seed=number, side=32)
    elif kind == "three a class":
        classes(data, 3)
    else:
        classes(data / "train", 1 if kind == "one a class" else 4)
        classes(data / "val", 2, seed=1)
    for number, path in enumerate(sorted(data.glob("train/*/*")) if kind == "one clip" else ()):
        path.rename(path.with_name(f"frame_jpg.rf.{'a' * 32}_{number}.png"))
    metrics = minidl("train", data, "--size", 42, "--json").json
    answers = list(workflow.predict(metrics["run"], next(data.rglob("*.png"))))
    assert sum(answers[0]["probabilities"].values()) == pytest.approx(1, abs=1e-4)
    page = RunFolder(metrics["run"]).report.read_text(encoding="utf-8")
    assert ("The commonest mistakes" in page) == (kind == "many classes")
