"""Callbacks that watch one score: stop or slow down when it no longer improves."""

import base64
import io
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from minidl.callbacks.base import Callback, Logs
from minidl.support import terminal
from minidl.support.arguments import one_of


class Monitor(Callback):
    """Keeps the best value so far of the log entry `monitor`."""

    def __init__(self, monitor: str, mode: str, min_delta: float, verbose: int) -> None:
        self.monitor, self.min_delta, self.verbose = monitor, abs(min_delta), verbose
        self.mode = one_of("mode", mode, "auto", "min", "max")
        self.best: float | None = None

    def _score(self, logs: Logs) -> float:
        if self.monitor not in logs:
            unvalidated = self.monitor.startswith("val_") and "val_loss" not in logs
            advice = "Give fit validation_data, or monitor" if unvalidated else "Monitor"
            raise ValueError(
                f"{type(self).__name__} watches {self.monitor!r}, which is not in the logs. "
                f"{advice} one of: {', '.join(logs)}."
            )
        return float(logs[self.monitor])

    def _direction(self) -> int:
        """1 if higher is better, and -1 if lower is."""
        if self.mode != "auto":
            return 1 if self.mode == "max" else -1
        name = self.monitor.removeprefix("val_")
        metrics = getattr(self.model, "metrics", ())
        kinds = [type(one).__name__ for one in metrics if getattr(one, "name", None) == name]
        for word in (*kinds, name):
            if re.search(r"(loss|error|^mse|^mae|false_?(posi|nega)tives)$", word.lower()):
                return -1
            if re.search(
                r"(accuracy|^acc|precision|recall|auc|iou|true_?(posi|nega)tives)$", word.lower()
            ):
                return 1
        raise ValueError(
            f"{type(self).__name__} cannot tell whether {self.monitor!r} should rise or fall. "
            'Pass mode="max" or mode="min".'
        )

    def _beats(self, score: float, other: float | None) -> bool:
        """Strictly better by `min_delta`, in float32 as in Keras. Anything beats no score."""
        sign = self._direction()
        if other is None or math.isnan(other):
            return True
        return bool(np.float32(sign * score - self.min_delta) > np.float32(sign * other))

    def _report(self, epoch: int, text: str) -> None:
        if self.verbose:
            terminal.say(f"Epoch {epoch + 1}: {text}")


class EarlyStopping(Monitor):
    """Stops after `patience` epochs in a row without improvement.

    `restore_best_weights` goes back to the best epoch when `fit` ends, early or not.
    """

    state_names = ("best", "best_epoch", "wait", "stopped_epoch")

    def __init__(
        self,
        monitor: str = "val_loss",
        min_delta: float = 0,
        patience: int = 0,
        verbose: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
        restore_best_weights: bool = False,
        start_from_epoch: int = 0,
    ) -> None:
        super().__init__(monitor, mode, min_delta, verbose)
        self.patience = _epochs("patience", patience)
        self.baseline, self.restore_best_weights = baseline, restore_best_weights
        self.start_from_epoch = start_from_epoch
        self._reset()

    def _reset(self) -> None:
        self.best, self.best_epoch, self.wait, self.stopped_epoch = None, 0, 0, 0
        self.best_weights: list[np.ndarray] | None = None

    def on_train_begin(self, logs: Logs | None = None) -> None:
        if not self._resuming():
            self._reset()
        elif self.stopped_epoch:
            self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        score = self._score(logs)
        if epoch < self.start_from_epoch:
            return
        self.wait += 1
        if self._beats(score, self.best):
            self.best, self.best_epoch = score, epoch
            if self.restore_best_weights:
                self.best_weights = self.model.get_weights()
            if self._beats(score, self.baseline):
                self.wait = 0
        elif self.wait >= self.patience and epoch > 0:
            self.stopped_epoch, self.model.stop_training = epoch, True
            self._report(epoch, f"stopping early, as {self.monitor} no longer improves.")

    def on_train_end(self, logs: Logs | None = None) -> None:
        if self.best_weights is not None:
            self.model.set_weights(self.best_weights)
            self._report(self.best_epoch, "the best one; its weights are restored.")

    def get_state(self) -> dict[str, Any]:
        """The best weights are in it too, as an `.npz` file in base 64."""
        text = None
        if self.best_weights is not None:
            np.savez(packed := io.BytesIO(), *self.best_weights)
            text = base64.b64encode(packed.getbuffer()).decode("ascii")
        return super().get_state() | {"best_weights": text}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        text = state["best_weights"]
        self.best_weights = text and list(np.load(io.BytesIO(base64.b64decode(text))).values())


class ReduceLROnPlateau(Monitor):
    """Multiplies the learning rate by `factor` after `patience` epochs without improvement."""

    state_names = ("best", "wait", "cooldown_counter")

    def __init__(
        self,
        monitor: str = "val_loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 0,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0.0,
    ) -> None:
        super().__init__(monitor, mode, min_delta, verbose)
        if not 0 <= factor < 1:
            raise ValueError(f"factor must be at least 0 and below 1; got {factor}.")
        self.factor, self.min_lr = factor, min_lr
        self.patience, self.cooldown = _epochs("patience", patience), _epochs("cooldown", cooldown)
        self.wait = self.cooldown_counter = 0

    def on_train_begin(self, logs: Logs | None = None) -> None:
        if not self._resuming():
            self.best, self.wait, self.cooldown_counter = None, 0, 0

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        score = self._score(logs)
        rate = logs["learning_rate"] = float(self.model.optimizer.learning_rate)
        if self.cooldown_counter:
            self.cooldown_counter, self.wait = self.cooldown_counter - 1, 0
        if self._beats(score, self.best):
            self.best, self.wait = score, 0
        elif not self.cooldown_counter:
            self.wait += 1
            if self.wait >= self.patience and np.float32(rate) > np.float32(self.min_lr):
                self.model.optimizer.learning_rate = rate = max(rate * self.factor, self.min_lr)
                self.cooldown_counter, self.wait = self.cooldown, 0
                self._report(epoch, f"the learning rate falls to {rate:g}.")


def _epochs(name: str, value: int) -> int:
    if value < 0:
        raise ValueError(f"{name} counts epochs, so it cannot be negative; got {value}.")
    return value
