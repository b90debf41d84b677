"""The loops: one training step, the epochs, evaluation and prediction."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from minidl.callbacks import Callback
from minidl.layer import Array, Weight
from minidl.support import seeding
from minidl.training.batches import Batch, Feed, class_weights
from minidl.training.checks import divergence, pixels
from minidl.training.intake import labelled
from minidl.training.objective import Scores
from minidl.training.progress import Progress

if TYPE_CHECKING:
    from minidl.training.model import Model


class Trainer:
    """Takes steps on a compiled model, and keeps their mean scores."""

    def __init__(self, model: Model, class_weight: Mapping[int, float] | None = None) -> None:
        self.model, self.class_weight = model, class_weight
        self.engine = model.current_engine()
        self.update = self.engine.update_rule(model.optimizer)
        self.scores = Scores(model.loss, model.metrics)
        self.weights, self.trainable = self.engine.weights, self.engine.trainable
        self.at_start = _values(self.weights)
        if not self.trainable:
            raise ValueError(f"{model!r} has no trainable weights: every layer is frozen.")
        for weight in self.trainable:
            weight.grad.fill(0)

    def step(self, batch: Batch) -> None:
        """Forward, loss, backward, update."""
        model, (inputs, labels, sample_weights) = self.model, labelled(batch)
        shapes = [one.shape for one in inputs]
        prepared = self.engine.prepare(shapes, training=True, loss=model.loss, learning=True)
        if not self.scores.count:
            prepared.check(inputs)
            model.pixel_range = pixels.range_of(inputs[0])
        if self.class_weight:
            sample_weights = class_weights(labels, self.class_weight)

        before = _values(self.weights)
        with seeding.moment(model.steps_trained), np.errstate(all="ignore"):
            values, backward = prepared.run(inputs)
            loss, gradient = prepared.objective(values, labels, sample_weights)
            if not math.isfinite(loss):
                divergence.stop(model, f"The loss is {loss}", before, inputs)
            self.scores.add(loss, labels, values[prepared.objective.output])
            backward(gradient)
            model.optimizer.step(self.trainable, self.update)
        model.last_step = before, _values(self.weights)
        model.steps_trained += 1

    def check_weights(self) -> None:
        """The last update of an epoch has no loss after it to show that it went wrong."""
        values = _values(self.weights)
        changed = (now for now, then in zip(values, self.at_start, strict=True) if now is not then)
        if not all(np.isfinite(value).all() for value in changed):
            divergence.stop(self.model, "A weight is not finite", values, [])


def train(
    model: Model,
    feed: Feed,
    validation: Feed | None,
    epochs: range,
    class_weight: Mapping[int, float] | None,
    callbacks: Sequence[Callback],
    verbose: int | str,
) -> None:
    """Train for `epochs`, or until a callback sets `model.stop_training`."""
    notify = partial(_notify, callbacks)
    logs: dict[str, float] = {}
    model.stop_training = False
    notify("on_train_begin", {})
    for epoch in epochs:
        if model.stop_training:
            break
        notify("on_epoch_begin", epoch, {})
        with Progress(f"Epoch {epoch + 1}/{epochs.stop}", feed.steps, verbose) as progress:
            trainer = Trainer(model, class_weight)
            for index, batch in enumerate(feed.batches(model.epochs_trained)):
                notify("on_train_batch_begin", index, {})
                trainer.step(batch)
                logs = trainer.scores.logs()
                notify("on_train_batch_end", index, logs)
                progress.advance(logs)
                if model.stop_training:
                    break
            trainer.check_weights()
            model.epochs_trained += 1
            if validation:
                scores = evaluate(model, validation, callbacks, validating=True)
                logs = logs | {f"val_{name}": value for name, value in scores.items()}
            progress.finish(logs)
        notify("on_epoch_end", epoch, logs)
    notify("on_train_end", logs)


def evaluate(
    model: Model,
    feed: Feed,
    callbacks: Sequence[Callback] = (),
    progress: Progress | None = None,
    validating: bool = False,
) -> dict[str, float]:
    """The mean loss and metrics over `feed`, with no training behaviour such as dropout."""
    engine, scores = model.current_engine(), Scores(model.loss, model.metrics)
    _notify(callbacks, "on_test_begin", {})
    for index, batch in enumerate(feed.batches()):
        _notify(callbacks, "on_test_batch_begin", index, {})
        inputs, labels, sample_weights = labelled(batch)
        prepared = engine.prepare([one.shape for one in inputs], loss=model.loss)
        if not scores.count:
            prepared.check(inputs)
        with np.errstate(all="ignore"):
            values, _ = prepared.run(inputs)
            loss, _ = prepared.objective(values, labels, sample_weights)
            scores.add(loss, labels, values[prepared.objective.output])
        if validating and not math.isfinite(loss):
            divergence.stop(model, f"The validation loss is {loss}", _values(model.weights), inputs)
        logs = scores.logs()
        _notify(callbacks, "on_test_batch_end", index, logs)
        if progress:
            progress.advance(logs)
    _notify(callbacks, "on_test_end", logs)
    return logs


def predict(model: Model, feed: Feed, progress: Progress) -> list[Array]:
    """Each of the model's outputs, for all of `feed`."""
    engine = model.current_engine()
    results: list[list[Array]] = []
    for inputs, _, _ in feed.batches():
        prepared = engine.prepare([one.shape for one in inputs])
        if not results:
            prepared.check(inputs)
        values, _ = prepared.run(inputs)
        results.append([values[symbol].copy() for symbol in prepared.program.outputs])
        progress.advance({})
    return (
        results[0] if len(results) == 1 else list(map(np.concatenate, zip(*results, strict=True)))
    )


def _notify(callbacks: Sequence[Callback], event: str, *arguments: Any) -> None:
    for callback in callbacks:
        getattr(callback, event)(*arguments)


def _values(weights: Sequence[Weight]) -> list[Array]:
    """A snapshot for free, since training replaces arrays rather than writing into them."""
    return [weight.value for weight in weights]
