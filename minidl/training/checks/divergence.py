"""Stopping when the loss is no longer a number, with the last weights that gave one.

Training replaces a weight's array rather than writing into it. So a list of the arrays is a
snapshot for free, and `is` tells whether a weight has changed.
"""

import math
from collections.abc import Sequence
from typing import Any, NoReturn, Self

import numpy as np

from minidl.graph.values import values_of
from minidl.layer import Array
from minidl.support.changes import same_objects


class Watch:
    """Watches over the steps of one epoch."""

    def __init__(self, model: Any) -> None:
        engine = model.current_engine()
        engine.refresh()  # quicker than walking through the layers
        self.model, trainable = model, engine.trainable
        if not trainable:
            raise ValueError(f"{model!r} has no trainable weights: every layer is frozen.")
        for weight in trainable:
            weight.grad.fill(0)
        model.unseen_data = True
        self._weights = engine.weights
        self._at_start = values_of(self._weights)

    def over(self, inputs: Sequence[Array]) -> Self:
        """A context for one step on these inputs. If it fails, the step does not count."""
        self._inputs, self._steps = inputs, self.model.steps_trained
        self._before = values_of(self._weights)
        return self

    def __enter__(self) -> None: ...

    def __exit__(self, failure: object, *details: object) -> None:
        if failure:
            self.model.steps_trained = self._steps
        else:
            self.model.last_step = self._before, values_of(self._weights)

    def check_loss(self, loss: float) -> None:
        if not math.isfinite(loss):
            self.model.steps_trained = self._steps
            _stop(self.model, f"The loss is {loss}", self._before, self._inputs)

    def check_weights(self) -> None:
        """The last update of an epoch has no loss after it to show that it went wrong."""
        values = values_of(self._weights)
        changed = (now for now, then in zip(values, self._at_start, strict=True) if now is not then)
        if not all(np.isfinite(value).all() for value in changed):
            _stop(self.model, "A weight is not finite", values, [])


def check_validation(model: Any, loss: float, inputs: Sequence[Array]) -> None:
    if not math.isfinite(loss):
        _stop(model, f"The validation loss is {loss}", values_of(model.weights), inputs)


def _stop(model: Any, what: str, values: Sequence[Array], inputs: Sequence[Array]) -> NoReturn:
    """Raise, because the weights `values` gave `what`. If the last step is to blame, undo it."""
    if not all(np.isfinite(one).all() for one in inputs):
        cause = "This batch holds a NaN or infinite input: find it with np.isfinite(x)."
    else:
        cause = (
            f"The learning rate, {model.optimizer.learning_rate:g}, may be too high, or the labels "
            "may hold NaN."
        )
        before, after = model.last_step
        if same_objects(after, values):
            values = before
            model.optimizer.state.clear()  # its momentum points the way that failed
            model.optimizer.iterations = 0
    for weight, value in zip(model.weights, values, strict=True):
        if weight.value is not value:
            weight.value = value
    raise FloatingPointError(
        f"{what} after {model.steps_trained} step(s), so training stopped. {cause} The model "
        "keeps its last good weights."
    )
