"""`fit`, `evaluate` and `train_on_batch`."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minidl
from minidl import Input, Model, Sequential, layers, optimizers
from minidl.callbacks import Callback
from minidl.data import Dataset
from minidl.support.seeding import set_random_seed
from tests.training.models import SPARSE, blobs, cnn, mlp, photos, same


class Recorder(minidl.Layer):
    """Keeps the first column of each training batch."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def forward(self, x, training):
        if training:
            self.seen.append(x[:, 0].astype(int).tolist())
        return x, lambda dy: dy


def batches_seen(count, **options):
    recorder = Recorder()
    model = Sequential([Input((1,)), recorder, layers.Dense(1)])
    model.compile(optimizers.SGD(0), "mse", engine="numpy")
    model.fit(np.arange(count), np.zeros(count), verbose=0, **options)
    return recorder.seen


def each_loss(model, x, y):
    return -np.log(model.predict(x)[np.arange(len(y)), y])


@pytest.mark.parametrize("kind", ["SGD", "RMSprop", "Adam", "AdamW"])
def test_fit_learns_and_records_each_epoch(engine, kind):
    x, y = blobs()
    optimizer = getattr(optimizers, kind)(0.3 if kind == "SGD" else 0.03)
    model = mlp(engine, optimizer=optimizer, metrics=["accuracy"])
    history = model.fit(x, y, epochs=12, validation_data=(x[:40], y[:40]), verbose=0)
    logs = history.history
    assert list(logs) == ["loss", "accuracy", "val_loss", "val_accuracy"]
    assert history.epoch == list(range(12)) and optimizer.iterations == 36
    assert logs["loss"][-1] < logs["loss"][0] / 4 and logs["val_accuracy"][-1] == 1
    assert model.evaluate(x[:40], y[:40], verbose=0) == [logs["val_loss"][-1], 1]


def test_scores_are_means_over_samples_so_a_short_batch_counts_by_its_size(engine):
    x, y = blobs(33)
    model = mlp(engine, optimizer=optimizers.SGD(0), metrics=["accuracy"])
    accuracy = np.mean(model.predict(x).argmax(1) == y)
    expected = pytest.approx({"loss": each_loss(model, x, y).mean(), "accuracy": accuracy})
    assert model.evaluate(x, y, verbose=0, return_dict=True) == expected
    assert dict(zip(model.metrics_names, model.test_on_batch(x, y), strict=True)) == expected
    assert {k: v[0] for k, v in model.fit(x, y, verbose=0).history.items()} == expected


def test_train_on_batch_reports_the_loss_before_its_step(engine):
    x, y = blobs()
    model = mlp(engine, optimizer=optimizers.SGD(0.1))
    before, found = model.get_weights(), model.gradients(x, y)
    assert model.train_on_batch(x, y) == pytest.approx(found.loss)
    for old, gradient, new in zip(before, found.weights, model.get_weights(), strict=True):
        assert_allclose(new, old - 0.1 * gradient, atol=1e-6)


@pytest.mark.parametrize("one_hot", [False, True])
def test_class_weights_scale_the_training_loss_and_nothing_else(engine, one_hot):
    x, y = blobs()
    labels, loss = (np.eye(3)[y], "categorical_crossentropy") if one_hot else (y, SPARSE)
    model = mlp(engine, loss=loss, optimizer=optimizers.SGD(0), metrics=["accuracy"])
    logs = model.fit(
        x, labels, class_weight={0: 5, 2: 0}, validation_data=(x, labels), verbose=0
    ).history
    each = each_loss(model, x, y)
    assert logs["loss"][0] == pytest.approx(np.mean(each * np.array([5, 1, 0])[y]), rel=1e-5)
    assert logs["val_loss"][0] == pytest.approx(each.mean(), rel=1e-5)
    assert logs["accuracy"] == logs["val_accuracy"]


@pytest.mark.parametrize("weighing", [{"class_weight": {1: 2}}, {"sample_weight": [[1], [2], [1]]}])
def test_a_weight_of_two_moves_the_model_as_a_second_copy_does(weighing):
    x, y = blobs(3)
    weighed = mlp(optimizer=optimizers.SGD(0.3))
    repeated = copy.deepcopy(weighed)
    repeated.optimizer.learning_rate = 0.4  # its batch holds four samples, not three
    weighed.train_on_batch(x, y, **weighing)
    repeated.train_on_batch(x[[0, 1, 1, 2]], y[[0, 1, 1, 2]])
    for ours, theirs in zip(weighed.get_weights(), repeated.get_weights(), strict=True):
        assert_allclose(ours, theirs, atol=1e-6)


