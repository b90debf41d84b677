from xml.etree import ElementTree

import pytest
from PIL import Image

import minidl as keras
from minidl import layers


@pytest.fixture
def model():
    inner = keras.Sequential([layers.Dense(4, name=r"<a\N&b>"), layers.ReLU()], name="inner")
    x = keras.Input((4,))
    return keras.Model(x, layers.add([inner(x), x]))


@pytest.mark.parametrize(("expand", "boxes"), [(False, 3), (True, 4)])
def test_each_call_is_a_box_and_names_stay_text(model, tmp_path, expand, boxes):
    path = tmp_path / "model.svg"
    keras.utils.plot_model(model, path, True, show_layer_names=True, expand_nested=expand)
    picture = ElementTree.parse(path).getroot()
    kinds = [part.get("class") for part in picture.iter()]
    assert (kinds.count("node"), kinds.count("edge")) == (boxes, boxes)
    texts = list(picture.itertext())
    assert texts.count("(None, 4)") == boxes
    assert (r"<a\N&b> (Dense)" in texts) == expand


def test_the_default_is_a_png(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keras.utils.plot_model(model)
    with Image.open("model.png") as picture:
        assert picture.convert("L").getextrema() == (0, 255)


def test_operations_named_inputs_and_subclasses_are_drawn(tmp_path):
    class Own(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(2)

        def call(self, x):
            return self.dense(x)

    a, b, own = keras.Input((2,)), keras.Input((2,)), Own()
    path, shown = tmp_path / "model.svg", {"show_dtype": True, "show_trainable": True}
    keras.utils.plot_model(
        keras.Model({"b": b, "a": a}, own(a + b)), path, True, expand_nested=True, **shown
    )
    assert {"ops.add", "Own", "float32"} <= set(ElementTree.parse(path).getroot().itertext())
    keras.utils.plot_model(own, path, True, **shown)
    assert "Dense" in ElementTree.parse(path).getroot().itertext()
