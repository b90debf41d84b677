"""What a pair of learning curves shows, in plain words."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from minidl import callbacks

History = Mapping[str, Sequence[float]]
Fitted = History | callbacks.History  # what `fit` returns, or its `history`


class Reading(NamedTuple):
    """A one-word verdict, and the sentences that give its evidence and what to try."""

    verdict: Literal["learning", "overfitting", "underfitting", "suspiciously perfect"]
    text: str


def as_lists(fitted: Fitted) -> History:
    return fitted.history if isinstance(fitted, callbacks.History) else fitted


def join_histories(*phases: Fitted) -> dict[str, list[float]]:
    """One history of several phases, with the measures that all of them recorded."""
    histories = [as_lists(phase) for phase in phases]
    shared = [key for key in histories[0] if all(key in history for history in histories)]
    return {key: [value for history in histories for value in history[key]] for key in shared}


def accuracy_key(history: History) -> str | None:
    """The name under which `history` holds accuracy, such as `binary_accuracy`."""
    names = ("accuracy", "acc", "binary_accuracy", "categorical_accuracy")
    return next((key for key in history if key.removeprefix("sparse_") in names), None)


def read_curves(history: Fitted, chance: float = 0.5) -> Reading:
    """Read a `fit` history that holds loss and accuracy, for training and validation.

    `chance` is the accuracy of always answering with the commonest class.
    """
    history = as_lists(history)
    key = accuracy_key(history)
    if key is None or not len(history.get(f"val_{key}", ())):
        raise ValueError(
            f"The history holds {sorted(history)}, but reading it takes training and validation "
            'accuracy. Compile with metrics=["accuracy"] and give fit its validation_data.'
        )
    train, valid = history[key][-1], history[f"val_{key}"][-1]
    best = max(history[f"val_{key}"])
    loss, val_loss = np.asarray(history["loss"]), np.asarray(history["val_loss"])
    lowest = int(val_loss.argmin())
    scores = f"Training accuracy ends at {train:.1%} and validation accuracy at {valid:.1%}."

    if best >= 0.995:
        return Reading(
            "suspiciously perfect",
            f"Suspiciously perfect: validation accuracy reaches {best:.1%}. Real photos are rarely "
            "this easy. Either the task is simple, or validation holds near-copies of training "
            "images, or something besides the subject gives the label away. Try the model on "
            "images from another day or place before trusting it.",
        )
    turned = val_loss[-1] > 1.12 * val_loss[lowest] + 0.015 and loss[-1] < loss[lowest]
    if train - valid > 0.1 or (turned and train > valid and lowest < len(val_loss) - 2):
        evidence = (
            f"Validation loss was lowest in epoch {lowest + 1} ({val_loss[lowest]:.3f}) and has "
            f"risen to {val_loss[-1]:.3f} while training loss fell."
            if turned
            else "The model does much better on images that it has seen."
        )
        return Reading(
            "overfitting",
            f"Overfitting: {evidence[0].lower()}{evidence[1:]} {scores} More varied images help "
            "most; so do augmentation, dropout and stopping earlier.",
        )
    if max(train, best) < chance + 0.5 * (1 - chance):
        advice = (
            "The loss is still falling, so train for longer first."
            if len(loss) < 3 or loss[-1] < 0.97 * loss[-3]
            else "Try a larger or pretrained model or another learning rate, and check the labels."
        )
        return Reading(
            "underfitting",
            "Underfitting: the model gets many of its own training images wrong, where always "
            f"giving the commonest answer scores {chance:.1%}. {scores} {advice}",
        )
    outlook = (
        "Validation loss was still falling at the end, so more epochs may add a little."
        if lowest == len(val_loss) - 1 and (lowest < 2 or val_loss[-1] < 0.98 * val_loss[-3])
        else "Validation loss has levelled off, so better data will help more than more epochs."
    )
    return Reading(
        "learning",
        f"Learning: what the model learns carries over to images it did not train on. {scores} "
        f"{outlook}",
    )
