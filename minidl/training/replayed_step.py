"""Taking a step of `fit` in one compiled call, where it is like the steps before it.

That is so for a classifier with a built-in loss and optimizer, all of whose layers can be replayed.
Any other step goes through `Trainer.step` as it is written. So does the first of each epoch, which
is checked for the usual mistakes, and any that goes wrong, so that it can say why.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.graph.values import hand_over, values_of
from minidl.layer import Array
from minidl.support import seeding
from minidl.training.batches import Batch, weighted
from minidl.training.engine import LEARNING
from minidl.training.objective import Scored, shares_of
from minidl.training.step import Runnable


def may_be_replayed(step: Callable[[Any, Batch], None]) -> Any:
    @functools.wraps(step)
    def dispatch(trainer: Any, batch: Batch) -> None:
        if trainer.model.unseen_data or not _replay(trainer, batch):
            step(trainer, batch)

    return dispatch


@np.errstate(all="ignore")
def _replay(trainer: Any, batch: Batch) -> bool:
    model, ((x, *more), y, weights) = trainer.model, weighted(batch, trainer.class_weight)
    if more or not isinstance(y, Array) or (weights is not None and weights.ndim > 1):
        return False
    engine, optimizer, loss = model.current_engine(), model.optimizer, trainer.objective.losses[0]
    if trainer.objective.factors != [1] or not _as_built_in(model) or seeding.within_moment():
        return False
    find, learning = engine.prepare((x.shape,), LEARNING).whole_steps, engine.trainable
    if not (whole := find and find(x, loss, optimizer, learning)):
        return False
    targets = np.ascontiguousarray(loss.targets(y, whole.like_outputs), np.float32)
    shares, before = shares_of(len(x), weights, np.float32), values_of(engine.weights)
    with seeding.moment(model.steps_trained):
        found = whole.take(optimizer, x, targets, shares)
    if found is None:
        return False
    try:  # a metric may read the weights or the rate, which `Trainer.step` has not yet moved here
        total = float(found[1].dot(shares))
        trainer.scores.add(Scored(total, [total], list), y, found[:1])
    finally:  # the optimizer's slots have moved already
        hand_over(learning, found[2:])
        optimizer.iterations += 1
        # These hold no layers, so `__setattr__` would have nothing to check.
        vars(model).update(
            steps_trained=model.steps_trained + 1, last_step=(before, values_of(engine.weights))
        )
    return True


def _as_built_in(model: Runnable) -> bool:
    """Whether a script has put no method of its own in the place of one that a replay skips."""
    own = vars(model.optimizer)
    if "step" in own or "move" in own:
        return False
    return getattr(model.forward, "__func__", None) is Runnable.forward
