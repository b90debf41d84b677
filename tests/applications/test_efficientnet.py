import socket

import h5py
import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import minidl
from minidl.applications import EfficientNetB0, efficientnet
from tests.applications.weights import imagenet_file

IMAGES = np.random.default_rng(0).integers(0, 256, (2, 33, 48, 3), "uint8")


def base(**options):
    return EfficientNetB0(include_top=False, pooling="avg", **options)


@pytest.mark.parametrize("engine", ["numpy", "fast"])
def test_features_and_logits_match_pytorch(public_data, engine):
    reference = np.load(public_data / "efficientnet_b0_reference.npz")
    top = EfficientNetB0(weights=imagenet_file(), classifier_activation=None)
    for model, name in ((base(), "features"), (top, "logits")):
        model.compile(engine=engine)
        found = model.predict(reference["images"], verbose=0)
        np.testing.assert_allclose(found, reference[name], rtol=0, atol=1e-4)


def test_the_top_20_layers_and_any_size():
    model = base(weights=imagenet_file())
    assert (len(model.layers), len(model.weights), model.count_params()) == (238, 309, 4_049_564)
    for layer in model.layers[:-20]:
        layer.trainable = False
    assert model.layers[-20].name == "block6d_project_bn"
    assert sum(weight.value.size for weight in model.trainable_variables) == 1_129_776
    assert efficientnet.preprocess_input(IMAGES) is IMAGES
    for images in (IMAGES, IMAGES[:, :9, :40]):
        assert model.predict(images, verbose=0).shape == (2, 1280)


def test_an_input_tensor_may_come_after_other_layers():
    start = minidl.Input(IMAGES.shape[1:])
    model = base(weights=imagenet_file(), input_tensor=minidl.layers.RandomFlip()(start))
    assert model.input is start
    np.testing.assert_allclose(model(IMAGES), base()(IMAGES), atol=1e-5)


def test_a_weights_file_is_refused_where_it_would_mean_something_else(tmp_path):
    path, random = tmp_path / "b0.weights.h5", base(weights=None)
    random.save_weights(path)
    np.testing.assert_array_equal(base(weights=path).weights[3], random.weights[3])
    base(weights=imagenet_file()).save_weights(path)
    with pytest.raises(ValueError, match="weights=None"):
        random.load_weights(path)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".weights.h5", ".keras"])
def test_neither_library_takes_the_weights_of_the_other_graph(suffix, tmp_path):
    keras, path = pytest.importorskip("keras"), tmp_path / f"b0{suffix}"
    ours = base(weights=imagenet_file())
    theirs = keras.applications.EfficientNetB0(weights=None, include_top=False, pooling="avg")
    for source, target in ((ours, theirs), (theirs, ours)):
        (source.save if suffix == ".keras" else source.save_weights)(path)
        with pytest.raises(ValueError, match=r"[Nn]ormalization"):
            target.load_weights(path)


def test_a_weights_file_of_the_first_release_has_the_statistics_too(tmp_path):
    path, model = tmp_path / "b0.weights.h5", base(weights=imagenet_file())
    model.save_weights(path)
    with h5py.File(path, "r+") as file:
        statistics = np.float32([[0.485, 0.456, 0.406], np.square([0.229, 0.224, 0.225])])
        for index, value in enumerate([*statistics, 0]):
            file[f"layers/normalization/vars/{index}"] = value
    model.weights[0].assign(np.zeros(model.weights[0].shape))
    model.load_weights(path)
    assert model.weights[0].value.any()


def test_cached_weights_need_no_network(monkeypatch):
    path, attempts = imagenet_file(), []
    for name in ("getaddrinfo", "create_connection"):
        monkeypatch.setattr(socket, name, lambda *given, **options: attempts.append(given))
    monkeypatch.setattr(socket.socket, "connect", lambda *given: attempts.append(given))
    assert imagenet_file() == path and not attempts


def test_no_network_names_the_file_and_the_way_round(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(OSError, match=r'timm/efficientnet_b0.*weights="model\.safetensors"'):
        base()


def test_a_damaged_download_is_refused(monkeypatch, tmp_path):
    (path := tmp_path / "model.safetensors").write_bytes(b"<html>")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *given, **options: str(path))
    with pytest.raises(OSError, match=r"SHA-256.*Delete"):
        base()
    with pytest.raises(ValueError, match="not a whole"):
        base(weights=path)


@pytest.mark.parametrize(
    ("name", "tensor", "message"),
    [
        ("blocks.3.1.bn2.running_var", None, "lacks the tensor"),
        ("blocks.7.0.conv_pw.weight", np.ones(3, "float32"), "EfficientNetB0 lacks"),
        ("blocks.1.0.conv_pw.weight", np.ones((16, 96, 1, 1), "float32"), r"not \(96, 16, 1, 1\)"),
    ],
)
def test_a_missing_extra_or_misshapen_tensor(name, tensor, message, tmp_path):
    tensors = load_file(imagenet_file()) | {name: tensor}
    path = tmp_path / "changed.safetensors"
    save_file({key: one for key, one in tensors.items() if one is not None}, path)
    with pytest.raises(ValueError, match=message) as refusal:
        base(weights=path)
    assert name in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": 5}, "include_top=False"),
        ({"input_shape": (3, 64, 64)}, r"\(height, width, 3\)"),
        ({"include_top": False, "pooling": "mean"}, "'mean'"),
        ({"weights": "ImageNet"}, "no weights file ImageNet"),
        ({"input_tensor": minidl.Input((64, 64, 3)), "input_shape": (32, 32, 3)}, "input_tensor"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((ValueError, OSError), match=message):
        EfficientNetB0(**options)
