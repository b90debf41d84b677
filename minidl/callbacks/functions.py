"""Callbacks too small for a file each."""

from collections.abc import Callable
from typing import Any

from minidl.callbacks.base import Callback


class LambdaCallback(Callback):
    """A callback made of functions: `LambdaCallback(on_epoch_end=lambda epoch, logs: ...)`."""

    def __init__(self, **functions: Callable[..., Any] | None) -> None:
        for event, function in functions.items():
            if not event.startswith("on_") or not hasattr(self, event):
                events = ", ".join(name for name in vars(Callback) if name.startswith("on_"))
                raise ValueError(f"There is no event {event!r}. The events are {events}.")
            if function is not None:
                setattr(self, event, function)


class TerminateOnNaN(Callback):
    """Asks for what `fit` always does: it raises at the first loss that is not finite."""
