"""`fit` with each step in one compiled call, against `fit` with no replay, bit for bit."""

import gc
import math
import weakref

import numpy as np
import pytest

import minidl
from minidl import callbacks, layers, losses, optimizers, regularizers
from minidl.fast import replay, staging
from minidl.fast.whole_step import WholeStep
from tests.fast.test_replay import MODELS

rng = np.random.default_rng(0)
IMAGES, LABELS = rng.integers(0, 9, (43, 9, 10, 3), np.uint8), rng.integers(0, 2, 43)
SPARSE = "sparse_categorical_crossentropy"


def classifier(body="norm", units=2, activation="softmax", loss=SPARSE, optimizer="adam", **head):
    minidl.utils.set_random_seed(1)
    base = MODELS[body]()
    gather = layers.GlobalAveragePooling2D() if len(base.output_shape) == 4 else layers.Flatten()
    features = layers.Dropout(0.2)(gather(base.output))
    model = minidl.Model(base.input, layers.Dense(units, activation, **head)(features))
    model.compile(optimizer, loss, ["accuracy"])
    return model


def fitted(model, x=IMAGES, y=LABELS, **options):
    history = model.fit(x, y, batch_size=4, epochs=2, verbose=0, **options).history
    counts = model.steps_trained, model.optimizer.iterations
    slots = [slot for slots in model.optimizer.state.values() for slot in slots]
    return [*history.values(), counts, *model.get_weights(), *slots]


@pytest.fixture
def whole_steps_in(monkeypatch):
    """Checks that a story gives the same arrays without replays, and counts its whole steps."""

    def count(story):
        take, taken = WholeStep.take, []

        def counting(*arguments):
            taken.append(take(*arguments))
            return taken[-1]

        monkeypatch.setattr(WholeStep, "take", counting)
        found = story()
        monkeypatch.setattr(replay, "FIRST", math.inf)
        for got, want in zip(found, story(), strict=True):
            np.testing.assert_array_equal(got, want)
        return sum(one is not None for one in taken)

    return count


BODIES = ["strided", "pooled", "winograd", "norm", "dropout", "pools", "residual", "joined"]


@pytest.mark.parametrize("body", BODIES)
def test_each_kind_of_network(whole_steps_in, body):
    assert whole_steps_in(lambda: fitted(classifier(body))) > 10


def test_a_batch_that_goes_through_in_parts(whole_steps_in, monkeypatch):
    monkeypatch.setattr(staging, "CACHED", 500)
    monkeypatch.setattr(staging, "THREADS", 1)
    parts, copy_into = [], staging.copy_into
    monkeypatch.setattr(staging, "copy_into", lambda *arrays: parts.append(copy_into(*arrays)))
    assert whole_steps_in(lambda: fitted(classifier("pools"))) > 10 and parts


def halving():
    return optimizers.schedules.ExponentialDecay(0.1, 3, 0.5)


def with_a_metric_that_reads_the_rate():
    model = classifier(optimizer=optimizers.SGD(halving()))

    def rate(y_true, y_pred):
        return np.full(len(y_true), float(model.optimizer.learning_rate))

    model.compile(model.optimizer, SPARSE, [rate])
    return fitted(model)


def after_a_spell_in_float64():
    model = classifier()
    return [
        one for dtype in ("float32", "float64", "float32") for one in fitted(model.astype(dtype))
    ]


STORIES = {
    "metric": with_a_metric_that_reads_the_rate,
    "astype": after_a_spell_in_float64,
    "sigmoid": lambda: fitted(
        classifier(units=1, activation="sigmoid", loss="binary_crossentropy")
    ),
    "logits": lambda: fitted(
        classifier(units=1, activation=None, loss=losses.BinaryCrossentropy(from_logits=True))
    ),
    "smoothing": lambda: fitted(
        classifier(loss=losses.CategoricalCrossentropy(label_smoothing=0.2)), y=np.eye(2)[LABELS]
    ),
    "class weights": lambda: fitted(classifier(), class_weight={0: 3.0}),
    "sample weights": lambda: fitted(classifier(), sample_weight=np.arange(43.0)),
    "float64": lambda: fitted(classifier(), IMAGES * 1.5),
    "schedule": lambda: fitted(classifier(optimizer=optimizers.SGD(halving(), momentum=0.5))),
    "decay": lambda: fitted(classifier(optimizer=optimizers.AdamW(weight_decay=0.3))),
    "nadam": lambda: fitted(classifier(optimizer="nadam")),
    "rmsprop": lambda: fitted(classifier(optimizer="rmsprop"), validation_split=0.2),
}


@pytest.mark.parametrize("name", STORIES)
def test_each_loss_optimizer_and_kind_of_data(whole_steps_in, name):
    assert whole_steps_in(STORIES[name]) > 6


