"""Checks of what `compile` and `fit` are asked to do."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from minidl.callbacks import Callback, LambdaCallback
from minidl.graph.calling import require_init
from minidl.support.arguments import is_built_in
from minidl.training.checks.classes import class_count


def require_compiled(model: Any) -> None:
    """Without a loss, a model can still learn from what its layers pass to `add_loss`."""
    if model.loss is not None:
        return
    shapes = [one.shape for one in model.inputs]
    if model.optimizer is None or (shapes and not model.lower(shapes, True).penalties):
        raise ValueError("Call model.compile(optimizer=..., loss=...) first.")


def refuse_own_steps(model: Any) -> None:
    require_init(model)
    for name in ("train_step", "test_step", "predict_step", "compute_loss"):
        if hasattr(model, name):
            raise ValueError(
                f"{type(model).__name__} defines {name}, which minidl would never call. Add terms "
                "to the loss with add_loss in call, or write the loop with model.forward."
            )


def check_epochs(epochs: Any, initial_epoch: Any) -> None:
    if not all(isinstance(n, Integral) and int(n) >= 0 for n in (epochs, initial_epoch)):
        raise ValueError(
            f"epochs and initial_epoch count from 0; got {epochs!r} and {initial_epoch!r}."
        )


def checked_callbacks(given: Any) -> list[Callback]:
    listed = [given] if isinstance(given, Callback) else list(given or ())
    if not all(isinstance(one, Callback) for one in listed):
        raise ValueError(f"callbacks must be a list of Callback objects; got {given!r}.")
    return listed


def may_add_to_logs(callbacks: list[Callback]) -> bool:
    """Whether a script's own code runs among the callbacks, and could log scores of its own."""
    return any(isinstance(one, LambdaCallback) or not is_built_in(one) for one in callbacks)


def check_batch_size(source: Any, batch_size: int | None) -> None:
    if batch_size not in (None, own := getattr(source, "batch_size", None) or batch_size):
        raise ValueError(
            f"batch_size={batch_size} cannot apply: the dataset makes batches of {own}. Set the "
            "batch size where the dataset is made."
        )


def check_class_weight(model: Any, class_weight: Any, sample_weight: Any) -> None:
    """Refuse weights for classes that the model does not have."""
    if class_weight is None:
        return
    if sample_weight is not None:
        raise ValueError("Pass class_weight or sample_weight, not both.")
    if len(model.outputs) > 1:
        raise ValueError("class_weight needs a model with one output. Use sample_weight.")
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f"class_weight must be a dict, such as dict(enumerate(weights)); got {class_weight!r}."
        )
    classes = class_count(model)
    for label, weight in class_weight.items():
        if label not in range(classes) or not 0 <= weight < np.inf:
            raise ValueError(
                f"class_weight maps class numbers 0 to {classes - 1} to weights of 0 or more; got "
                f"{label!r}: {weight!r}."
            )
