"""The loops: one training step, the epochs, evaluation and prediction."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from minidl.callbacks import Callback
from minidl.layer import Array
from minidl.support.trees import leaves, one_or_list
from minidl.training.batches import Batch, weighted
from minidl.training.checks.divergence import Watch, check_validation
from minidl.training.engine import EVALUATING
from minidl.training.feed import Feed
from minidl.training.objective import Objective
from minidl.training.progress import Progress
from minidl.training.replayed_step import may_be_replayed
from minidl.training.scores import Scores
from minidl.training.step import Runnable


class Trainer:
    """Takes steps on a compiled model, and keeps their mean scores."""

    def __init__(self, model: Runnable, class_weight: Mapping[int, float] | None = None) -> None:
        self.model, self.class_weight = model, class_weight
        self.objective = objective_of(model)
        self.scores = Scores(self.objective, model.metrics)
        self.watch = Watch(model)

    @may_be_replayed
    def step(self, batch: Batch) -> None:
        """Forward, loss, backward, update."""
        model, (x, y, weights) = self.model, weighted(batch, self.class_weight)
        with self.watch.over(x), np.errstate(all="ignore"):
            out, back_model = model.forward(one_or_list(x), training=True)
            loss = self.objective(y, leaves(out), weights, model.losses)
            self.watch.check_loss(loss.total)
            self.scores.add(loss, y, leaves(out))
            back_model(one_or_list(loss.backward()), with_dx=False)
            model.optimizer.step(model.current_engine().trainable)


def train(
    model: Runnable,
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
            trainer.watch.check_weights()
            model.epochs_trained += 1
            if validation:
                scores = evaluate(model, validation, callbacks, validating=True)
                logs = logs | {f"val_{name}": value for name, value in scores.items()}
            progress.finish(logs)
        notify("on_epoch_end", epoch, logs)
    notify("on_train_end", logs)


def evaluate(
    model: Runnable,
    feed: Feed,
    callbacks: Sequence[Callback] = (),
    progress: Progress | None = None,
    validating: bool = False,
) -> dict[str, float]:
    """The mean loss and metrics over `feed`, with no training behaviour such as dropout."""
    objective = objective_of(model)
    scores = Scores(objective, model.metrics)
    _notify(callbacks, "on_test_begin", {})
    for index, (x, y, weights) in enumerate(feed.batches()):
        _notify(callbacks, "on_test_batch_begin", index, {})
        with np.errstate(all="ignore"):
            done = model.current_engine().run(x, EVALUATING, check=index == 0)
            loss = objective(y, done.tagged(), weights, done.penalties)
            scores.add(loss, y, done.outputs)
        if validating:
            check_validation(model, loss.total, x)
        logs = scores.logs()
        _notify(callbacks, "on_test_batch_end", index, logs)
        if progress:
            progress.advance(logs)
    _notify(callbacks, "on_test_end", logs)
    return logs


def predict(model: Runnable, feed: Feed, progress: Progress) -> Any:
    """The model's outputs, for all of `feed`."""
    results: list[list[Array]] = []
    for x, _, _ in feed.batches():
        prepared, outputs = model.current_engine().predict(x, check=not results)
        results.append(outputs)
        progress.advance({})
    joined = map(np.concatenate, zip(*results, strict=True))
    return prepared.packed(results[0] if len(results) == 1 else list(joined))


def objective_of(model: Runnable) -> Objective:
    return Objective(model.output_names, model.loss, model.loss_weights)


def _notify(callbacks: Sequence[Callback], event: str, *arguments: Any) -> None:
    for callback in callbacks:
        getattr(callback, event)(*arguments)
