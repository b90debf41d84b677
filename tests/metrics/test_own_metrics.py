"""Metrics that are written as for Keras, with `update_state` and `result`."""

import numpy as np
import pytest

import minidl
from minidl import layers, metrics, ops

X, Y = np.zeros((6, 2)), np.array([1, 1, 1, 1, 0, 0])


class InVariables(metrics.Metric):
    def __init__(self, name="ones", start=0, **kwargs):
        super().__init__(name=name, **kwargs)
        self.count = self.add_weight(name="count", initializer="zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.count.assign_add(ops.sum(ops.cast(y_true, self.dtype)))

    def result(self):
        return self.count


class WithItsOwnReset(InVariables):
    def reset_state(self):
        self.count.assign(0)


class InAnotherMetric(metrics.Metric):
    def __init__(self, name="ones", **kwargs):
        super().__init__(name=name, **kwargs)
        self.inner = [metrics.TruePositives()]

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.inner[0].update_state(y_true, y_pred * 0 + 1)

    def result(self):
        return self.inner[0].result()


@pytest.mark.parametrize("kind", [InVariables, WithItsOwnReset, InAnotherMetric])
def test_each_epoch_and_its_validation_count_by_themselves(kind, tmp_path):
    model = minidl.Sequential([minidl.Input((2,)), layers.Dense(1, "sigmoid")])
    model.compile("sgd", "mse", [kind(dtype="float32")], engine="numpy")
    meddling = minidl.callbacks.LambdaCallback(on_batch_end=lambda *_: model.evaluate(X, Y))
    history = model.fit(X, Y, 2, 2, callbacks=[meddling], validation_data=(X[3:], Y[3:])).history
    assert history["ones"] == [4, 4] and history["val_ones"] == [1, 1]
    model.save(tmp_path / "model.keras")
    again = minidl.models.load_model(tmp_path / "model.keras", {kind.__name__: kind})
    assert again.evaluate(X, Y)[1] == 4
