"""Stopping when the loss is no longer a number, with the last weights that gave one."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from minidl.layer import Array

if TYPE_CHECKING:
    from minidl.training.model import Model


def stop(model: Model, what: str, values: Sequence[Array], inputs: Sequence[Array]) -> NoReturn:
    """Raise, because the weights `values` gave `what` on `inputs`. If they are to blame, undo them.

    Training replaces a weight's array rather than writing into it, so the arrays from before the
    last step are still whole, and `is` tells whether that step made the present ones.
    """
    if not all(np.isfinite(one).all() for one in inputs):
        cause = "This batch holds a NaN or infinite input: find it with np.isfinite(x)."
    else:
        cause = (
            f"The learning rate, {model.optimizer.learning_rate:g}, may be too high, or the labels "
            "may hold NaN."
        )
        before, after = model.last_step
        if len(after) == len(values) and all(map(operator.is_, after, values)):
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
