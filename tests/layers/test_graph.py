"""The graph and the backward walk."""

import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minidl
from minidl import Input, Model, Sequential, layers
from minidl.graph.backprop import differentiable

X = np.random.default_rng(0).normal(size=(5, 3))


class Spy(minidl.Layer):
    """y = 2x. Notes its mode, and which of its outputs and closures are still alive."""

    def __init__(self, on_backward=None):
        super().__init__()
        self.on_backward, self.modes = on_backward, []

    def compute_output_shape(self, input_shape):
        return input_shape

    def forward(self, x, training):
        def backward(dy):
            if self.on_backward:
                self.on_backward()
            return 2 * dy

        y = 2 * x
        self.modes.append(training)
        self.y, self.backward = weakref.ref(y), weakref.ref(backward)
        return y, backward


def linear():
    return layers.Dense(3, use_bias=False, dtype="float64")


def test_a_shared_layer_gathers_the_gradient_of_each_use():
    dense, start = linear(), Input((3,))
    model = Model(start, dense(dense(start)))
    w, dy = dense.kernel.value, X[::-1]
    y, backward = model.forward(X, True)
    assert_allclose(y, X @ w @ w)
    assert_allclose(backward(dy), dy @ w.T @ w.T)
    assert_allclose(dense.kernel.grad, (X @ w).T @ dy + X.T @ dy @ w.T)
    assert model.count_params() == 9


def test_gradients_add_where_paths_meet():
    start = Input((3,), dtype="float64")
    square = layers.Multiply()([start, start])
    model = Model(start, layers.Add()([square, start, square]))
    y, backward = model.forward(X, True)
    assert_allclose(y, 2 * X**2 + X)
    assert_allclose(backward(np.ones_like(X)), 4 * X + 1)


def test_several_inputs_and_outputs_and_an_unused_input():
    a, b, unused = Input((3,)), Input((3,)), Input((3,))
    product = layers.multiply([a, b])
    model = Model([a, b, unused], [product, layers.add([product, a])])
    (first, second), backward = model.forward((X, X + 1, X), False)
    assert_allclose(second, first + X)
    da, db, dunused = backward([np.ones_like(X), np.ones_like(X)])
    assert_allclose(da, 2 * (X + 1) + 1)
    assert_allclose(db, 2 * X)
    assert not dunused.any()
    assert_allclose(model.predict([X, X + 1, X], batch_size=2)[1], second, atol=1e-6)


def test_a_nested_model_equals_its_layers_laid_flat():
    first, second = linear(), linear()
    inner = Sequential([Input((3,)), Sequential([first, layers.Activation("tanh")]), second])
    start = Input((3,))
    model = Model(start, inner(inner(start)))
    expected = X
    for _ in range(2):
        expected = np.tanh(expected @ first.kernel.value) @ second.kernel.value
    assert_allclose(model.predict(X), expected)
    assert model.layers[1:] == [inner]
    assert model.weights == [first.kernel, second.kernel]


def test_a_training_flag_holds_for_its_own_call_alone():
    before, inside, after = Spy(), Spy(), Spy()
    start = Input((3,))
    model = Model(start, after(Sequential([inside])(before(start), training=False)))
    model.forward(X, True)
    assert (before.modes, inside.modes, after.modes) == ([True], [False], [True])


def test_a_frozen_base_keeps_nothing_for_the_backward_pass():
    in_base, at_its_end, in_head = Spy(), Spy(), Spy()
    base = Sequential([Input((3,)), linear(), in_base, at_its_end], trainable=False)
    model = Sequential([base, linear(), in_head])
    program = differentiable(model.lower([(None, 3)], True))
    _, backward = program.run([X])
    assert in_base.y() is None
    assert in_base.backward() is None and at_its_end.backward() is None
    assert in_head.backward() is not None
    backward({program.outputs[0]: X})
    assert not base.weights[0].grad.any() and model.weights[1].grad.any()


def test_a_value_goes_after_its_last_reader_and_a_closure_once_it_has_run():
    alive = []
    early = Spy(lambda: alive.append(late.backward() is not None))
    late = Spy()
    model = Sequential([Input((3,)), linear(), early, late])
    program = differentiable(model.lower([(None, 3)], True))
    values, backward = program.run([X])
    assert list(values) == list(program.outputs)
    assert early.y() is None
    assert backward({program.outputs[0]: X}) == {}
    assert alive == [False] and early.backward() is None


def test_the_gradient_passes_through_a_frozen_layer_to_a_trainable_one():
    first, frozen = linear(), linear()
    frozen.trainable = False
    model = Sequential([Input((3,)), first, frozen])
    (found,) = model.gradients(X, 0 * X, loss="mse").weights
    dy = 2 * model.predict(X) / X.size
    assert_allclose(found, X.T @ dy @ frozen.kernel.value.T)


def test_a_very_deep_model_needs_no_recursion():
    start = end = Input((3,), dtype="float64")
    for _ in range(1500):
        end = layers.Activation("linear", dtype="float64")(end)
    assert_array_equal(Model(start, end).forward(X, False)[0], X)


def test_a_model_can_start_and_end_inside_another():
    model = Sequential([Input((3,)), linear(), linear(), linear()])
    middle = Model(model.layers[0].output, model.layers[1].output)
    assert_allclose(middle.predict(X), X @ model.layers[1].kernel.value)


def test_layers_are_listed_by_their_distance_from_the_output():
    start = Input((3,), name="in")
    short = layers.ReLU(name="short")(start)
    long = layers.ReLU(name="long2")(layers.ReLU(name="long1")(start))
    model = Model(start, layers.Add(name="sum")([short, long]))
    assert [one.name for one in model.layers] == ["in", "long1", "short", "long2", "sum"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Model(Input((3,)), linear()(Input((3,)))), "not in `inputs`"),
        (lambda: Model(X, X), "must come from Input"),
        (lambda: Model(), "defines call"),
        (lambda: Sequential([Input((3,)), layers.ReLU(name="a"), layers.ReLU(name="a")]), "'a'"),
        (lambda: Sequential([layers.Flatten]), "Expected a layer"),
        (lambda: Sequential([layers.ReLU(), Input((3,))]), "only come first"),
        (lambda: Sequential([layers.ReLU()] * 2), "in the model already"),
        (lambda: Sequential([layers.ReLU()]).output, "no shapes yet"),
        (lambda: Sequential([layers.ReLU(name="a")]).get_layer("b"), "It has: a"),
        (lambda: Input((3,)) + Input((4,)), r"ops.add cannot take shape \(None, 3\) and"),
        (lambda: np.asarray(Input((3,))), "no value"),
        (lambda: layers.Add()([Input((3,)), Input((4,))]), "3 and 4 do not match"),
    ],
)
def test_a_graph_that_cannot_be_built_says_why(make, message):
    with pytest.raises(ValueError, match=message):
        make()
