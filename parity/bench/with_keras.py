"""Keras's side: `fit` and `predict` on ready-made batches, timed from the first to the last.

So the tens of milliseconds that each call spends on setting up are not counted against it.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from parity.architectures import loss_for, set_phase
from parity.bench import networks
from parity.bench.timing import LEARNING_RATE, Run, batches_for, pictures, repeating


class Stopwatch(keras.callbacks.Callback):
    """Notes when each execution begins and ends."""

    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []

    def _note(self, batch: int, logs: Any = None) -> None:
        self.times.append(time.perf_counter())

    on_train_batch_begin = on_train_batch_end = _note
    on_predict_batch_begin = on_predict_batch_end = _note


def train(folder: Path, network: str, batch: int, together: int = 1) -> Run:
    """A step of `fit`, with `together` steps for each return to Python."""
    model = networks.build(keras, network, folder)
    optimizer = keras.optimizers.Adam(LEARNING_RATE)
    model.compile(optimizer, loss_for(model), steps_per_execution=together)
    data = tf.data.Dataset.from_tensor_slices(batches_for(model, batch))
    return _through(lambda given, **options: model.fit(given, shuffle=False, **options), data)


def predict(folder: Path, network: str, batch: int, together: int = 1) -> Run:
    """A batch of `predict`, with `together` batches for each return to Python."""
    model = networks.build(keras, network, folder)
    model.compile(steps_per_execution=together)
    run = _through(model.predict, tf.data.Dataset.from_tensor_slices(batches_for(model, batch)[0]))
    return lambda count: run(-(-count // together) * together)  # a remainder would be traced anew


def one_image(folder: Path, network: str) -> Run:
    """A call of the model as a `tf.function`, which is quicker than `predict_on_batch`."""
    model = networks.build(keras, network, folder)
    return _as_graph(model, batches_for(model, 1)[0][0], training=False)


def augment(folder: Path) -> Run:
    """A batch through the transfer model's augmentation."""
    model = networks.augmentation(keras)
    return _as_graph(model, pictures(32, model.input_shape[1:]), training=True)


def _as_graph(model: Any, images: Any, training: bool) -> Run:
    function = tf.function(lambda x: model(x, training=training))
    call = function.get_concrete_function(tf.constant(images))
    return repeating(lambda: call(tf.constant(images)).numpy())


def _through(call: Callable[..., object], data: Any) -> Run:
    def run(count: int) -> float:
        stopwatch = Stopwatch()
        call(data.repeat().take(count), verbose=0, callbacks=[stopwatch])
        return (stopwatch.times[-1] - stopwatch.times[0]) / count

    return run


def write_mobilenet(folder: Path, target: str) -> None:
    """Save MobileNetV2 under a new head, with its top layers free to learn."""
    shape = (224, 224, 3)
    base = keras.applications.MobileNetV2(shape, include_top=False, weights=None, pooling="avg")
    head = keras.layers.Dense(5, activation="softmax")
    model = keras.Sequential(
        [keras.Input(shape), keras.layers.Rescaling(1 / 127.5, -1), base, head]
    )
    for layer in base.layers:  # with the initial statistics, activations would fade to nothing
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(pictures(4, shape), training=True)
    set_phase(base, 2)
    model.save(target)
