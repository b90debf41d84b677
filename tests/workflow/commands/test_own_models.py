"""Predicting from files with a model that a script of the user's trained."""

from pathlib import Path

import numpy as np
import pytest

import minidl
from minidl import layers, workflow
from minidl.data import read_image
from minidl.workflow.plots import plot_curves


def classifier(*first):
    model = minidl.Sequential([*first, layers.Flatten(), layers.Dense(3, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy", engine="numpy")
    return model


def dataset(photos, **options):
    return minidl.utils.image_dataset_from_directory(photos, image_size=(8, 8), **options)


@pytest.mark.parametrize("activation", ["sigmoid", None])
def test_an_activation_before_the_last_pooling_is_applied_once(photos, activation):
    scores = layers.Conv2D(1, 1, activation=activation)
    model = minidl.Sequential([minidl.Input((8, 8, 3)), scores, layers.GlobalMaxPooling2D()])
    model.engine = "numpy"
    scores.set_weights([np.zeros((1, 1, 3, 1)), [-np.log(9)]])
    (answer,) = workflow.predict(model, photos / "1/0.png", pixel_range=(0, 255))
    assert answer["probabilities"] == pytest.approx({"0": 0.9, "1": 0.1})


@pytest.mark.parametrize(("scale", "offset"), [(1 / 255, 0), (1 / 127.5, -1), (1.0, -120)])
def test_a_model_that_was_trained_on_scaled_pixels_asks_for_their_range(
    photos, tmp_path, scale, offset
):
    model, path = classifier(), photos / "1/0.png"
    model.fit(dataset(photos).map(lambda x, y: (x * scale + offset, y)), verbose=0)
    model.save(tmp_path / "model.keras")
    with pytest.raises(ValueError, match="scaled outside it"):
        next(workflow.predict(tmp_path / "model.keras", path))

    mended = minidl.Sequential([minidl.Input((8, 8, 3)), layers.Rescaling(scale, offset), model])
    mended.engine = "numpy"
    wanted = model.predict(read_image(path, 8)[None] * scale + offset, verbose=0).max()
    told = {"pixel_range": (offset, 255 * scale + offset)}
    assert next(workflow.predict(model, path, **told))["probability"] == pytest.approx(wanted, 1e-4)
    if scale < 1:
        assert next(workflow.predict(mended, path))["probability"] == pytest.approx(wanted, 1e-4)


def test_a_model_that_was_trained_on_unscaled_pixels_needs_no_option(photos, tmp_path):
    model = classifier()
    model.fit(dataset(photos), verbose=0)
    model.save(tmp_path / "model.keras")
    assert "label" in next(workflow.predict(tmp_path / "model.keras", photos / "1/0.png"))


@pytest.mark.slow
def test_a_keras_model_of_logits_with_a_metric_that_we_lack(minidl, photos):
    keras = pytest.importorskip("keras")
    theirs = keras.Sequential(
        [keras.Input((8, 8, 3)), keras.layers.Flatten(), keras.layers.Dense(1)]
    )
    theirs.set_weights(
        [np.linspace(0, 0.01, 192)[:, None] * np.tile([[0], [1], [2]], (64, 1)), np.zeros(1)]
    )  # a logit between 0 and 1
    loss = keras.losses.BinaryFocalCrossentropy(from_logits=True)
    theirs.compile("lion", loss, metrics=[keras.metrics.AUC(), keras.metrics.Poisson()])
    theirs.save("model.keras")
    path = photos / "1/0.png"
    assert minidl("predict", "model.keras", path).refuses("does not record", "--pixel-range 0 1")
    x = read_image(path, 8)[None].astype("float32")
    for words, scaled in [
        (["--pixel-range", 0, 1], x / 255),
        (["--pixel-range", -1, 1], x / 127.5 - 1),
        (["--pixel-range", 0, 1, "--bgr"], x[..., ::-1] / 255),
        (["--preprocess", "caffe"], keras.applications.vgg16.preprocess_input(x.copy())),
    ]:
        answer = minidl("predict", "model.keras", path, "--json", *words).json
        wanted = float(keras.ops.sigmoid(theirs(scaled))[0, 0])
        assert answer["probabilities"]["1"] == pytest.approx(wanted, abs=1e-5)
    assert minidl("export", "model.keras", "model.tflite").status == 0


def test_files_are_read_as_in_the_last_training(photos):
    model = classifier(layers.Rescaling(1 / 255))
    model.fit(dataset(photos, crop_to_aspect_ratio=True), verbose=0)
    assert model.preprocessing == {"aspect": "crop"}
    model.fit(dataset(photos).map(lambda x, y: (x * 0.99, y)), verbose=0)
    assert model.preprocessing == {} and model.pixel_range == (0, 255)


@pytest.mark.parametrize("channels", [1, 3])
def test_arrays_from_0_to_1_settle_the_range_but_not_the_order_of_colours(photos, channels):
    model, path = classifier(), photos / "1/0.png"
    model.fit(np.linspace(0, 1, 128 * channels).reshape(2, 8, 8, -1), np.arange(2), verbose=0)
    if channels == 3:
        with pytest.raises(ValueError, match="--bgr"):
            next(workflow.predict(model, path))
    else:
        told = next(workflow.predict(model, path, pixel_range=(0, 1)))
        assert next(workflow.predict(model, path)) == told


def test_a_scripts_model_is_scored_on_the_folders_that_are_given(photos, tmp_path):
    model = classifier(minidl.Input((8, 8, 3)), layers.Rescaling(1 / 255))
    fitted = model.fit(dataset(photos), validation_data=dataset(photos), verbose=0)
    model.save(tmp_path / "model.keras")
    with pytest.raises(FileNotFoundError, match="--data"):
        workflow.evaluate(tmp_path)
    with pytest.raises(ValueError, match="no split folders"):
        workflow.evaluate(tmp_path, "test", photos)
    answers = list(workflow.predict(model, photos))
    right = np.mean([Path(one["path"]).parent.name == one["label"] for one in answers])
    scores = workflow.evaluate(tmp_path, data=photos)
    assert scores["accuracy"] == right and "not recorded" in scores["caveats"][0]
    assert [path.name for path in tmp_path.iterdir()] == ["model.keras"]
    assert plot_curves(fitted).png() == plot_curves(fitted.history).png()
