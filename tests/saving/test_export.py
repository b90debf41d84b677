"""Each export, run twice in its own runtime, equals minidl's prediction."""

import importlib.util
import json
import os

import numpy as np
import pytest

import minidl
from minidl.data.synthetic import ball_crops, batters
from parity import architectures
from tests.applications.weights import imagenet_file
from tests.saving import models
from tests.saving.models import data, outputs
from tests.saving.test_round_trip import Dense

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*tf.lite.Interpreter is deprecated")


def saved_model(path):
    import tensorflow as tf

    loaded = tf.saved_model.load(str(path))
    return lambda x: loaded.serve(x)


def tflite(path):
    import tensorflow as tf

    runner = tf.lite.Interpreter(model_content=path.read_bytes()).get_signature_runner(
        "serving_default"
    )
    (name,) = runner.get_input_details()
    return lambda x: runner(**{name: x})["output_0"]


def onnx(path):
    session = pytest.importorskip("onnxruntime").InferenceSession(str(path))
    return lambda x: session.run(None, {session.get_inputs()[0].name: x})[0]


RUNTIMES = {"saved": saved_model, "model.tflite": tflite, "model.onnx": onnx}


def assert_export_agrees(model, path, x):
    if path.suffix == ".onnx":
        pytest.importorskip("tf2onnx")
    model.export(path)
    run, expected = RUNTIMES[path.name](path), outputs(model, x)
    assert np.ptp(expected, axis=0).max() > 1e-3
    for _ in range(2):
        np.testing.assert_allclose(run(x), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", RUNTIMES)
@pytest.mark.parametrize("build", [models.every_layer, models.transfer])
def test_an_export_predicts_the_same(keras, build, name, tmp_path, capsys):
    model = models.trained(build)
    model.class_names = ["b", "a", "球"]
    assert_export_agrees(model, tmp_path / name, data(model)[0])
    beside = json.loads((tmp_path / f"{name}.json").read_text(encoding="utf-8"))
    assert (beside["class_names"], beside["input_size"]) == (["b", "a", "球"], [8, 8])
    assert (
        beside["preprocessing"].items()
        >= {
            "pixel_range": [0, 255],
            "channel_order": "RGB",
            "aspect": "stretch",
            "interpolation": "bilinear",
        }.items()
    )
    assert {one.name for one in tmp_path.iterdir()} == {name, f"{name}.json"}
    assert not capsys.readouterr().out


@pytest.mark.parametrize("name", RUNTIMES)
@pytest.mark.parametrize("lesson", ["ball_cnn", "shot_classifier"])
def test_the_lessons_models_export(keras, lesson, name, tmp_path):
    if lesson == "ball_cnn":
        model, x = architectures.ball_cnn(minidl), ball_crops((2,)).images
    elif os.environ.get("MINIDL_SLOW_TESTS"):
        model, _ = architectures.transfer_model(minidl, weights=imagenet_file())
        x = batters((1,), 224).images[:3]
    else:
        pytest.skip("converting EfficientNet is slow: set MINIDL_SLOW_TESTS=1")
    assert_export_agrees(model, tmp_path / name, x.astype("float32"))


def test_a_saved_model_replaces_an_earlier_one_and_nothing_else(keras, tmp_path):
    models.chain(minidl).export(tmp_path / "saved")
    (kept := tmp_path / "saved" / "assets" / "mine.txt").write_text("mine", encoding="utf-8")
    model = models.siamese(minidl).astype("float64")
    assert_export_agrees(model, tmp_path / "saved", data(model)[0])
    assert kept.exists()


def test_refusals_come_before_any_work(tmp_path, monkeypatch):
    model = models.chain(minidl)
    (tmp_path / "photo.jpg").touch()
    with pytest.raises(FileExistsError, match="no earlier export"):
        model.export(tmp_path)
    (tmp_path / "labels.json").write_text("[1, 2]", encoding="utf-8")
    with pytest.raises(FileExistsError, match=r"labels\.json exists"):
        model.export(tmp_path / "labels")
    with pytest.raises(ValueError, match="'coreml'"):
        model.export(tmp_path / "a", format="coreml")
    with pytest.raises(ValueError, match="another format"):
        model.export(tmp_path / "a.onnx", format="tflite")
    with pytest.raises(ValueError, match=r"model\.save"):
        model.export(tmp_path / "a.keras", format="onnx")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    for name, extra in (("a.tflite", "keras"), ("a.onnx", "onnx")):
        with pytest.raises(ImportError, match=rf'pip install -e "\.\[{extra}\]"'):
            model.export(tmp_path / name)


def test_a_layer_of_ones_own_cannot_be_exported(keras, tmp_path):
    with pytest.raises(ValueError, match=r"Dense '\w+' is written in NumPy"):
        minidl.Sequential([minidl.Input((4,)), Dense((4, 2))]).export(tmp_path / "a")


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("name", ["BatchNormalization", "Dropout", "RandomFlip"])
def test_a_layer_that_is_always_in_training_is_refused(name, nested, tmp_path):
    layer = getattr(minidl.layers, name)(*[0.5] * (name == "Dropout"))
    start = minidl.Input(models.SHAPE)
    end = (minidl.Sequential([layer]) if nested else layer)(start, training=True)
    with pytest.raises(ValueError, match=f"{name} .* is called with training=True"):
        minidl.Model(start, end).export(tmp_path / "model.tflite")
