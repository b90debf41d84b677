"""The older `.h5` files: minidl's own, Keras 3's and Keras 2's."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

import minidl
from minidl import layers, workflow
from minidl.callbacks import ModelCheckpoint
from minidl.data import read_image
from minidl.models import load_model
from tests.saving import keras_2, models
from tests.saving.models import assert_same_weights, data, outputs, trained
from tests.saving.test_keras import LOSS, assert_agree, assert_step_alike, step


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.h5"


@pytest.fixture
def old(tmp_path):
    """The folder of files that Keras 2 wrote."""
    shutil.unpack_archive(Path(__file__).with_name("keras_2.tar.xz"), tmp_path, filter="data")
    return tmp_path


def rewrite(path, attribute, change):
    with h5py.File(path, "r+") as file:
        change(value := json.loads(file.attrs[attribute]))
        file.attrs[attribute] = json.dumps(value)


@pytest.mark.parametrize("build", models.TRAINABLE)
def test_a_model_comes_back_and_trains_on_bit_for_bit(build, path):
    model = trained(build)
    model.class_names = ["a", "b", "球"]
    minidl.saving.save(model, path, notes={"best": 1})
    copy = load_model(path)
    assert copy.class_names == model.class_names and minidl.saving.read_notes(path) == {"best": 1}
    for one in (model, copy):
        step(one)
    assert_same_weights(model, copy)


@pytest.mark.slow
@pytest.mark.parametrize("build", [*models.TRAINABLE, models.two_outputs])
def test_files_go_to_keras_3_and_come_from_it(keras, build, path):
    model = build(minidl) if build is models.two_outputs else trained(build)
    model.save(path)
    assert_agree(model, keras.models.load_model(path))
    model.save_weights(path)
    (theirs := build(keras)).load_weights(path)
    assert_agree(model, theirs)
    if build is models.every_layer:
        return  # Keras fails to write this one
    (theirs := build(keras)).save(path)
    assert_agree(load_model(path), theirs)
    model.load_weights(path)
    assert_agree(model, theirs)


def test_the_optimizers_state_comes_from_keras_3(keras, path):
    (theirs := models.siamese(keras)).compile("adam", LOSS)
    step(theirs)
    theirs.save(path)
    (model := load_model(path)).engine = "numpy"
    assert_step_alike(model, theirs)


@pytest.mark.parametrize("build", keras_2.BUILDS)
def test_keras_2s_models_predict_as_they_did_and_train(build, old):
    model = load_model(old / f"{build.__name__}.h5")
    wanted = np.load(old / f"{build.__name__}.npy")
    np.testing.assert_allclose(outputs(model, data(model)[0]), wanted, atol=1e-5)
    assert model.predict(data(model)[0], verbose=0).shape == wanted.shape
    assert model.output.shape == (None, 3)
    assert model.metrics_names == ["loss", "accuracy"] and np.isfinite(step(model)).all()


@pytest.mark.parametrize("build", [models.transfer, models.siamese, keras_2.teachable])
def test_keras_2s_weights_fill_a_model_of_other_names(build, old):
    for _ in range(2):
        model = build(minidl)
    model.load_weights(old / f"{build.__name__}_weights.h5")
    wanted = np.load(old / f"{build.__name__}.npy")
    np.testing.assert_allclose(outputs(model, data(model)[0]), wanted, atol=1e-5)


def test_teachable_machines_export_needs_no_option(old):
    def add_groups(config):
        config["config"]["layers"][1]["config"]["layers"][1]["config"]["layers"][2]["config"][
            "groups"
        ] = 1

    rewrite(path := old / "teachable.h5", "model_config", add_groups)
    (old / "labels.txt").write_text("0 Rock\r\n1 Paper bag\r\n2 가위\r\n", encoding="utf-8")
    pixels = np.random.default_rng(0).integers(0, 256, (8, 16, 3), "uint8")
    Image.fromarray(pixels).save(photo := old / "photo.png")
    wanted = outputs(load_model(path), read_image(photo, 8, aspect="crop")[None] / 127.5 - 1)[0]
    (answer,) = workflow.predict(path, photo)
    assert answer["probabilities"] == pytest.approx(
        dict(zip(["Rock", "Paper bag", "가위"], wanted, strict=True)), abs=1e-5
    )


def test_the_forms_of_keras_2s_first_versions(path):
    (model := trained(models.chain)).save(path)
    configs = [
        {
            "class_name": type(one).__name__,
            "config": json.loads(json.dumps(one.get_config(), default=lambda _: "zeros")),
        }
        for one in model.layers
    ]
    configs[0]["config"]["batch_input_shape"] = [None, *models.SHAPE]
    sgd = {"class_name": "SGD", "config": {"lr": 0.5, "decay": 0.0, "momentum": 0.0}}
    with h5py.File(path, "r+") as file:
        del file.attrs["minidl"]
        file.attrs["keras_version"] = np.bytes_("2.0.8")
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": configs})
        compiled = {"optimizer_config": sgd, "loss": LOSS, "sample_weight_mode": None}
        file.attrs["training_config"] = np.bytes_(json.dumps(compiled))
    copy = load_model(path)
    assert_same_weights(model, copy)
    assert copy.optimizer.learning_rate == 0.5


def test_keras_2s_hard_sigmoid_is_another_function_and_is_refused(path):
    minidl.Sequential([minidl.Input((2,)), minidl.layers.Dense(1, "hard_sigmoid")]).save(path)
    with h5py.File(path, "r+") as file:
        del file.attrs["minidl"]
        file.attrs["keras_version"] = np.bytes_("2.15.0")
    with pytest.raises(ValueError, match="Keras 2's hard_sigmoid"):
        load_model(path)


def test_a_compilation_that_we_cannot_repeat_is_left_out_with_a_remark(old, capsys):
    rewrite(
        path := old / "siamese.h5",
        "training_config",
        lambda c: c["optimizer_config"]["config"].update(decay=1e-6),
    )
    assert load_model(path).optimizer is None and "decay" in capsys.readouterr().err


def test_code_in_a_file_is_not_run(old):
    def make_lambda(config):
        entry = config["config"]["layers"][2]
        entry["class_name"] = "Lambda"
        entry["config"] = {
            "name": entry["name"],
            "function": ["4wEAAAA=", None, None],
            "function_type": "lambda",
            "trainable": True,
        }

    rewrite(path := old / "siamese.h5", "model_config", make_lambda)
    with pytest.raises(ValueError, match="runs no code"):
        load_model(path)
    model = load_model(path, {"rescaling_1": lambda x: x / 255})
    np.testing.assert_allclose(outputs(model, data(model)[0]), np.load(old / "siamese.npy"), 1e-4)


def test_a_subclass_with_weights_of_its_own(path):
    class Scaled(minidl.Model):
        def __init__(self, **options):
            super().__init__(**options)
            self.inner = [layers.Dense(3), layers.BatchNormalization()]
            self.gain = self.add_weight(name="gain", shape=(3,))

        def call(self, x):
            return self.inner[1](self.inner[0](x)) * self.gain

    (model := Scaled()).compile("adam", "mse", engine="numpy")
    model.train_on_batch(np.eye(4), np.ones((4, 3)))
    model.save(path)
    assert_same_weights(model, load_model(path, {"Scaled": Scaled}))


@pytest.mark.parametrize("same_names", [True, False])
def test_weights_saved_with_other_layers_frozen_are_placed_rightly_or_refused(path, same_names):
    def build(prefix):
        inner = [layers.BatchNormalization(name=f"{prefix}{number}") for number in range(2)]
        return minidl.Sequential([minidl.Input((3,)), minidl.Sequential(inner)])

    model, other = build("a"), build("a" if same_names else "b")
    model.set_weights(np.arange(24).reshape(8, 3))
    model.layers[0].layers[0].trainable = False
    model.save_weights(path)
    if not same_names:
        with pytest.raises(ValueError, match="Freeze the same layers"):
            other.load_weights(path)
        other.layers[0].layers[0].trainable = False
    other.load_weights(path)
    assert_same_weights(model, other)


def test_weights_of_other_strides_are_refused(path):
    def build(strides):
        return minidl.Sequential([minidl.Input(models.SHAPE), layers.Conv2D(2, 3, strides)])

    build(1).save_weights(path)
    with pytest.raises(ValueError, match="trained with strides"):
        build(2).load_weights(path)


def test_a_file_is_known_by_its_content(tmp_path):
    (model := models.chain(minidl)).save(tmp_path / "detector.model", save_format="h5")
    assert_same_weights(
        model, load_model((tmp_path / "detector.model").rename(tmp_path / "a.keras"))
    )
    with pytest.raises(FileExistsError, match="overwrite=False"):
        model.save(tmp_path / "a.keras", overwrite=False)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[: len(content) // 2], "cut short"),
        (lambda content: b"", "not a whole HDF5"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
)
def test_a_spoilt_file_names_the_cause(spoil, message, path):
    models.chain(minidl).save(path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        load_model(path)


def test_a_link_to_another_file_is_not_followed(path):
    (model := models.chain(minidl)).save(path)
    shutil.copy(path, other := path.with_name("other.h5"))
    with h5py.File(path, "r+") as file:
        del file["model_weights"]
        file["model_weights"] = h5py.ExternalLink(str(other), "model_weights")
    with pytest.raises(ValueError, match="not followed"):
        model.load_weights(path)


@pytest.mark.parametrize(
    ("name", "weights_only"),
    [("best.h5", False), ("{epoch:02d}-{loss:.2f}.hdf5", False), ("best.h5", True)],
)
def test_checkpoints(name, weights_only, tmp_path):
    model, other = trained(models.chain), models.chain(minidl)
    saver = ModelCheckpoint(tmp_path / name, save_weights_only=weights_only)
    model.fit(*data(model), callbacks=[saver], verbose=0)
    other.load_weights(*tmp_path.iterdir())
    assert_same_weights(model, other)


@pytest.mark.parametrize("name", ["{val_acc:.2f}.h5", "{loss:02d}.keras", "{epoch.keras", "best"])
def test_a_name_that_cannot_be_saved_is_refused_before_the_first_step(name, tmp_path):
    model = trained(models.chain)
    with pytest.raises(ValueError, match=r"asks for|no pattern|must end in"):
        model.fit(*data(model), callbacks=[ModelCheckpoint(tmp_path / name)], verbose=0)
    assert model.steps_trained == 2
