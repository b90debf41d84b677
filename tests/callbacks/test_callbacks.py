"""Each callback's decisions on a given history, and its state across an interruption."""

import csv
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minidl
from minidl.callbacks import (
    Callback,
    CSVLogger,
    EarlyStopping,
    History,
    LearningRateScheduler,
    ModelCheckpoint,
    ReduceLROnPlateau,
)


def small_model(metrics=()):
    model = minidl.Sequential([minidl.Input((1,)), minidl.layers.Dense(1, use_bias=False)])
    model.compile(minidl.optimizers.SGD(1.0), "mse", list(metrics), engine="numpy")
    return model


class Script(Callback):
    """Logs the given scores, and sets the only weight to the epoch's number."""

    def __init__(self, scores, name):
        self.scores, self.name = scores, name

    def on_epoch_end(self, epoch, logs):
        logs[self.name] = self.scores[epoch]
        self.model.set_weights([[[epoch]]])


def play(scores, *callbacks, name="val_loss", model=None, start=0):
    model, x = model or small_model(), np.zeros((4, 1))
    listeners = [Script(scores, name), *callbacks]
    model.fit(x, x, 2, len(scores), 0, listeners, initial_epoch=start)
    return model


def epoch_of(model):
    return model.get_weights()[0].item()


@pytest.mark.parametrize(
    ("scores", "options", "epochs", "kept"),
    [
        ([3, 2, 2, 2, 1], {"patience": 2}, 4, 1),  # a tie is no improvement
        ([3, 4, 2, 4, 1], {"patience": 2}, 5, 4),
        ([1, 2, 3], {"patience": 9}, 3, 0),  # restored even without stopping
        ([1, 2, 0], {"patience": 0}, 2, 0),
        ([3, 2.6, 2.5, 1], {"patience": 2, "min_delta": 0.5}, 3, 0),
        ([1, 2, 1, 0], {"patience": 1, "mode": "max"}, 3, 1),
        ([5, 4, 4, 1], {"patience": 3, "baseline": 2}, 3, 1),
        ([0, 5, 6, 7], {"patience": 1, "start_from_epoch": 1}, 3, 1),
        ([math.nan, 2, math.nan, 3, 1], {"patience": 2}, 4, 1),
    ],
)
def test_early_stopping(scores, options, epochs, kept):
    stopper = EarlyStopping(restore_best_weights=True, **options)
    for _ in range(2):  # each fit starts afresh
        model = play(scores, stopper)
        assert (len(model.history.epoch), epoch_of(model)) == (epochs, kept)
    assert epoch_of(play(scores, EarlyStopping(**options))) == epochs - 1


@pytest.mark.parametrize(
    ("name", "kept"), [("val_accuracy", 1), ("val_top_2", 1), ("val_mae", 0), ("val_gap", 0)]
)
def test_the_direction_follows_the_metric(name, kept):
    stopper = EarlyStopping(name, restore_best_weights=True)
    model = small_model(
        [minidl.metrics.BinaryAccuracy("top_2"), minidl.metrics.MeanSquaredError("gap")]
    )
    assert epoch_of(play([1, 2], stopper, name=name, model=model)) == kept


def test_a_score_that_cannot_be_watched_is_an_error(tmp_path):
    checkpoint = ModelCheckpoint(tmp_path / "a.keras", save_best_only=True)
    for callback in (EarlyStopping(), ReduceLROnPlateau(), checkpoint):
        with pytest.raises(ValueError, match=r"'val_loss'.*validation_data.*loss, score"):
            play([1], callback, name="score")
    with pytest.raises(ValueError, match='mode="max"'):
        play([1], EarlyStopping("score"), name="score")


@pytest.mark.parametrize(
    ("options", "halvings"),
    [
        ({"patience": 2}, [0, 0, 0, 1, 1, 2, 2]),
        ({"patience": 1, "cooldown": 2}, [0, 0, 1, 1, 2, 2, 3]),
        ({"patience": 1, "min_lr": 0.25}, [0, 0, 1, 2, 2, 2, 2]),
        ({"patience": 1, "min_delta": 0}, [0] * 7),
    ],
)
def test_reduce_on_plateau(options, halvings):
    model = play(1 - 1e-5 * np.arange(7), ReduceLROnPlateau(factor=0.5, **options))
    assert model.history.history["learning_rate"] == [0.5**count for count in halvings]


def test_a_schedule_of_one_argument_or_two():
    for schedule in (lambda epoch: 0.5 ** (epoch + 1), lambda epoch, rate: np.float32(rate / 2)):
        model = play([1, 1], LearningRateScheduler(schedule))
        assert model.history.history["learning_rate"] == [0.5, 0.25]
    with pytest.raises(ValueError, match="gave None"):
        play([1], LearningRateScheduler(lambda epoch: None))


