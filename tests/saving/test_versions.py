"""What Keras 3.0 to 3.5 need in a file, and what they put in one."""

import io

import h5py
import pytest

import minidl
from minidl.models import load_model
from tests.saving import models


def entries(path, kind):
    found = models.members(path)["config.json"]["config"]["layers"]
    return [one["config"] for one in found if one["class_name"] == kind]


def test_a_file_has_the_models_own_group_and_no_default_range_of_contrast(path):
    models.every_layer(minidl).save(path)
    with h5py.File(io.BytesIO(models.members(path)["model.weights.h5"])) as file:
        assert "vars" in file
    assert "value_range" not in entries(path, "RandomContrast")[0]
    contrast = minidl.layers.RandomContrast(0.1, (0, 1))
    minidl.Sequential([minidl.Input(models.SHAPE), contrast]).save(path)
    assert load_model(path).layers[0].value_range == (0, 1)


def test_the_unused_range_of_a_rotation_is_dropped(path):
    (model := models.every_layer(minidl)).save(path)
    contents = models.members(path)
    contents["config.json"]["config"]["layers"][2]["config"]["value_range"] = [0, 255]
    models.assert_same_weights(model, load_model(models.write_members(path, contents)))


def test_for_the_first_versions_a_single_input_and_output_stand_in_lists(path):
    minidl.saving.save(model := models.transfer(minidl), path, keras_version="3.3")
    for config in (models.members(path)["config.json"]["config"], *entries(path, "Functional")):
        assert len(config["input_layers"]) == len(config["output_layers"]) == 1
    models.assert_same_weights(model, load_model(path))


def test_the_connections_that_one_version_writes_wrongly_are_refused(path):
    models.siamese(minidl).save(path)
    contents = models.members(path)
    layers = contents["config.json"]["config"]["layers"]
    (joining,) = (one for one in layers if one["class_name"] == "Concatenate")
    for tensor in joining["inbound_nodes"][0]["args"][0]:
        tensor["config"]["keras_history"][1] = 0  # as Keras 3.2 numbers every call
    with pytest.raises(ValueError, match="lead to no output"):
        load_model(models.write_members(path, contents))
