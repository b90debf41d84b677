"""Training: one step, one epoch, and the loop over epochs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minidl import seeding
from minidl.callbacks import Callback
from minidl.feeding import Batch, Feed, class_weights
from minidl.layer import Array, Weight
from minidl.objective import Scores
from minidl.progress import Progress

if TYPE_CHECKING:
    from minidl.model import Model


class Trainer:
    """Takes steps on a compiled model, and keeps their mean scores."""

    def __init__(self, model: Model, class_weight: Mapping[int, float] | None = None) -> None:
        self.model, self.class_weight = model, class_weight
        self.engine = model.current_engine()
        self.update = self.engine.update_rule(model.optimizer)
        self.scores = Scores(model.loss, model.metrics)
        self.weights, self.trainable = model.weights, model.trainable_variables
        if not self.trainable:
            raise ValueError(f"{model!r} has no trainable weights: every layer is frozen.")
        for weight in self.trainable:
            weight.grad.fill(0)
        self.last_good = _values(self.weights)

    def step(self, batch: Batch) -> None:
        """Forward, loss, backward, update."""
        model, (inputs, labels, sample_weights) = self.model, _labelled(batch)
        shapes = [one.shape for one in inputs]
        prepared = self.engine.prepare(shapes, training=True, loss=model.loss, learning=True)
        if not self.scores.count:
            prepared.check(inputs)
        if self.class_weight:
            sample_weights = class_weights(labels, self.class_weight)

        before = _values(self.weights)
        with seeding.moment(model.steps_trained), np.errstate(all="ignore"):
            values, backward = prepared.run(inputs)
            loss, gradient = prepared.objective(values, labels, sample_weights)
            if not math.isfinite(loss):
                self._stop(f"The loss is {loss}", inputs, before)
            self.last_good = before
            backward(gradient)
            model.optimizer.step(self.trainable, self.update)
            self.scores.add(loss, labels, values[prepared.objective.output])
        model.steps_trained += 1

    def check_weights(self) -> None:
        """The last update of an epoch has no loss after it to show that it went wrong."""
        if not all(np.isfinite(weight.value).all() for weight in self.weights):
            self._stop("A weight is not finite")

    def _stop(self, what: str, inputs: Sequence[Array] = (), before: Sequence[Array] = ()) -> None:
        bad_input = not all(np.isfinite(one).all() for one in inputs)
        for weight, value in zip(
            self.weights, before if bad_input else self.last_good, strict=True
        ):
            weight.value = value
        for slots in self.model.optimizer.state.values():
            if not all(np.isfinite(slot).all() for slot in slots):
                for slot in slots:
                    slot.fill(0)
        cause = (
            "This batch holds a NaN or infinite input."
            if bad_input
            else f"The learning rate, {self.model.optimizer.learning_rate:g}, may be too high, or "
            "the data may hold NaN."
        )
        raise FloatingPointError(
            f"{what} at step {self.model.steps_trained + 1}, so training stopped. {cause} "
            "The model keeps its last good weights."
        )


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

    def notify(event: str, *arguments: Any) -> None:
        for callback in callbacks:
            getattr(callback, event)(*arguments)

    logs: dict[str, float] = {}
    model.stop_training = False
    notify("on_train_begin", {})
    for epoch in epochs:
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
            logs = trainer.scores.logs()
            trainer.check_weights()
            model.epochs_trained += 1
            if validation:
                scores = evaluate(model, validation, callbacks)
                logs |= {f"val_{name}": value for name, value in scores.items()}
            progress.finish(logs)
        notify("on_epoch_end", epoch, logs)
        if model.stop_training:
            break
    notify("on_train_end", logs)


def evaluate(
    model: Model, feed: Feed, callbacks: Sequence[Callback] = (), progress: Progress | None = None
) -> dict[str, float]:
    """The mean loss and metrics over `feed`, with no training behaviour such as dropout."""
    engine, scores = model.current_engine(), Scores(model.loss, model.metrics)
    for callback in callbacks:
        callback.on_test_begin({})
    for batch in feed.batches():
        inputs, labels, sample_weights = _labelled(batch)
        prepared = engine.prepare([one.shape for one in inputs], loss=model.loss)
        if not scores.count:
            prepared.check(inputs)
        values, _ = prepared.run(inputs)
        loss, _ = prepared.objective(values, labels, sample_weights)
        scores.add(loss, labels, values[prepared.objective.output])
        if progress:
            progress.advance(scores.logs())
    for callback in callbacks:
        callback.on_test_end(scores.logs())
    return scores.logs()


def _labelled(batch: Batch) -> Batch:
    if batch.labels is None:
        raise ValueError("There are no labels: pass y, or a dataset of (x, y) batches.")
    return batch


def _values(weights: Sequence[Weight]) -> list[Array]:
    """A snapshot for free, since training replaces arrays rather than writing into them."""
    return [weight.value for weight in weights]
