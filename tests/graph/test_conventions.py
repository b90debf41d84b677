"""Habits of layers that were written for Keras."""

import numpy as np
import pytest

import minidl
from minidl import Input, Model, Sequential, layers, ops
from minidl.gradcheck import check_layer

X = np.random.default_rng(0).normal(size=(6, 3)).astype("float32")


def between_dense_layers(function, engine):
    minidl.utils.set_random_seed(0)
    model = Sequential([Input((3,)), layers.Dense(7), layers.Lambda(function), layers.Dense(3)])
    model.compile("sgd", "mse", engine=engine)
    return model


def assert_trains_alike(model, twin, x):
    for one in (model, twin):
        one.fit(x, x, epochs=6, verbose=0)
    np.testing.assert_allclose(model.predict(x), twin.predict(x), atol=1e-5)


@pytest.mark.parametrize("engine", ["numpy", "fast"])
@pytest.mark.parametrize(
    "written",
    [
        lambda x: ops.reshape(x, (6, 7)),
        lambda x: ops.reshape(x, [6, -1]),
        lambda x: x + ops.zeros((6, 7)),
        lambda x: ops.concatenate([x, np.ones((6, 1))], 1)[:, :7],
        lambda x: (ops.reshape(x, (6, 7)) + x) / 2,
    ],
)
def test_a_batch_size_that_is_written_out_serves_for_that_size_alone(written, engine):
    model = between_dense_layers(written, engine)
    assert_trains_alike(model, between_dense_layers(lambda x: x, "numpy"), X)
    for other in (X[:1], X[:4], np.tile(X, (2, 1))):
        with pytest.raises(ValueError, match=f"batches of 6, and this one has {len(other)}"):
            model.predict(other)


def test_such_a_model_is_saved(tmp_path):
    model = between_dense_layers(lambda x: ops.reshape(x, (6, 7)), "numpy")
    model.save(tmp_path / "model.keras")
    np.testing.assert_equal(minidl.models.load_model(tmp_path / "model.keras")(X), model(X))


@pytest.mark.parametrize("rest", [(7,), (-1,)])
def test_the_none_of_a_shape_stands_for_the_batch_in_a_reshape(rest):
    model = between_dense_layers(lambda x: ops.reshape(x, (x.shape.as_list()[0], *rest)), "numpy")
    assert_trains_alike(model, between_dense_layers(lambda x: x, "numpy"), X[:5])


def test_an_input_spec_is_held_to_before_and_after_build():
    class Narrowing(layers.Layer):
        def __init__(self):
            super().__init__()
            self.input_spec = layers.InputSpec(min_ndim=2, max_ndim=3)
            self.constraint = minidl.constraints.get(None)

        def build(self, input_shape):
            self.input_spec = [layers.InputSpec(ndim=2, axes={-1: input_shape[1]})]

        def call(self, x):
            return x

    layer = Narrowing()
    with pytest.raises(ValueError, match="max_ndim=3, min_ndim=2"):
        layer(X[0])
    assert layer(Input((3,))).shape == (None, 3)
    for wrong in (X[:, :2], Input((3, 3)), [X, X]):
        with pytest.raises(ValueError, match="input_spec asks for"):
            layer(wrong)
    with pytest.raises(ValueError, match="does not support constraint"):
        minidl.constraints.get("max_norm")


def test_the_mode_reaches_a_call_that_takes_any_keywords():
    class Doubling(layers.Layer):
        def call(self, x, **kwargs):
            return 2 * x if kwargs.get("training") else x

    model = Sequential([Doubling()])
    np.testing.assert_equal((model(X), model(X, training=True)), (X, 2 * X))


def test_a_merge_gives_an_input_the_axes_that_it_lacks():
    images = np.random.default_rng(1).normal(size=(6, 6, 2, 3))
    ends = [Input((6, 2, 3)), Input((3,))]
    model = Model(ends, layers.Multiply()(ends))
    np.testing.assert_allclose(model([images, X]), images * X[:, None, None], rtol=1e-6)
    assert check_layer(layers.Multiply(), [images, X], entries=4)


def test_an_initializer_of_your_own_is_held_to_the_dtype_and_the_shape():
    layer = layers.Dense(2, kernel_initializer=lambda shape, dtype: np.ones(shape))
    assert layer(X).dtype == layer.kernel.dtype == "float32"
    with pytest.raises(ValueError, match=r"gave the shape \(1,\)"):
        layers.Dense(2, bias_initializer=lambda shape, dtype: np.ones(1))(X)


def test_a_weight_is_added_to_and_compared_as_an_array_is():
    weight = minidl.Variable([1, 2])
    before = weight.value
    weight.assign_add(np.array([2.0, 1.0]))
    weight.assign_sub(1)
    assert (weight == 2).all() and not (weight != 2).any() and weight.dtype == "float32"
    assert before.tolist() == [1, 2] and weight not in [minidl.Variable([2, 2])]
    with pytest.raises(ValueError, match="cannot take a value of shape"):
        weight.assign_add(np.ones((3, 2)))
