"""A learning rate that follows a plan."""

import inspect
import math
from collections.abc import Callable
from numbers import Real

from minidl.callbacks.base import Callback, Logs
from minidl.support import terminal


class LearningRateScheduler(Callback):
    """Sets the rate before each epoch to `schedule(epoch, rate)`, or to `schedule(epoch)`."""

    def __init__(self, schedule: Callable[..., float], verbose: int = 0) -> None:
        self.schedule, self.verbose = schedule, verbose

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        arguments: tuple[float, ...] = (epoch, self.model.optimizer.learning_rate)
        try:
            inspect.signature(self.schedule).bind(*arguments)
        except TypeError:
            arguments = (epoch,)
        rate = self.schedule(*arguments)
        if not isinstance(rate, Real) or not 0 <= float(rate) < math.inf:
            raise ValueError(
                f"The schedule must return a number, 0 or more; for epoch {epoch} it gave {rate!r}."
            )
        self.model.optimizer.learning_rate = float(rate)
        if self.verbose:
            terminal.say(f"Epoch {epoch + 1}: the learning rate is {float(rate):g}.")

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        logs["learning_rate"] = float(self.model.optimizer.learning_rate)