def with_frozen_bias():
    model = classifier()
    model.layers[-1].bias.trainable = False
    return fitted(model)


def with_own_forward():
    model, calls = classifier(), []
    forward = model.forward
    model.forward = lambda *args, **kwargs: calls.append(1) or forward(*args, **kwargs)
    return [*fitted(model), calls]


def with_batch_norm_in_both_modes():
    minidl.utils.set_random_seed(1)
    images, norm = minidl.Input(IMAGES.shape[1:]), layers.BatchNormalization(momentum=0.5)
    x = layers.Dense(5)(layers.Flatten()(images))
    both = layers.Add()([norm(x), norm(x, training=False)])
    model = minidl.Model(images, layers.Dense(2, "softmax")(both))
    model.compile("adam", SPARSE)
    return fitted(model)


def with_own(method, replacement):
    model = classifier()
    setattr(model.optimizer, method, replacement)
    return fitted(model)


OTHERS = {
    "batch norm in both modes": with_batch_norm_in_both_modes,
    "own update": lambda: with_own("update", lambda w, g, *slots: w - g / 100),
    "own move": lambda: with_own("move", lambda weights: None),
    "clipping": lambda: fitted(classifier(optimizer=optimizers.Adam(clipnorm=0.01))),
    "penalty": lambda: fitted(classifier(kernel_regularizer=regularizers.L2(0.1))),
    "squared error": lambda: fitted(classifier(units=1, activation=None, loss="mse")),
    "adagrad": lambda: fitted(classifier(optimizer="adagrad")),
    "several labels": lambda: fitted(
        classifier(activation="sigmoid", loss="binary_crossentropy"), y=np.eye(2)[LABELS]
    ),
    "frozen bias": with_frozen_bias,
    "own forward": with_own_forward,
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_steps_go_the_long_way(whole_steps_in, name):
    assert whole_steps_in(OTHERS[name]) == 0


CHANGES = {
    "rate": lambda model: setattr(model.optimizer, "learning_rate", 0.2),
    "clipping": lambda model: setattr(model.optimizer, "clipvalue", 1e-3),
    "optimizer": lambda model: setattr(model, "optimizer", optimizers.SGD()),
    "freezing": lambda model: setattr(model.layers[2], "trainable", False),
    "dropout": lambda model: setattr(model.layers[-2], "rate", 0.7),
    "penalty": lambda model: setattr(model.layers[-1].kernel, "regularizer", regularizers.L2(1)),
    "weights": lambda model: model.set_weights([one / 2 for one in model.get_weights()]),
    "gradient": lambda model: model.layers[-1].bias.grad.fill(3),
    "stop": lambda model: setattr(model, "stop_training", True),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_callback_acts_between_two_steps(whole_steps_in, name):
    def story():
        model, seen = classifier(), []

        def after(index, logs):
            seen.append([*logs.values(), model.layers[-1].bias.value[0]])
            if len(seen) == 8:
                CHANGES[name](model)

        hook = callbacks.LambdaCallback(on_train_batch_end=after)
        return [*fitted(model, callbacks=[hook]), seen]

    assert whole_steps_in(story) > 1


@pytest.mark.parametrize("fault", ["input", "label", "rate", "interrupt"])
def test_a_step_that_goes_wrong_leaves_all_as_the_long_way_does(whole_steps_in, fault):
    def story():
        model = classifier()

        def batches():
            for index in range(10):
                x, y = IMAGES[index : index + 4] * 1.0, LABELS[index : index + 4].copy()
                if index == 8 and fault == "interrupt":
                    raise KeyboardInterrupt
                if index == 7 and fault == "rate":
                    model.optimizer.learning_rate = 3e38
                if index == 8:
                    x[1, 4, 4] = np.nan if fault == "input" else 1
                    y[2] = 5 if fault == "label" else 1
                yield x, y

        with pytest.raises((FloatingPointError, ValueError, KeyboardInterrupt)) as error:
            model.fit(batches(), verbose=0)
        model.optimizer.learning_rate = 0.01
        return [repr(error.value), *fitted(model)]

    assert whole_steps_in(story) > 10


def test_a_new_optimizer_frees_the_slots_of_the_old_one():
    fitted(model := classifier())
    slot = weakref.ref(model.optimizer.slots(model.weights[0])[0])
    model.compile("sgd", SPARSE)
    gc.collect()
    assert slot() is None


def test_a_model_is_freed_though_its_weights_lead_back_to_it():
    fitted(model := classifier())
    model.gradients(IMAGES, LABELS, training=True)
    gone = weakref.ref(model)
    del model
    gc.collect()
    assert gone() is None
