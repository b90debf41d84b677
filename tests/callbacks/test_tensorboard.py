import numpy as np
import pytest

import minidl as keras
from minidl.callbacks import LambdaCallback, TensorBoard


def fit(callback, **options):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, name="only")])
    model.compile("sgd", "mse", engine="numpy")
    x = np.eye(3)
    return model.fit(x, x[0], 1, validation_data=(x, x[1]), callbacks=[callback], **options).history


def test_tensorboard_reads_the_scores_of_both_phases(tmp_path):
    reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    board = TensorBoard(tmp_path, histogram_freq=2, write_images=True, update_freq=2)
    first, second = fit(board, epochs=2), fit(board, initial_epoch=2, epochs=3)
    for run, name in (("validation", "val_loss"), ("train", "loss")):
        events = reading.EventAccumulator(str(tmp_path / run), {"histograms": 0}).Reload()
        found = {event.step: event.value for event in events.Scalars("epoch_loss")}
        assert found == pytest.approx(dict(enumerate(first[name] + second[name])))
    assert [event.step for event in events.Histograms("only/kernel/histogram")] == [0, 2]
    assert [event.step for event in events.Scalars("batch_loss")][:3] == [2, 4, 6]
    assert "only/kernel/image" in events.Tags()["images"]


def test_lambda_callback_calls_its_functions():
    seen = []
    fit(LambdaCallback(on_batch_end=lambda batch, logs: seen.append(batch), on_train_end=None))
    assert seen == [0, 1, 2]
    with pytest.raises(ValueError, match="no event 'on_epoch'"):
        LambdaCallback(on_epoch=print)
