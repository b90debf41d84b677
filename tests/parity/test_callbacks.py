"""Callbacks against Keras's, by what they decide on a given history of scores."""

import csv
from functools import cache
from unittest import mock

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minidl
from tests.parity.compare import public_classes

# Few values, so that ties and gains of exactly min_delta are common. Keras logs float32 values.
scores = st.integers(0, 8).map(lambda n: float(np.float32(n / 10)))
histories = st.lists(scores, min_size=1, max_size=14)
deltas, waits = st.sampled_from([0, 0.1, 0.15]), st.integers(0, 3)
watching = st.sampled_from(
    [
        {},
        {"monitor": "val_accuracy"},
        {"monitor": "val_accuracy", "mode": "min"},
        {"monitor": "loss", "mode": "max"},
    ]
)
DECIDERS = {
    "EarlyStopping": {
        "min_delta": deltas,
        "patience": waits,
        "baseline": scores,
        "restore_best_weights": st.just(True),
        "start_from_epoch": waits,
    },
    "ReduceLROnPlateau": {
        "factor": st.just(0.5),
        "min_delta": deltas,
        "cooldown": waits,
        "min_lr": st.sampled_from([0.02, 0.5]),
    },
    "ModelCheckpoint": {"save_best_only": st.just(True), "initial_value_threshold": scores},
}


@cache
def model_of(library):
    model = library.Sequential([library.Input((1,)), library.layers.Dense(1, use_bias=False)])
    model.compile("sgd", "mse", metrics=["accuracy"])
    model.train_on_batch(np.ones((1, 1)), np.ones((1, 1)))  # Keras names its metrics only now
    return model


def replay(library, callback, history):
    """Play `history` to a callback as `fit` would. The model's one weight holds the epoch."""
    model, rates, logged = model_of(library), [], []
    model.stop_training, model.optimizer.learning_rate = False, 0.1
    callback.set_model(model)
    with mock.patch.object(model, "save") as save:
        callback.on_train_begin({})
        for epoch, score in enumerate(history):
            callback.on_epoch_begin(epoch, {})
            model.set_weights([np.full((1, 1), epoch)])
            logs = {"loss": score, "val_loss": score, "val_accuracy": score}
            callback.on_epoch_end(epoch, logs)
            rates.append(float(model.optimizer.learning_rate))
            logged.append(logs.get("learning_rate", 0))
            if model.stop_training:
                break
        callback.on_train_end({})
    return {
        "stopped": model.stop_training,
        "rates": rates,
        "logged rates": logged,
        "epoch kept": model.get_weights()[0].item(),
        "saved": [str(call.args[0]) for call in save.call_args_list],
    }


def assert_same_decisions(make, *fits):
    ours, theirs = make(minidl), make(keras)
    for history in fits:
        found, expected = replay(minidl, ours, history), replay(keras, theirs, history)
        assert found == {key: pytest.approx(value) for key, value in expected.items()}


def test_every_callback_has_a_case():
    others = {"LearningRateScheduler", "CSVLogger", "History"}  # History: see test_training.py
    others |= {"LambdaCallback", "TensorBoard", "TerminateOnNaN"}  # which decide nothing
    assert public_classes(minidl.callbacks, "Callback") == {*DECIDERS, *others}


@pytest.mark.parametrize("name", DECIDERS)
@settings(max_examples=100)
@given(data=st.data(), watched=watching, history=histories, again=histories)
def test_decisions_in_one_fit_and_the_next(name, data, watched, history, again, tmp_path):
    arguments = watched | data.draw(st.fixed_dictionaries({}, optional=DECIDERS[name]))
    if name == "ModelCheckpoint":
        arguments["filepath"] = str(tmp_path / "{epoch:02d}-{val_loss:.2f}.keras")
    if name == "ReduceLROnPlateau":
        arguments["patience"] = data.draw(waits)
    assert_same_decisions(lambda lib: getattr(lib.callbacks, name)(**arguments), history, again)


@pytest.mark.parametrize(
    "schedule", [lambda epoch: 0.1 / (1 + epoch), lambda epoch, rate: rate / 2 if epoch else rate]
)
def test_learning_rate_scheduler(schedule):
    assert_same_decisions(lambda lib: lib.callbacks.LearningRateScheduler(schedule), [0.5] * 4)


@pytest.mark.parametrize("arguments", [{}, {"append": True}, {"separator": ";"}])
def test_csv_logger(arguments, tmp_path):
    tables = []
    for library in (minidl, keras):
        path = tmp_path / f"{library.__name__}.csv"
        for history in ([0.5, 0.25], [0.125]):
            replay(library, library.callbacks.CSVLogger(path, **arguments), history)
        tables.append(list(csv.reader(path.read_text(encoding="utf-8").splitlines())))
    assert tables[0] == tables[1]
