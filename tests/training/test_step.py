"""The step written by hand trains as `fit` does, and every change to a model takes effect."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minidl
from minidl import Input, Sequential, callbacks, layers, losses, optimizers
from minidl.data import Dataset
from minidl.fast import staging
from tests.training.models import SPARSE, same

rng = np.random.default_rng(0)
X, Y = rng.integers(0, 256, (22, 8, 8, 3), np.uint8), rng.integers(0, 2, 22)
BATCHES = [(X[at : at + 8], Y[at : at + 8]) for at in range(0, 22, 8)]
ENDINGS = {
    "sigmoid": (1, lambda: losses.BinaryCrossentropy(label_smoothing=0.1)),
    "softmax": (2, losses.SparseCategoricalCrossentropy),
    "linear": (1, losses.MeanSquaredError),
}


def network(engine, ending="softmax"):
    units, loss = ENDINGS[ending]
    model = Sequential(
        [
            Input((8, 8, 3)),
            layers.RandomFlip(),
            layers.Rescaling(1 / 255),
            layers.Conv2D(4, 3, kernel_regularizer="l2"),
            layers.BatchNormalization(momentum=0.5),
            layers.ReLU(),
            layers.Flatten(),
            layers.Dropout(0.5),
            layers.Dense(units, ending),
        ]
    )
    model.compile(optimizers.Adam(0.01), loss(), engine=engine)
    return model


def by_fit(model):
    twin = copy.deepcopy(model)
    twin.fit(X, Y, batch_size=8, epochs=3, shuffle=False, verbose=0)
    return twin.get_weights()


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_the_four_line_loop_gives_fits_weights_exactly(engine, ending, dtype):
    model = network(engine, ending)
    expected, loss, optimizer = by_fit(model), ENDINGS[ending][1](), optimizers.Adam(0.01)
    for x, y in BATCHES * 3:
        out, back_model = model.forward(x.astype(dtype), training=True)
        _, back_loss = loss.forward(y, out)
        back_model(back_loss(np.full(len(x), 1 / len(x))))
        optimizer.step(model.trainable_variables)
    assert same(model.get_weights(), expected)


def test_a_step_from_gradients_gives_fits_weights_exactly(engine):
    model = network(engine)
    expected = by_fit(model)
    for x, y in BATCHES * 3:
        found = model.gradients(x, y, training=True)
        model.optimizer.apply_gradients(zip(found.weights, model.trainable_variables, strict=True))
    assert same(model.get_weights(), expected)


def test_a_step_with_no_optimizer_still_moves_on():
    model = network("numpy")
    for x, y in BATCHES:
        found = model.gradients(x, y, training=True)
        for weight, gradient in zip(model.trainable_variables, found.weights, strict=True):
            weight.assign(weight.value - 0.1 * gradient)
    assert model.steps_trained == 2 and model.layers[3].moving_mean.value.any()


def test_the_loop_keeps_its_gradient_when_the_model_is_confidently_wrong(engine):
    model = Sequential([Input((1,)), layers.Dense(1, "sigmoid", kernel_initializer="ones")])
    model.engine = engine
    out, back_model = model.forward([[200.0]], True)
    each, back_loss = losses.BinaryCrossentropy().forward([0], out)
    back_model(back_loss([1.0]))
    assert each[0] == model.weights[0].grad[0, 0] == 200


@pytest.mark.parametrize("in_place", [True, False])
def test_a_gradient_that_was_scaled_on_its_way_counts_as_scaled(in_place):
    grads = []
    for factor in (None, 3):
        minidl.utils.set_random_seed(0)
        model = Sequential([Input((8, 8, 3)), layers.Flatten(), layers.Dense(2, "softmax")])
        out, back_model = model.forward(X / 255, True)
        dy = losses.get(SPARSE).forward(Y, out)[1](np.ones(22))
        if factor and in_place:
            dy *= factor
        back_model(factor * dy if factor and not in_place else dy)
        grads.append(model.weights[0].grad)
    assert_allclose(grads[1], 3 * grads[0], rtol=1e-3, atol=1e-4)


def test_the_input_gradient_is_that_of_its_own_pass_even_after_the_update():
    model, x = network("fast"), X.astype("float32")
    twin = copy.deepcopy(model)
    twin.engine, twin.needs_input_gradient = "numpy", True
    dy = rng.normal(size=(22, 2))
    for _ in range(2):  # the second time, it is found at once
        dx, expected = model.forward(x, True)[1](dy), twin.forward(x, True)[1](dy)
        for one in (model, twin):
            optimizers.SGD(0.01).step(one.trainable_variables)
        after = model.get_weights()
        assert_allclose(dx, expected, atol=1e-6)
        assert same(after, model.get_weights()) and not model.weights[0].grad.any()
    assert isinstance(dx, np.ndarray) and np.abs(dx).max() > 1e-3


def test_a_wrong_pairing_or_gradient_is_refused_in_the_loop_too():
    out, back_model = network("numpy").forward(X, True)
    with pytest.raises(ValueError, match="from_logits=True"):
        losses.SparseCategoricalCrossentropy(from_logits=True).forward(Y, out)
    with pytest.raises(ValueError, match=r"shape \(22, 2\) got a gradient of shape \(22,\)"):
        back_model(np.ones(22))


class Counter(minidl.Layer):
    runs = 0

    def forward(self, x, training):
        self.runs += 1
        return x, lambda dy: dy


class Wrapper(minidl.Layer):
    def __init__(self, inner):
        super().__init__()
        self.inner = Sequential([inner, layers.Dense(3)])

    def forward(self, x, training):
        return self.inner.forward(x, training)


def test_a_layer_three_models_deep_runs_once_a_step(engine):
    counter, x = Counter(), rng.normal(size=(4, 3))
    model = Sequential([Input((3,)), Wrapper(Wrapper(Wrapper(counter)))])
    model.compile("sgd", "mse", engine=engine)
    model.train_on_batch(x, x)
    before, prepared = counter.runs, dict(model.current_engine()._prepared)
    model.train_on_batch(x, x), model.train_on_batch(x, x)
    assert counter.runs == before + 2
    assert model.current_engine()._prepared == prepared  # the count is no reason to plan again


@pytest.mark.parametrize(
    "change",
    [
        lambda model: setattr(model.layers[1], "padding", ((2, 0), (0, 2))),
        lambda model: setattr(model.layers[2], "strides", (2, 2)),
        lambda model: setattr(model.layers[2], "activation", "tanh"),
        lambda model: setattr(model.layers[3], "pool_size", (3, 3)),
        lambda model: model.layers[0].scale.__setitem__(0, -0.5),
        lambda model: model.layers[-1].arguments.update(by=2),
    ],
)
def test_any_change_to_a_layer_takes_effect(change, engine):
    model = Sequential(
        [
            Input((8, 8, 3)),
            layers.Rescaling([0.5] * 3),
            layers.ZeroPadding2D(1),
            layers.Conv2D(2, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Lambda(lambda x, by: x * by, arguments={"by": 1}),
        ]
    )
    model.engine = engine
    before = model.predict(X, verbose=0)
    change(model)
    after = model.predict(X, verbose=0)
    assert_array_equal(after, copy.deepcopy(model).predict(X, verbose=0))
    assert not np.array_equal(before, after)


def test_freezing_in_a_batch_callback_acts_at_once_on_both_engines():
    class Flip(callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            self.model.layers[2].trainable = self.model.layers[3].trainable = bool(batch % 2)
            kernels.append(self.model.layers[2].kernel.numpy())

    model, results = network("fast"), []
    for engine in ("fast", "numpy"):
        twin, kernels = copy.deepcopy(model), []
        twin.compile("sgd", SPARSE, engine=engine)
        twin.fit(X, Y, batch_size=8, callbacks=[Flip()], verbose=0)
        assert same(kernels[:1], kernels[1:2]) and not same(kernels[1:2], kernels[2:])
        results.append(twin.get_weights())
    for fast, plain in zip(*results, strict=True):
        assert_allclose(fast, plain, atol=1e-5)


@pytest.mark.parametrize("declared", [True, False])
def test_only_a_layer_that_declares_it_is_given_parts_of_a_batch(declared, monkeypatch):
    class Sizes(layers.Activation):
        def forward(self, x, training):
            seen.append(len(x))
            return x, lambda dy: dy

    if declared:
        Sizes.per_sample = True
    monkeypatch.setattr(layers, "Sizes", Sizes, raising=False)
    monkeypatch.setattr(staging, "CACHED", 2048)
    seen, middle = [], [layers.Conv2D(8, 1), Sizes(None), layers.Conv2D(8, 1)]
    Sequential([Input((8, 8, 3)), *middle, layers.GlobalAveragePooling2D()]).predict(X, verbose=0)
    assert (seen == [22]) != declared and sum(seen) == 22


def test_the_average_of_a_large_image_is_exact():
    x = np.full((1, 2000, 2000, 2), 20, np.float32)
    assert_array_equal(layers.GlobalAveragePooling2D()(x), 20)


class InOrder:
    """What Keras calls a Sequence, with one class after the other."""

    def __init__(self):
        self.asked, self.ended = [], 0

    def __len__(self):
        return 11

    def __getitem__(self, index):
        self.asked.append(index)
        return X[2 * index : 2 * index + 2], np.full(2, index > 5)

    def on_epoch_end(self):
        self.ended += 1


@pytest.mark.parametrize("shuffle", [True, False])
def test_a_sequence_is_shuffled_and_told_of_each_epochs_end(shuffle):
    data, model = InOrder(), network("numpy")
    model.fit(data, epochs=2, shuffle=shuffle, verbose=0)
    first, second = data.asked[-22:-11], data.asked[-11:]
    assert sorted(first) == sorted(second) == list(range(11)) and data.ended == 2
    assert (first != second) == (first != sorted(first)) == shuffle
    assert_allclose(model.predict(data, verbose=0), model.predict(X, verbose=0), atol=1e-6)


def test_class_weight_does_not_drop_a_datasets_own_weights():
    data = [(x, y, np.ones(len(y))) for x, y in BATCHES]
    for source in (iter(data), Dataset.from_tensor_slices((X, Y)).batch(8).map(_with_weights)):
        with pytest.raises(ValueError, match="not both"):
            network("numpy").fit(source, class_weight={0: 2}, verbose=0)


def _with_weights(x, y):
    return x, y, np.ones(len(y))


def test_the_rate_takes_keras_assign():
    optimizer = optimizers.SGD(0.5)
    optimizer.learning_rate.assign(optimizer.learning_rate.numpy() / 2)
    assert optimizer.learning_rate == 0.25


def test_a_schedule_cannot_be_overridden_silently():
    model = network("numpy")
    model.compile(optimizers.SGD(optimizers.schedules.CosineDecay(0.1, 10)), SPARSE)
    with pytest.raises(ValueError, match="follows a schedule"):
        model.fit(X, Y, callbacks=[callbacks.LearningRateScheduler(lambda epoch: 0.1)], verbose=0)


def test_a_checkpoint_named_after_a_score_that_will_not_exist_is_refused_first(tmp_path):
    model, saver = network("numpy"), callbacks.ModelCheckpoint(tmp_path / "{val_loss:.2f}.keras")
    with pytest.raises(ValueError, match="val_loss"):
        model.fit(X, Y, callbacks=[saver], verbose=0)
    assert model.steps_trained == 0
