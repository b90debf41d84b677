"""The ImageNet models: timm's answers with its weights, and Keras's layers without."""

import re

import numpy as np
import pytest

import minidl
from minidl import applications
from minidl.applications import imagenet_utils, mobilenet_v2, resnet50, vgg16
from tests.applications.weights import imagenet_file

MODULES = {"MobileNetV2": mobilenet_v2, "ResNet50": resnet50, "VGG16": vgg16}
EACH = [
    "MobileNetV2",
    *(pytest.param(one, marks=pytest.mark.slow) for one in ("ResNet50", "VGG16")),
]
IMAGES = np.random.default_rng(0).integers(0, 256, (2, 33, 48, 3), "uint8")

# What timm gives in PyTorch for the first reference photo, a daisy, at these classes.
CLASSES = [0, 200, 400, 600, 800, 985]
LOGITS = {
    "MobileNetV2": [0.22794, 0.82492, 0.54528, -0.05172, -1.29382, 9.15021],
    "ResNet50": [-10.05516, -12.25704, -11.04200, -8.39286, -10.45756, 5.91500],
    "VGG16": [-0.45304, -0.24405, -0.57746, 2.80929, -3.70792, 24.96255],
}


def base(name, library=minidl, **options):
    return getattr(library.applications, name)(include_top=False, pooling="avg", **options)


@pytest.mark.parametrize("name", EACH)
def test_a_daisy_gets_pytorchs_logits_and_its_name(name, public_data):
    module, photo = (
        MODULES[name],
        np.load(public_data / "efficientnet_b0_reference.npz")["images"][:1],
    )
    model = getattr(applications, name)(weights=imagenet_file(module), classifier_activation=None)
    logits = model.predict(module.preprocess_input(photo), verbose=0)
    np.testing.assert_allclose(logits[0, CLASSES], LOGITS[name], rtol=0, atol=1e-4)
    best, second = module.decode_predictions(logits, top=2)[0]
    assert best[:2] == ("n11939491", "daisy") and best[2] > second[2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("EfficientNetB0", {"input_shape": (33, 48, 1), "classes": 3}),
        ("EfficientNetB0", {"include_top": False, "pooling": "max"}),
        ("MobileNetV2", {"input_shape": (33, 48, 1), "classes": 3, "alpha": 0.35}),
        ("MobileNetV2", {"include_top": False, "alpha": 1.3, "pooling": "max"}),
        ("ResNet50", {"input_shape": (33, 48, 3), "classes": 3}),
        ("VGG16", {"input_shape": (33, 48, 3), "classes": 3}),
    ],
)
def test_without_weights_the_layers_are_those_of_keras(name, options):
    keras = pytest.importorskip("keras")
    ours, theirs = (
        getattr(one.applications, name)(weights=None, **options) for one in (minidl, keras)
    )
    for one, other in zip(ours.layers, theirs.layers, strict=True):
        assert re.sub(r"_\d+$", "", one.name) == re.sub(r"_\d+$", "", other.name)
        assert one.output.shape == other.output.shape
        assert [w.shape for w in one.weights] == [tuple(w.shape) for w in other.weights]
        for key in ("padding", "strides", "epsilon", "momentum", "rate", "max_value", "activation"):
            assert one.get_config().get(key) == other.get_config().get(key)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["MobileNetV2", "VGG16"])
def test_keras_opens_the_model_but_never_mixes_the_weights_of_the_two_layouts(name, tmp_path):
    keras, module = pytest.importorskip("keras"), MODULES[name]
    ours, theirs = base(name, weights=imagenet_file(module)), base(name, keras, weights=None)
    ours.save(tmp_path / "model.keras")
    opened, x = keras.models.load_model(tmp_path / "model.keras"), module.preprocess_input(IMAGES)
    np.testing.assert_allclose(opened(x), ours(x), atol=1e-4)
    assert len(ours.trainable_variables) == len(opened.trainable_variables)
    assert len(ours.trainable_variables) == len(theirs.trainable_variables)
    for source, target in ((ours, theirs), (theirs, ours)):
        source.save_weights(path := tmp_path / "a.weights.h5")
        with pytest.raises(ValueError, match=r"could not be loaded|weights=None"):
            target.load_weights(path)
    np.testing.assert_allclose(base(name, weights=path)(x), theirs(x), rtol=1e-3, atol=1e-4)


def test_the_adapter_never_trains_and_keras_s_names_are_all_there():
    model = base("MobileNetV2", weights=imagenet_file(mobilenet_v2))
    model.trainable = True
    assert not model.get_layer("input_adapter").trainable_variables
    names = {layer.name for layer in model.layers if layer.weights}
    assert names - {layer.name for layer in base("MobileNetV2", weights=None).layers} == {
        "input_adapter"
    }


@pytest.mark.parametrize("mode", imagenet_utils.MODES)
def test_preprocess_input_is_keras_s_on_arrays_and_inside_a_model(mode):
    keras = pytest.importorskip("keras")
    wanted = keras.applications.imagenet_utils.preprocess_input(np.float32(IMAGES), mode=mode)
    given = np.float32(IMAGES)
    np.testing.assert_allclose(imagenet_utils.preprocess_input(given, mode=mode), wanted, atol=1e-5)
    np.testing.assert_array_equal(given, IMAGES)
    start = minidl.Input(IMAGES.shape[1:])
    model = minidl.Model(start, imagenet_utils.preprocess_input(start, mode=mode))
    np.testing.assert_allclose(model.predict(IMAGES, verbose=0), wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: applications.MobileNetV2(alpha=0.5), "alpha=1.0"),
        (lambda: applications.VGG16(input_shape=(150, 150, 3)), "include_top=False"),
        (lambda: applications.ResNet50(input_shape=(64, 64, 1)), r"\(height, width, 3\)"),
        (lambda: vgg16.decode_predictions(np.ones((1, 5))), "class_names"),
        (lambda: vgg16.preprocess_input(np.ones((1, 8, 8, 1))), "red, green and blue"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
