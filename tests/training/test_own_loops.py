"""Loops that go beyond one forward, one backward and one step, as a GAN's does."""

import copy

import numpy as np
import pytest

from minidl import Input, Model, Sequential, backend, layers, losses, ops, optimizers

X = np.random.default_rng(0).normal(size=(8, 4)).astype("float32")


@pytest.fixture(params=["numpy", "fast"])
def model(request):
    made = Sequential([Input((4,)), layers.Dense(4, "tanh"), layers.Dense(4)])
    made.compile("adam", "mse", engine=request.param)
    return made


def go_back(model):
    return model.forward(X, training=True)[1](X)


def gradients(model):
    return np.concatenate([weight.grad.ravel() for weight in model.weights])


def test_a_frozen_pass_leaves_the_gathered_gradients_as_they_were(model):
    go_back(model)
    once = gradients(model)
    model.trainable = False
    np.asarray(go_back(model))
    Sequential([Input((4,)), layers.Dense(4), model]).forward(X, training=True)[1](X)
    model.trainable = True
    go_back(model)
    np.testing.assert_allclose(gradients(model), 2 * once, rtol=1e-5, atol=1e-6)


def test_one_frozen_weight_gathers_nothing(model):
    model.layers[0].kernel.trainable = False
    go_back(model)
    assert [weight.grad.any() for weight in model.weights] == [False, True, True, True]


def test_freezing_and_thawing_reuses_both_programs(model, monkeypatch):
    def both_passes():
        for model.trainable in (False, True):
            go_back(model)

    both_passes()
    monkeypatch.setattr("minidl.training.engine.lower", None)
    both_passes()
    assert gradients(model).any()


def test_backward_uses_the_weights_of_its_forward(model):
    twin = copy.deepcopy(model)
    _, back = model.forward(X, training=True)
    model.set_weights(moved := [2 * value for value in model.get_weights()])
    back(X)
    go_back(twin)
    np.testing.assert_allclose(gradients(model), gradients(twin), rtol=1e-5, atol=1e-6)
    np.testing.assert_array_equal(model.get_weights()[0], moved[0])
    with pytest.raises(ValueError, match="works once"):
        back(X)


def test_a_weight_takes_one_step_however_it_is_listed(model):
    twin = copy.deepcopy(model)
    go_back(model), go_back(twin)
    model.optimizer.step(weight for weight in 2 * model.weights)
    twin.optimizer.step(twin.weights)
    np.testing.assert_array_equal(model.get_weights()[0], twin.get_weights()[0])
    with pytest.raises(ValueError, match="no weights"):
        model.optimizer.step([])


def test_given_gradients_must_fit_and_none_is_left_out():
    kernel, bias = Sequential([Input((4,)), layers.Dense(3)]).weights
    before, optimizer = kernel.numpy(), optimizers.SGD(1.0, weight_decay=0.5)
    with pytest.raises(ValueError, match=r"shape \(3, 4\)"):
        optimizer.apply_gradients([(np.ones((3, 4)), kernel)])
    optimizer.apply_gradients([(None, kernel), (np.ones(3), bias)])
    assert (kernel.value == before).all() and (bias.value == -1).all()


def test_gradients_of_named_outputs_go_by_name():
    start, first, second = Input((4,)), layers.Dense(4), layers.Dense(4)
    model = Model(start, {"a": first(start), "z": second(start)})
    model.compile(engine="numpy")
    model.forward(X)[1]({"z": X})
    assert second.kernel.grad.any() and not first.kernel.grad.any()
    for wrong, message in [({"z": X, "zz": None}, "are named"), (X, "2 outputs")]:
        with pytest.raises(ValueError, match=message):
            model.forward(X)[1](wrong)


def test_a_frozen_model_inside_a_loss_gathers_nothing(model):
    model.trainable = False
    _, back = losses.get(lambda y, out: model(out) ** 2).forward(X, X)
    assert back(np.ones(len(X))).any() and not gradients(model).any()


def test_a_loss_may_penalise_a_weight_of_the_model(model):
    kernel = model.layers[0].kernel
    before = kernel.numpy()
    model.compile(optimizers.SGD(0.25), lambda y, out: ops.sum(kernel**2), engine=model.engine)
    model.train_on_batch(X, X)
    np.testing.assert_allclose(kernel.value, before / 2, rtol=1e-5)


@pytest.mark.parametrize("engine", ["numpy", "fast"])
@pytest.mark.parametrize("change", ["x", "dy", "out", "frozen", "step"])
def test_the_input_gradient_is_that_of_its_own_pass_whenever_it_is_used(engine, change):
    parts = [layers.Dense(4), layers.BatchNormalization(), layers.Dense(4, "tanh")]
    model = Sequential([Input((4,)), *parts])
    model.engine, x, dy = engine, X.copy(), X[::-1].copy()
    expected = np.asarray(copy.deepcopy(model).forward(x, training=True)[1](dy))
    out, back = model.forward(x, training=True)
    dx = back(dy)
    if change == "step":
        optimizers.SGD(1).step(model.trainable_variables)
    elif change == "frozen":
        model.trainable = False
    else:
        {"x": x, "dy": dy, "out": out}[change][...] = 7
    np.testing.assert_allclose(dx, expected, atol=1e-6)
    assert parts[1].trainable == (change != "frozen")


def test_an_input_gradient_that_can_no_longer_be_found_is_refused(model):
    dx = go_back(model)
    model.weights[0].value -= 1  # this writes into the array that the pass used
    with pytest.raises(ValueError, match="has changed since"):
        np.asarray(dx)


def test_forced_dropout_draws_new_masks_outside_training_too():
    model = Model(start := Input((64,)), layers.Dropout(0.5)(start, training=True))
    ones = np.ones((4, 64), "float32")
    (first, back), (second, _) = model.forward(ones), model.forward(ones)
    assert not np.array_equal(first, second) and model.steps_trained == 0
    np.testing.assert_array_equal(back(ones), first)


def test_a_default_of_training_holds_only_where_nobody_else_decides():
    class Doubling(layers.Layer):
        def call(self, x, training=True):
            return 2 * x if training else x

    np.testing.assert_array_equal(Doubling()(X), 2 * X)
    np.testing.assert_array_equal(Doubling()(X, training=False), X)
    np.testing.assert_array_equal(Sequential([Doubling()]).predict(X, verbose=0), X)


@pytest.mark.parametrize(
    "write", [lambda p: p.__setitem__(..., 0.5), lambda p: np.clip(p, 0.5, 0.5, out=p)]
)
def test_an_output_that_is_written_into_is_scored_by_its_new_values(write):
    out, _ = Sequential([Input((4,)), layers.Dense(1, "sigmoid")]).forward(X)
    write(out)
    np.testing.assert_allclose(losses.BinaryCrossentropy().forward(X[:, 0] > 0, out)[0], np.log(2))


def test_the_older_name_of_the_learning_rate_sets_it(model):
    model.optimizer.lr = 0.5
    backend.set_value(model.optimizer.lr, backend.get_value(model.optimizer.lr) / 2)
    assert model.optimizer.learning_rate == 0.25