def trained_with_randomness(engine, seed, *spans):
    set_random_seed(seed)
    model = cnn(engine, [layers.RandomFlip(), layers.Dropout(0.2)])
    for start, end in spans:
        model.fit(*photos(), batch_size=4, initial_epoch=start, epochs=end, verbose=0)
    return model.get_weights()


def test_one_seed_gives_identical_weights_even_when_fit_is_interrupted(engine):
    weights = trained_with_randomness(engine, 1, (0, 3))
    assert same(weights, trained_with_randomness(engine, 1, (0, 3)))
    assert same(weights, trained_with_randomness(engine, 1, (0, 1), (1, 3)))
    assert not same(weights, trained_with_randomness(engine, 2, (0, 3)))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_of_a_model_goes_on_as_the_original_does(engine, clone):
    model = cnn(engine, [layers.Dropout(0.2)])
    model.fit(*photos(), verbose=0)
    other = clone(model)
    for one in (model, other):
        one.fit(*photos(), verbose=0)
    assert same(model.get_weights(), other.get_weights())


def test_each_epoch_sees_every_sample_once_in_a_new_order():
    first, second = batches_seen(20, epochs=2)
    assert sorted(first) == sorted(second) == list(range(20)) and first != second
    assert batches_seen(5, batch_size=2, shuffle=False) == [[0, 1], [2, 3], [4]]


def test_validation_split_sets_the_last_samples_aside():
    assert sorted(*batches_seen(10, validation_split=0.3)) == list(range(7))


def test_epochs_of_a_few_steps_go_through_all_of_the_data():
    seen = batches_seen(5, batch_size=1, shuffle=False, steps_per_epoch=2, epochs=3)
    assert seen == [[0], [1], [2], [3], [4], [0]]


def test_arrays_lists_datasets_and_generators_train_alike():
    x, y = blobs(64)
    results = []
    for data, options in [
        ((x, y), {"shuffle": False}),
        ((x.tolist(), y.tolist()), {"shuffle": False}),
        (([x], y), {"shuffle": False}),
        ((Dataset.from_tensor_slices((x, y)).batch(32),), {"batch_size": 32}),
        ((itertools.cycle([(x[:32], y[:32]), (x[32:], y[32:])]),), {"steps_per_epoch": 2}),
    ]:
        set_random_seed(0)
        model = mlp()
        model.fit(*data, epochs=2, verbose=0, **options)
        results.append(model.get_weights())
    assert all(same(results[0], other) for other in results)


def test_a_model_without_shapes_takes_them_from_a_generator_and_loses_no_batch():
    recorder = Recorder()
    model = Sequential([recorder, layers.Dense(1)])
    model.compile(loss="mse", engine="numpy")
    model.fit(((np.full((1, 2), n), np.zeros(1)) for n in range(3)), verbose=0)
    assert recorder.seen == [[0], [1], [2]]


def test_callbacks_hear_each_event_in_order_and_can_stop_training():
    heard = []

    class Listener(Callback):
        def on_epoch_begin(self, epoch, logs=None):
            heard.append(f"epoch {epoch}")

        def on_batch_end(self, batch, logs=None):
            heard.append(batch)

        def on_epoch_end(self, epoch, logs=None):
            logs["mine"] = epoch
            self.model.stop_training = epoch == 1

        def on_test_batch_end(self, batch, logs=None):
            heard.append("test")

        def on_train_end(self, logs=None):
            heard.append("end")

    history = mlp().fit(*blobs(64), epochs=5, callbacks=Listener(), validation_data=blobs(8))
    assert heard == ["epoch 0", 0, 1, "test", "epoch 1", 0, 1, "test", "end"]
    assert history.history["mine"] == [0, 1]


def test_a_new_learning_rate_takes_effect(engine):
    model = mlp(engine)
    model.fit(*blobs(), verbose=0)
    before = model.get_weights()
    model.optimizer.learning_rate = 0
    model.fit(*blobs(), verbose=0)
    assert same(before, model.get_weights())


