"""Taking a part of a saved model: some layers' weights, or the layers without their weights."""

import json

import numpy as np
import pytest

import minidl
from minidl import Input, Model, Sequential, layers


def chain(units, head="head"):
    inner = Sequential([layers.Dense(4, name="a"), layers.BatchNormalization(name="b")], name="in")
    return Sequential([Input((3,)), inner, layers.Dense(units, name=head)])


@pytest.mark.parametrize(
    ("name", "head", "options"),
    [
        ("model.h5", "other", {"by_name": True}),
        ("model.h5", "head", {"by_name": True, "skip_mismatch": True}),
        ("model.weights.h5", "head", {"skip_mismatch": True}),
        ("model.keras", "head", {"skip_mismatch": True}),
    ],
)
def test_the_layers_that_fit_are_filled_and_the_others_named(tmp_path, capsys, name, head, options):
    source, target = chain(2), chain(5, head)
    source.set_weights([one + at for at, one in enumerate(source.get_weights())])
    (source.save_weights if "weights" in name else source.save)(tmp_path / name)
    before = target.get_weights()
    target.load_weights(tmp_path / name, **options)
    np.testing.assert_equal(target.get_weights(), source.get_weights()[:-2] + before[-2:])
    assert f"1 layer: {head}" in capsys.readouterr().err


def test_a_refused_file_changes_no_weight(tmp_path):
    chain(2).save_weights(older := tmp_path / "model.h5")
    chain(2).save_weights(newer := tmp_path / "model.weights.h5")
    stranger = Sequential([Input((3,)), layers.Dense(4, name="unknown")])
    adapted = Sequential([Input((3,)), layers.Dense(3, name="input_adapter"), *chain(2).layers])
    measured = tmp_path / "measured.keras"
    Sequential([Input((3,)), layers.Normalization(), chain(2)]).save(measured)
    fixed = Sequential([Input((3,)), layers.Normalization(mean=1, variance=2), chain(2)])
    for model, path, options, message in [
        (fixed, measured, {"skip_mismatch": True}, "trained on other pixels"),
        (chain(5), older, {"by_name": True}, "needs numbers of shape"),
        (stranger, older, {"by_name": True}, "none of the layers"),
        (adapted, older, {"by_name": True}, "trained on other pixels"),
        (chain(2), newer, {"by_name": True}, "needs an older .h5"),
        (chain(2), older, {"skip_mismatch": True}, "only with by_name"),
    ]:
        before = model.get_weights()
        with pytest.raises(ValueError, match=message):
            model.load_weights(path, **options)
        np.testing.assert_equal(model.get_weights(), before)


def test_keras_fills_the_same_layers_by_name(tmp_path):
    keras = pytest.importorskip("keras")

    def build(library, *names):
        stack = [library.layers.Dense(3, name=name) for name in names]
        return library.Sequential([library.Input((3,)), *stack])

    build(keras, "a", "b", "c").save(path := tmp_path / "model.h5")
    ours, theirs = build(minidl, "c", "new", "a"), build(keras, "c", "new", "a")
    ours.set_weights(theirs.get_weights())
    for model in (ours, theirs):
        model.load_weights(path, by_name=True)
    np.testing.assert_equal(ours.get_weights(), theirs.get_weights())


def doubled(x):
    return 2 * x


@pytest.mark.parametrize("kind", [Sequential, Model])
def test_a_model_from_its_config_or_a_clone_has_weights_of_its_own(kind):
    model = Sequential([Input((3,)), chain(2), layers.Lambda(doubled)])
    model = model if kind is Sequential else Model(model.inputs, model.outputs)
    config, x = json.loads(json.dumps(model.get_config())), np.ones((2, 3))
    for other in (kind.from_config(config, {"doubled": doubled}), minidl.models.clone_model(model)):
        assert type(other) is kind and not np.allclose(other(x), model(x))
        other.set_weights(model.get_weights())
        np.testing.assert_equal(other(x), model(x))
