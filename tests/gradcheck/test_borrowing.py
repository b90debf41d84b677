"""A check leaves no trace on what it checks, or on what is made afterwards."""

import numpy as np
import pytest

from minidl import Input, Layer, Sequential, layers
from minidl.gradcheck import check_layer, check_model
from minidl.support import seeding

X = np.random.default_rng(0).standard_normal((6, 4)).astype("float32")
Y = np.array([0, 1, 2, 0, 1, 2])


def trained(check, declared):
    seeding.set_random_seed(3)
    chain = [layers.Dense(5), layers.BatchNormalization(), layers.Dropout(0.3), layers.Dense(3)]
    model = Sequential([*[Input((4,))] * declared, *chain, layers.Softmax()])
    model.compile("adam", "sparse_categorical_crossentropy", engine="numpy")
    for _ in range(2):
        if check:
            assert check_model(model, X, Y)
            assert check_layer(chain[1], np.ones((3, 5)))
        model.train_on_batch(X, Y)
    return [*model.get_weights(), np.array(seeding.new_seed())]


@pytest.mark.parametrize("declared", [True, False])
def test_training_gives_the_same_bits_with_checks_in_between(declared):
    for plain, checked in zip(trained(False, declared), trained(True, declared), strict=True):
        assert plain.dtype == checked.dtype
        assert np.array_equal(plain, checked)


def test_an_unbuilt_layer_stays_unbuilt_and_gives_the_same_report_twice():
    layer = layers.Dense(3, "relu")
    assert str(check_layer(layer, X)) == str(check_layer(layer, X))
    assert (layer.built, layer.weights, layer.dtype) == (False, [], "float32")


class Vandal(Layer):
    def build(self, input_shape):
        self.scale = self.add_weight("scale", (4,), "ones")
        self.calls, self.total = [], np.zeros(4)

    def forward(self, x, training):
        self.calls.append(training)
        self.total += 1

        def backward(dy):
            self.scale.value[...] = 0
            raise NotImplementedError

        return x * self.scale.value, backward


def test_everything_is_put_back_after_an_exception():
    layer = Vandal()
    layer(X)
    layer.scale.grad += 7
    before = len(layer.calls), layer.total.tolist(), layer.scale.value, layer.scale.grad
    with pytest.raises(NotImplementedError):
        check_layer(layer, X)
    assert (len(layer.calls), layer.total.tolist()) == before[:2]
    assert layer.scale.value is before[2] and layer.scale.value.tolist() == [1] * 4
    assert layer.scale.grad is before[3] and layer.scale.grad.tolist() == [7] * 4


def test_a_large_layer_costs_no_more_passes_than_a_small_one():
    def passes(size):
        class Counted(layers.Dense):
            def forward(self, x, training):
                calls.append(1)
                return super().forward(x, training)

        calls = []
        assert check_layer(Counted(size), np.ones((2, size)), entries=5)
        return len(calls)

    assert passes(300) == passes(10) < 60
