"""The small helpers that scripts call, against Keras's."""

import numpy as np
import pytest
from PIL import Image

import minidl
from minidl import layers

RNG = np.random.default_rng(0)
X, LABELS = RNG.normal(size=(5, 6, 3)).astype(np.float32), np.array([2, 0, 1, 1, 2])


@pytest.mark.parametrize(
    "call",
    [
        lambda k: k.utils.array_to_img(X),
        lambda k: k.utils.array_to_img(X[..., :1] * 0 + 7.9, scale=False),
        lambda k: k.utils.normalize(X * (X > 1), axis=1),
        lambda k: k.utils.to_categorical(["2", "0", "10"]),
        lambda k: k.metrics.sparse_top_k_categorical_accuracy(LABELS, X[:, 0], k=2),
        lambda k: k.metrics.categorical_accuracy(np.eye(3)[LABELS], X[:, 0]),
        lambda k: k.metrics.binary_accuracy(X[:, 1, :1] > 0, X[:, 0, :1]).numpy().ravel(),
    ],
)
def test_a_helper_gives_what_keras_does(call):
    ours, theirs = (np.asarray(call(one)) for one in (minidl, pytest.importorskip("keras")))
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_save_img_writes_the_picture(tmp_path):
    minidl.utils.save_img(tmp_path / "a.png", X)
    with Image.open(tmp_path / "a.png") as saved:
        np.testing.assert_equal(np.asarray(saved), np.asarray(minidl.utils.array_to_img(X)))


class Doubling(minidl.Layer):
    def call(self, x):
        return 2 * x


def test_a_clone_and_a_model_from_json_have_the_same_layers_and_new_weights():
    x = minidl.Input((6, 3))
    model = minidl.Model(x, layers.add([x, Doubling()(layers.Dense(3)(x))]))
    rebuilt = minidl.models.model_from_json(model.to_json(), {"Doubling": Doubling})
    for other in (minidl.models.clone_model(model), rebuilt):
        assert not np.allclose(other(X), model(X))
        other.set_weights(model.get_weights())
        np.testing.assert_array_equal(other(X), model(X))


def test_keras_and_minidl_read_each_others_json():
    keras = pytest.importorskip("keras")
    for writer, reader in ((minidl, keras), (keras, minidl)):
        model = writer.Sequential([writer.Input((6, 3)), writer.layers.Dense(2, "relu")])
        other = reader.models.model_from_json(model.to_json())
        other.set_weights(model.get_weights())
        np.testing.assert_allclose(other(X), model(X), atol=1e-6)


@pytest.mark.parametrize("length", [10, 120])
def test_a_summary_is_as_wide_as_asked_and_cuts_nothing_off(length):
    model, lines = minidl.Sequential([minidl.Input((3,)), layers.Dense(2, name="only")]), []
    model.summary(lines.append, line_length=length)
    assert len(lines[2]) == 120 if length == 120 else 10 < len(lines[2]) < 60
    assert lines[3].split()[:2] == ["only", "(Dense)"]