def transfer_model(engine):
    base = Sequential(
        [
            Input((8, 8, 3)),
            layers.Rescaling(1 / 255),
            layers.Conv2D(4, 3, use_bias=False),
            layers.BatchNormalization(name="norm"),
            layers.GlobalAveragePooling2D(),
        ]
    )
    start = Input((8, 8, 3))
    x = layers.RandomBrightness(0.3, name="brightness")(start)
    x = layers.Dense(64, name="dense")(base(x, training=False))
    x = layers.Dropout(0.5, name="dropout")(layers.BatchNormalization(name="head_norm")(x))
    model = Model(start, layers.Dense(3, activation="softmax")(x))
    model.compile("adam", SPARSE, engine=engine)
    return model, base


def test_the_heads_dropout_fires_behind_a_base_called_with_training_false(engine):
    model, base = transfer_model(engine)
    base.trainable = False
    model.compile(optimizers.SGD(1.0), SPARSE, engine=engine)
    model.get_layer("head_norm").beta.assign(np.ones(64))
    before = model.layers[-1].kernel.numpy()
    model.fit(*photos(1), verbose=0)
    dropped = (model.layers[-1].kernel.numpy() == before).all(axis=1)  # no input, no gradient
    assert 16 < dropped.sum() < 48


def test_frozen_weights_and_statistics_stay_bit_for_bit(engine):
    model, base = transfer_model(engine)
    model.compile(optimizers.AdamW(0.01), SPARSE, engine=engine)
    base.trainable = False
    start = base.get_weights()
    model.fit(*photos(), epochs=2, verbose=0)
    assert same(start, base.get_weights())
    assert model.get_layer("head_norm").moving_mean.value.any()

    base.trainable = True  # and no compile
    model.fit(*photos(), epochs=2, verbose=0)
    unchanged = [np.array_equal(a, b) for a, b in zip(start, base.get_weights(), strict=True)]
    assert unchanged == [False, False, False, True, True]  # kernel, γ, β; mean, variance


def test_prediction_never_augments(engine):
    x, y = photos()
    augmentation = [
        layers.RandomFlip(),
        layers.RandomRotation(0.2),
        layers.RandomZoom(0.2),
        layers.RandomTranslation(0.2, 0.2),
        layers.RandomBrightness(0.2),
        layers.RandomContrast(0.2),
    ]
    augmented, plain = cnn(engine, [Sequential(augmentation)]), cnn(engine)
    plain.set_weights(augmented.get_weights())
    assert_array_equal(augmented.predict(x), plain.predict(x))
    assert_array_equal(augmented(x), plain.predict(x))
    assert augmented.evaluate(x, y, verbose=0) == plain.evaluate(x, y, verbose=0)
    assert augmented.train_on_batch(x, y)[0] != pytest.approx(plain.train_on_batch(x, y)[0])


def test_training_goes_on_after_a_change_of_dtype(engine):
    model, (x, y) = mlp(engine).astype("float64"), blobs()
    before = model.fit(x, y, verbose=0).history["loss"][0]
    assert model.astype("float32").fit(x, y, verbose=0).history["loss"][0] < before
    assert {slot.dtype.name for slots in model.optimizer.state.values() for slot in slots} == {
        "float32"
    }


def test_an_optimizer_that_writes_in_place_cannot_spoil_the_last_good_weights():
    class InPlace(minidl.optimizers.Optimizer):
        def update(self, w, g):
            w -= self.learning_rate * g
            return w

    model, (x, _) = mlp(units=4, activation=None, loss="mse", optimizer=InPlace(1e3)), blobs(32)
    with pytest.raises(FloatingPointError):
        model.fit(x, x, epochs=50, verbose=0)
    assert np.isfinite(model.evaluate(x, x, verbose=0))


def test_a_sequence_of_batches_ends_at_its_length():
    class Batches:
        def __len__(self):
            return 3

        def __getitem__(self, index):
            return tuple(part[32 * index : 32 * index + 32] for part in blobs())

    model = mlp()
    model.fit(Batches(), epochs=2, verbose=0)
    assert model.steps_trained == 6


@pytest.mark.parametrize("epochs", [-1, 2.0, "3"])
def test_epochs_are_counted_in_whole_numbers(epochs):
    with pytest.raises(ValueError, match="epochs and initial_epoch"):
        mlp().fit(*blobs(), epochs=epochs)
