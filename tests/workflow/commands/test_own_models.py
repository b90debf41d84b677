"""Predicting from files with a model that a script of the user's trained."""

import numpy as np
import pytest

import minidl
from minidl import layers, workflow
from minidl.data import read_image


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
    (answer,) = workflow.predict(model, photos / "1/0.png")
    assert answer["probabilities"] == pytest.approx({"0": 0.9, "1": 0.1})


@pytest.mark.parametrize(("scale", "offset"), [(1 / 255, 0), (1 / 127.5, -1)])
def test_a_model_that_was_trained_on_scaled_pixels_is_refused(photos, tmp_path, scale, offset):
    model, path = classifier(), photos / "1/0.png"
    model.fit(dataset(photos).map(lambda x, y: (x * scale + offset, y)), verbose=0)
    model.save(tmp_path / "model.keras")
    with pytest.raises(ValueError, match="scaled outside it"):
        next(workflow.predict(tmp_path / "model.keras", path))

    mended = minidl.Sequential([minidl.Input((8, 8, 3)), layers.Rescaling(scale, offset), model])
    mended.engine = "numpy"
    wanted = model.predict(read_image(path, 8)[None] * scale + offset, verbose=0).max()
    assert next(workflow.predict(mended, path))["probability"] == pytest.approx(wanted, abs=1e-5)


def test_files_are_read_as_in_the_last_training(photos):
    model = classifier(layers.Rescaling(1 / 255))
    model.fit(dataset(photos, crop_to_aspect_ratio=True), verbose=0)
    assert model.preprocessing == {"aspect": "crop"}
    model.fit(dataset(photos).map(lambda x, y: (x * 0.99, y)), verbose=0)
    assert model.preprocessing == {} and not model.takes_scaled_pixels
