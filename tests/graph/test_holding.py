"""What a subclass holds: its layers, its variables, its seed and its settings."""

import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

import minidl
from minidl import Input, Model, Sequential, layers, ops, regularizers

X = np.random.default_rng(0).normal(size=(8, 4)).astype("float32")


def compiled(model):
    model.compile("sgd", "mse", engine="numpy")
    return model


def around(*inner):
    return compiled(Sequential([Input((4,)), *inner]))


class Parts(layers.Layer):
    def __init__(self, **options):
        super().__init__(**options)
        self.early = layers.Dense(4)

    def build(self, input_shape):
        self.layers = [layers.Dense(4)]

    def call(self, x):
        if not hasattr(self, "late"):
            self.late = layers.Dense(4)
        return self.late(self.layers[0](self.early(x)))


class Wrapper(Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.dense = layers.Dense(4)

    def call(self, x):
        return self.dense(x)


def test_a_layer_may_keep_a_list_named_layers():
    assert len(around(Parts()).trainable_variables) == 6


def test_parts_are_frozen_with_a_layer_that_was_frozen_before_it_made_them():
    assert around(Parts(trainable=False)).trainable_variables == []
    assert Wrapper(trainable=False)(X).shape == X.shape
    block = Parts()
    block.trainable = False
    block.early.trainable = True
    assert around(block).trainable_variables == block.early.weights


def test_variables_in_dicts_and_grown_lists_are_trained():
    class Scaled(layers.Layer):
        def __init__(self):
            super().__init__()
            self.by_name, self.listed = {"gain": minidl.Variable(np.ones(4))}, []
            self.listed.append(minidl.Variable(np.ones(4)))

        def call(self, x):
            return x * self.by_name["gain"] + self.listed[0]

    model = around(Scaled())
    model.train_on_batch(X, -X)
    assert [(weight != 1).all() for weight in model.get_weights()] == [True, True]


def test_a_layer_that_nothing_holds_is_refused_in_training_unless_frozen():
    class Forgetful(Wrapper):
        def call(self, x):
            return layers.Dense(4)(self.dense(x))

    outside = layers.Dense(4)
    borrowing = around(layers.Dense(4), layers.Lambda(lambda x: outside(x)))
    for model in (compiled(Forgetful()), borrowing):
        with pytest.raises(ValueError, match="without holding it"):
            model.train_on_batch(X, X)
    outside.trainable = False
    assert borrowing.train_on_batch(X, X) > 0


@pytest.mark.parametrize("seed", [None, "generator"])
def test_noise_stays_fresh_when_self_seed_is_no_number(seed, tmp_path):
    class Noisy(Wrapper):
        def __init__(self, **options):
            super().__init__(**options)
            self.seed = seed and minidl.random.SeedGenerator()

        def call(self, x):
            return self.dense(x) + minidl.random.normal(ops.shape(x), seed=self.seed)

    model = compiled(Noisy())
    first, second = (model.forward(X, training=True)[0] for _ in range(2))
    assert (first != second).all()
    model.save(tmp_path / "noisy.keras")
    again = minidl.models.load_model(tmp_path / "noisy.keras", {"Noisy": Noisy})
    for one in (model, again):
        one.fit(X, X, batch_size=2, verbose=0)
    np.testing.assert_array_equal(model.get_weights()[0], again.get_weights()[0])


def test_build_gives_a_subclass_its_weights():
    model = Wrapper()
    model.build(input_shape=(None, 4))
    assert model.count_params() == 20


def test_a_model_whose_call_takes_two_arrays_trains_and_saves(tmp_path):
    class Two(Wrapper):
        def call(self, a, b):
            return self.dense(a) - b

    model = compiled(Two())
    np.testing.assert_allclose(model(X, 2 * X), model.dense(X) - 2 * X, atol=1e-6)
    model.train_on_batch([X, 2 * X], X)
    model.save(tmp_path / "two.keras")
    again = minidl.models.load_model(tmp_path / "two.keras", {"Two": Two})
    np.testing.assert_array_equal(again(X, X), model(X, X))


def test_half_of_the_batch_is_not_taken_for_a_fixed_size():
    def count_half(x):
        return x * 0 + ops.shape(x[: ops.shape(x)[0] // 2])[0]

    assert (around(layers.Lambda(count_half))(X) == 4).all()


def test_a_change_inside_an_array_or_a_nested_list_takes_effect():
    class Scaled(layers.Layer):
        def __init__(self):
            super().__init__()
            self.table, self.options = np.ones(4), {"factors": [1.0]}

        def call(self, x):
            return x * (self.table * self.options["factors"][0])

    model = around(layer := Scaled())
    np.testing.assert_array_equal(model(X), X)
    layer.table *= 2
    np.testing.assert_array_equal(model(X), 2 * X)
    layer.options["factors"][0] = 4.0
    np.testing.assert_array_equal(model(X), 8 * X)


def test_threads_that_meet_an_unbuilt_model_share_its_weights():
    class Slow(Wrapper):
        def build(self, input_shape):
            time.sleep(0.02)
            self.gain = self.add_weight(shape=(4,))

        def call(self, x):
            return x * self.gain

    model = compiled(Slow())
    threads = [threading.Thread(target=model.predict_on_batch, args=(X,)) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(model.weights) == 1


def test_slips_that_would_pass_unnoticed_or_fail_far_away_are_named():
    class NoInit(Model):
        def __init__(self):
            self.dense = layers.Dense(4)

    model = around(layers.Dense(4))
    for message, slip in {
        "only inside a call": lambda: model.add_loss(ops.mean(model.output)),
        "when you make the layer": lambda: setattr(model.layers[0], "kernel_regularizer", "l2"),
        "self.output itself": lambda: setattr(Wrapper(), "output", layers.Dense(1)),
        "self.preprocessing itself": lambda: setattr(Wrapper(), "preprocessing", [layers.Dense(1)]),
        r"super\(\).__init__": lambda: NoInit()(X),
    }.items():
        with pytest.raises(ValueError, match=message):
            slip()


def test_a_number_changed_in_a_config_or_a_regularizer_takes_effect():
    config = SimpleNamespace(factor=1.0)
    scale = layers.Lambda(lambda x, config: x * config.factor, arguments={"config": config})
    dense = layers.Dense(4, kernel_initializer="ones", kernel_regularizer=regularizers.L2(1.0))
    model = around(dense, scale)
    model.test_on_batch(X, 0 * X)
    config.factor = 0.0
    assert model.test_on_batch(X, 0 * X) == 16
    dense.kernel.regularizer.l2 = 2.0
    assert model.test_on_batch(X, 0 * X) == 32


def test_a_nameless_function_does_not_lose_its_dropout_in_a_file(tmp_path):
    dropout = layers.Dropout(0.5)
    with pytest.raises(ValueError, match="cannot be saved"):
        around(layers.Lambda(lambda x: dropout(x))).save(tmp_path / "model.keras")


def test_attentions_activity_penalty_covers_its_four_dense_layers():
    attention = layers.MultiHeadAttention(1, 2, activity_regularizer="l2")
    tokens = Input((3, 4))
    assert len(Model(tokens, attention(tokens, tokens)).lower([tokens.shape]).penalties) == 4
