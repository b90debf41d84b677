"""Layers and models that define `call`: they train, pass the checker, and save."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

import minidl
from minidl import Input, Model, Sequential, layers, ops
from minidl.gradcheck import check_layer, check_model
from minidl.models import load_model
from tests.graph.subclasses import classes
from tests.training.models import SPARSE, same

OURS = classes(minidl)
X = np.random.default_rng(0).normal(size=(8, 3)).astype("float32")
DIGITS = load_digits()
IMAGES = DIGITS.images[..., None].astype("float32")


def test_a_vision_transformer_learns_the_digits():
    order = np.random.default_rng(0).permutation(len(IMAGES))
    x, y, model = IMAGES[order], DIGITS.target[order], OURS.VisionTransformer(dropout=0.1)
    rate = minidl.optimizers.schedules.CosineDecay(3e-3, 12 * 47)
    model.compile(minidl.optimizers.Adam(rate), SPARSE, ["accuracy"])
    model.fit(x[:1500], y[:1500], epochs=12, verbose=0)
    assert model.evaluate(x[1500:], y[1500:], verbose=0)[1] > 0.93


def test_the_checker_passes_subclasses_and_leaves_them_unbuilt():
    model, odd = OURS.VisionTransformer(width=8, dropout=0.2), OURS.Odd()
    assert check_model(model, IMAGES[:2], [0, 1], loss=SPARSE, entries=2)
    assert check_layer(odd, [X, X[:, :2]])
    odd.compile("sgd", {"sum": "mse", "other": "mae"}, loss_weights={"other": 3})
    assert check_model(odd, [X, X[:, :2]], {"sum": X[:, 1:], "other": X[:, :2]})
    assert not model.built and not model.weights


def test_the_checker_finds_a_wrong_layer_among_operations():
    class Wrong(minidl.Layer):
        def forward(self, x, training):
            return 2 * x, lambda dy: dy

    class Outer(minidl.Layer):
        def __init__(self):
            super().__init__()
            self.inner = Wrong(name="culprit")

        def call(self, x):
            return ops.tanh(self.inner(x)) * x

    assert "culprit" in check_layer(Outer(), X).problems[0].tensor


def test_a_subclass_resumes_from_its_file(tmp_path, engine):
    model = OURS.VisionTransformer(classes=3, width=8, dropout=0.2)
    model.compile("adam", SPARSE, engine=engine)
    x, y = IMAGES[:9], DIGITS.target[:9] % 3
    model.fit(x, y, batch_size=4, verbose=0)
    model.save(path := tmp_path / "model.keras")
    with pytest.raises(ValueError, match="custom_objects"):
        load_model(path)
    twins = load_model(path, custom_objects=vars(OURS)), copy.deepcopy(model)
    for one in (model, *twins):
        one.fit(x, y, batch_size=4, verbose=0)
    assert all(same(one.get_weights(), model.get_weights()) for one in twins)


def test_a_registered_class_needs_no_custom_objects(tmp_path):
    with minidl.saving.custom_object_scope({}):

        @minidl.saving.register_keras_serializable("mine")
        class Shift(minidl.Layer):
            def __init__(self, by):
                super().__init__()
                self.twice = 2 * by

            def call(self, x):
                return x + self.twice

        Sequential([Input((3,)), Shift(4)]).save(tmp_path / "model.keras")
        assert_allclose(load_model(tmp_path / "model.keras")(X), X + 8)


def test_the_layers_of_a_subclass_run_on_the_kernels():
    model, lines = OURS.VisionTransformer(), []
    model(IMAGES[:2])
    model.summary(print_fn=lines.append)
    assert "(None, 5, 32)" in lines[3] and "NumPy" not in "".join(lines[3:6])


def test_a_subclass_with_an_attribute_named_add_loads(tmp_path):
    class Doubler(Model):
        def __init__(self):
            start, add = Input((3,)), layers.Add()
            super().__init__(start, layers.Dense(2)(add([start, start])))
            self.add = add

    (model := Doubler()).save(tmp_path / "model.keras")
    assert_array_equal(load_model(tmp_path / "model.keras")(X), model(X))


def test_layers_in_a_dict_are_trained_counted_and_saved(tmp_path, engine):
    class Holder(minidl.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self.held = {"only": [layers.Dense(2, activation="tanh")]}

        def build(self, input_shape):
            self.held["only"][0].build(input_shape)

        def forward(self, x, training):
            return self.held["only"][0].forward(x, training)

    model = Sequential([Input((3,)), Holder()])
    model.compile("adam", "mse", engine=engine)
    before = model.get_weights()
    model.fit(X, X[:, :2], verbose=0)
    assert model.count_params() == 8 and not same(before, model.get_weights())
    model.save(tmp_path / "model.keras")
    assert_array_equal(load_model(tmp_path / "model.keras", {"Holder": Holder})(X), model(X))


def test_training_reaches_inner_layers_unless_a_call_says_otherwise():
    class Always(layers.Dropout):
        def call(self, x):
            return super().call(x, training=True)

    class Pair(minidl.Layer):
        def __init__(self):
            super().__init__()
            self.drop, self.always = layers.Dropout(0.5), Always(0.5)

        def call(self, x, training, extra=0):
            return [self.drop(x), self.drop(x, False), self.always(x), x * training + extra]

    start, ones = Input((50,)), np.ones((2, 50), "float32")
    for layer in (Model(start, Pair()(start, extra=1)), lambda x, flag: Pair()(x, flag, 1)):
        for training in (True, False):
            inherited, off, always, told = layer(ones, training)
            assert (inherited.all(), off.all(), always.all()) == (not training, True, False)
            assert_array_equal(told, 1 + training)


@pytest.mark.parametrize("x", [X, Input((3,))])
def test_a_second_input_is_never_taken_for_training(x):
    with pytest.raises(ValueError, match="True, False or None"):
        layers.Dropout(0.5)(x, x)


def test_forward_gives_the_layers_whole_output():
    for layer, x in (
        (layers.Dense(4, "relu"), X),
        (layers.Conv2D(2, 1, activation="relu"), IMAGES),
    ):
        expected = layer(x)
        assert_array_equal(layer.forward(x, False)[0], expected)
        assert expected.min() == 0


@pytest.mark.parametrize("make", [lambda: ops.gelu, lambda: lambda x: x * x, layers.PReLU])
def test_an_activation_may_be_a_function_or_a_layer(make):
    layer = layers.Dense(3, activation=(activation := make()))
    found = Sequential([Input((3,)), layer]).predict(X, verbose=0)
    assert_allclose(found, activation(X @ layer.kernel.value), atol=1e-6)
    assert check_layer(layer, X)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, w: x if ops.sum(x) > 0 else -x, "defines forward"),
        (lambda x, w: x * float(ops.mean(x)), "defines forward"),
        (lambda x, w: np.clip(x, 0, 1), "minidl.ops"),
        (lambda x, w: x * np.mean(w), "minidl.ops"),
        (lambda x, w: x * w.numpy(), "minidl.ops"),
        (lambda x, w: w.assign(np.ones(3)), "cannot be assigned"),
        (lambda x, w: x + ops.zeros((x.shape[0], 3)), r"ops.shape\(x\)"),
        (lambda x, w: x @ ops.ones((4, 4)), r"ops.matmul cannot take shape \(None, 3\)"),
        (lambda x, w: x[x > 0], "depends on values"),
        (lambda x, w: ops.leaky_relu(x, w), "cannot be learnt"),
        (lambda x, w: None, "`return` missing"),
    ],
)
def test_what_cannot_be_traced_is_refused(function, message):
    class Slip(minidl.Layer):
        def build(self, input_shape):
            self.w = self.add_weight((3,))

        def call(self, x):
            return function(x, self.w)

    with pytest.raises(ValueError, match=message):
        Slip()(Input((3,)))


def test_a_weights_value_and_numpys_functions_are_traced_too():
    class Loose(minidl.Layer):
        def build(self, input_shape):
            self.w = self.add_weight((3, 3))

        def call(self, x):
            return np.exp(x @ self.w.value.T) * (x != 0) + np.ones(3) * self.w[0]

    assert check_layer(Loose(), X)


def test_a_size_that_is_a_multiple_of_the_batch(engine):
    def by_rows(x):
        return ops.reshape(dense(ops.reshape(x, (-1, 8))), (-1, 8, 2))

    dense, start = layers.Dense(2, "relu"), Input((8, 8))
    model = Model(start, by_rows(start))
    model.engine = engine
    assert_allclose(model.predict(IMAGES[:5], verbose=0), dense(IMAGES[:5, ..., 0]), atol=1e-5)


def test_a_variational_autoencoder_learns_from_add_loss_alone(engine):
    class Autoencoder(Model):
        def __init__(self):
            super().__init__()
            self.encode, self.decode = layers.Dense(2), layers.Dense(3)

        def call(self, x):
            mean = self.encode(x)
            y = self.decode(mean + 0.1 * minidl.random.normal(ops.shape(mean)))
            self.add_loss(ops.mean(minidl.losses.mean_squared_error(x, y)))
            return y

    model = Autoencoder()
    model.compile(minidl.optimizers.Adam(0.05), engine=engine)
    losses = model.fit(X, epochs=40, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    assert not np.array_equal(model.forward(X, True)[0], model.forward(X, True)[0])


def test_a_train_step_is_refused_rather_than_ignored():
    class Own(OURS.Odd):
        def train_step(self, data): ...

    with pytest.raises(ValueError, match=r"train_step.*model.forward"):
        Own().compile("sgd", "mse")


def test_frozen_weights_in_an_operation_stay_put_and_cost_no_penalty(engine):
    model, y = OURS.Odd(), {"sum": X[:, :2]}
    model.compile("sgd", {"sum": "mse"}, engine=engine)
    model([X, X[:, :2]])
    model.gain.trainable, before = False, model.gain.numpy()
    model.fit([X, X[:, :2]], y, verbose=0)
    assert_array_equal(model.gain.value, before)
    assert len(model.losses) == 3


def test_a_variable_in_an_attribute_is_a_weight(tmp_path):
    class Token(minidl.Layer):
        def build(self, input_shape):
            self.token = minidl.Variable(initial_value=np.ones((1, 5)), dtype=self.compute_dtype)

        def call(self, x):
            return x * ops.slice(self.token, (0, 1), (-1, ops.shape(x)[1]))

    model = Sequential([Input((3,)), Token()])
    model.compile("sgd", "mse")
    model.fit(X, 2 * X, verbose=0)
    model.save(tmp_path / "model.keras")
    (token,) = load_model(tmp_path / "model.keras", {"Token": Token}).get_weights()
    assert_array_equal(token > 1, [[False, True, True, True, False]])


def test_sizes_may_pass_through_arrays_and_fractions():
    def tiled(x):
        batch = ops.shape(x)[0]
        repeats = ops.concatenate([ops.expand_dims(batch, -1), ops.convert_to_tensor([1])])
        half = ops.cast(batch / 2 * 2, "int32")
        return (
            layers.Softmax(axis=0)(x) + ops.tile(ops.ones((1, 3)), repeats) + ops.zeros((half, 3))
        )

    model = Sequential([Input((3,)), layers.Lambda(tiled)])
    assert model.output_shape == (None, 3)
    assert_allclose(model.predict(X, verbose=0).sum(axis=0), 1 + len(X), rtol=1e-5)