def test_a_checkpoint_remembers_its_best_across_fits(tmp_path):
    checkpoint = ModelCheckpoint(path := tmp_path / "new" / "best.keras", save_best_only=True)
    for scores, kept in (([3, 2, 2], 1), ([2.5], 1), ([5, 5, 1], 2)):
        play(scores, checkpoint)
        assert epoch_of(minidl.models.load_model(path)) == kept
    play([1], ModelCheckpoint(path, save_best_only=True, initial_value_threshold=0.5))
    assert epoch_of(minidl.models.load_model(path)) == 2


def test_checkpoint_names_and_frequency(tmp_path):
    (folder := tmp_path / "{mine}").mkdir()
    by_batch = ModelCheckpoint(
        folder / "{epoch}-{batch}.weights.h5", "loss", 0, False, True, "min", 3
    )
    play([1, 2, 3], ModelCheckpoint(folder / "{epoch:02d}" / "{val_loss:.1f}.keras"), by_batch)
    assert {one.relative_to(folder).as_posix() for one in folder.rglob("*.*")} == {
        *("01/1.0.keras", "02/2.0.keras", "03/3.0.keras", "2-1.weights.h5", "3-2.weights.h5")
    }
    with pytest.raises(ValueError, match="'val_los'"):
        play([1], ModelCheckpoint(folder / "{val_los}.keras"))


def test_an_unwritable_path_is_refused_before_training(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "folder.keras").mkdir()
    for make in (ModelCheckpoint, CSVLogger):
        for name in ("file/a.keras", "folder.keras"):
            model = small_model()
            with pytest.raises(OSError, match=name.partition("/")[0]):
                play([1], make(tmp_path / name), model=model)
            assert model.steps_trained == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda: EarlyStopping(mode="up"),
        lambda: EarlyStopping(patience=-1),
        lambda: ReduceLROnPlateau(factor=1),
        lambda: ModelCheckpoint("model.pkl"),
        lambda: ModelCheckpoint("model.keras", save_weights_only=True),
        lambda: ModelCheckpoint("model.keras", save_freq="batch"),
        lambda: CSVLogger("log.csv", separator=", "),
    ],
)
def test_bad_arguments_are_named(make):
    with pytest.raises(ValueError, match="got"):
        make()


def test_the_csv_log(tmp_path):
    path = tmp_path / "log.csv"
    play([9], CSVLogger(path))
    play([3, 2], CSVLogger(path, ";"))
    play([1], CSVLogger(path, ";", append=True))
    assert path.read_bytes() == b"epoch;loss;val_loss\r\n0;0.0;3\r\n1;0.0;2\r\n0;0.0;1\r\n"
    with pytest.raises(ValueError, match="no column for other"):
        play([1], CSVLogger(path, ";", append=True), name="other")


def test_text_in_the_csv_log_stays_text(tmp_path):
    play(["@a,\n球", -1.5], CSVLogger(tmp_path / "log.csv"), name="=1+1")
    with (tmp_path / "log.csv").open(encoding="utf-8", newline="") as file:
        assert [row[1] for row in csv.reader(file)] == ["'=1+1", "'@a,\n球", "-1.5"]


@given(st.lists(st.integers(0, 4), min_size=2, max_size=10), st.integers(0, 9))
def test_a_resumed_run_decides_as_an_unbroken_one(tmp_path, scores, cut):
    def watchers():
        return [
            EarlyStopping(patience=3, restore_best_weights=True),
            ReduceLROnPlateau(patience=1, cooldown=2),
            ModelCheckpoint(tmp_path / "best.keras", save_best_only=True),
            CSVLogger(tmp_path / "log.csv"),
            History(),
        ]

    class Snapshots(Callback):
        def on_epoch_end(self, epoch, logs):
            states = json.dumps([one.get_state() for one in first])
            snapshots.append((epoch + 1, self.model.optimizer.learning_rate, states))

    first, second, snapshots = watchers(), watchers(), []
    unbroken = play(scores, *first, Snapshots())
    log, resumed = (tmp_path / "log.csv").read_bytes(), small_model()
    start, resumed.optimizer.learning_rate, states = snapshots[cut % len(snapshots)]
    for callback, state in zip(second, json.loads(states), strict=True):
        callback.set_state(state)
    play(scores, *second, model=resumed, start=start)
    assert epoch_of(resumed) == epoch_of(unbroken)
    assert [one.get_state() for one in second] == [one.get_state() for one in first]
    assert (tmp_path / "log.csv").read_bytes() == log


def test_a_lambda_callback_is_called_and_nan_still_stops_with_terminate_on_nan():
    epochs, model = [], small_model()
    listener = minidl.callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: epochs.append(epoch))
    play([1, 2], listener, model=model)
    assert epochs == [0, 1]
    with pytest.raises(FloatingPointError):
        model.fit([[1.0]], [[np.nan]], callbacks=[minidl.callbacks.TerminateOnNaN()], verbose=0)
