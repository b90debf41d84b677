"""`predict`, `gradients` and `summary`."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minidl import Input, Model, Sequential, layers
from tests.training.models import SPARSE, blobs, cnn, mlp, photos, same


def test_predict_is_the_layers_arithmetic_at_any_batch_size(engine):
    x, _ = blobs(33)
    model = mlp(engine, activation=None, loss="mse")
    w1, b1, w2, b2 = model.get_weights()
    for batch_size in (None, 1, 100):
        found = model.predict(x, batch_size)
        assert type(found) is np.ndarray and found.dtype == np.float32
        assert_allclose(found, np.maximum(x @ w1 + b1, 0) @ w2 + b2, atol=1e-5)


def test_a_prediction_shares_no_memory_with_the_input_or_a_later_one(engine):
    x, _ = blobs(8)
    assert not np.shares_memory(Sequential([layers.Flatten()]).predict(x), x)
    model = mlp(engine)
    first = model.predict(x)
    kept = first.copy()
    model.predict(-x)
    assert_array_equal(first, kept)


def test_predict_follows_new_weights_and_a_changed_activation(engine):
    x, _ = blobs()
    model = mlp(engine)
    model.predict(x)
    model.set_weights([0 * one for one in model.get_weights()])
    assert_allclose(model.predict(x), 1 / 3)
    model.layers[-1].activation = None
    assert_array_equal(model.predict(x), 0)


def test_predict_from_several_threads(engine):
    x, _ = photos(64)
    model, reference = cnn(engine), cnn(engine)
    reference.set_weights(model.get_weights())
    parts = [x[start:] for start in range(48)]
    with ThreadPoolExecutor(4) as pool:  # the model has prepared nothing yet
        assert same(list(pool.map(model.predict, parts)), list(map(reference.predict, parts)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_predict_after_a_fork(engine):
    x, _ = photos(2048)
    model = cnn(engine)
    expected = model.predict(x, batch_size=len(x))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(model.predict(x, batch_size=len(x)), expected)
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_model_of_unknown_size_takes_any_size(engine):
    model = Sequential([Input((None, None, 3)), layers.Conv2D(4, 3), layers.MaxPooling2D()])
    model.compile(engine=engine)
    for height, width in [(8, 8), (5, 12)]:
        found = model.predict(np.ones((1, height, width, 3)))
        assert found.shape == (1, (height - 2) // 2, (width - 2) // 2, 4)


def test_a_last_axis_of_one_may_be_left_out_or_added():
    x = np.arange(32.0).reshape(2, 4, 4)
    assert_array_equal(Sequential([Input((4, 4, 1)), layers.ReLU()]).predict(x), x[..., None])
    assert_array_equal(Sequential([Input((4, 4)), layers.ReLU()]).predict(x[..., None]), x)
    with pytest.raises(ValueError, match="needs a batch axis"):
        Sequential([Input((None, None, 1)), layers.ReLU()]).predict(np.ones((4, 4, 1)))


def test_feature_maps_are_those_inside_the_whole_model(engine):
    x, y = photos()
    model = cnn(engine)
    maps = Model(model.inputs, [layer.output for layer in model.layers]).predict(x)
    assert_allclose(maps[-1], model.predict(x), atol=1e-5)
    assert_allclose(maps[1], model.gradients(x, y, at="conv").outputs[0], atol=1e-5)


def test_gradients_at_the_input_a_hidden_layer_and_the_output(engine):
    x, y = blobs(6)
    model = mlp(engine)
    found = model.gradients(x, y, at=[model.input.node.layer, "hidden", "last"])
    w1, _, w2, _ = model.get_weights()
    _, hidden, p = found.outputs
    dlogits = (p - np.eye(3)[y]) / 6
    assert_allclose(found.at[2], -np.eye(3)[y] / p / 6 + 1 / 6, atol=1e-5)
    assert_allclose(found.at[1], dlogits @ w2.T, atol=1e-6)
    assert_allclose(found.at[0], (found.at[1] * (hidden > 0)) @ w1.T, atol=1e-6)
    assert_allclose(found.weights[2], hidden.T @ dlogits, atol=1e-6)


def test_gradients_reach_into_a_frozen_nested_model_and_change_nothing(engine):
    x, y = blobs()
    base = Sequential([Input((4,)), layers.Dense(8, name="deep")], trainable=False)
    model = Sequential([base, layers.BatchNormalization(), layers.Dense(3, activation="softmax")])
    model.compile(loss=SPARSE, engine=engine)
    before = model.get_weights()
    found = model.gradients(x, y, at=["deep"], training=True)
    assert found.at[0].shape == (96, 8) and found.at[0].any() and len(found.weights) == 4
    assert same(before, model.get_weights())
    assert not any(weight.grad.any() for weight in model.weights)


def summary(model, **options):
    lines = []
    model.summary(print_fn=lines.append, **options)
    return [" ".join(line.split()) for line in lines]


def test_summary_gives_shapes_counts_and_the_engine():
    model = cnn()
    model.get_layer("conv").trainable = False
    lines = summary(model, show_trainable=True)
    assert "conv (Conv2D) (None, 6, 6, 4) 112 NumPy no" in lines
    assert lines[-3:] == ["Total params: 223", "Trainable params: 111", "Non-trainable params: 112"]


def test_summary_opens_nested_models_on_request():
    model = Sequential([mlp()])
    model.compile(engine="numpy")
    assert "hidden (Dense) (None, 8) 40 NumPy" not in summary(model)
    assert "hidden (Dense) (None, 8) 40 NumPy" in summary(model, expand_nested=True)


def test_summary_works_before_the_shapes_are_known():
    assert "d (Dense) ? ?" in summary(Sequential([layers.Dense(2, name="d")]))


def test_sequential_takes_its_shape_from_its_first_layer_at_any_depth():
    augmentation = Sequential([layers.RandomFlip(input_shape=(8, 8, 3))])
    assert Sequential([augmentation, layers.Flatten()]).output_shape == (None, 192)
    assert Sequential([layers.Dense(2, input_dim=5)]).count_params() == 12


def test_pop_makes_room_for_another_last_layer():
    model = mlp()
    model.predict(blobs()[0])
    assert model.pop().name == "last"
    assert model.predict(blobs()[0]).shape == (96, 8)
    model.add(layers.Dense(5))
    assert model.output_shape == (None, 5) and len(model.layers) == 2
