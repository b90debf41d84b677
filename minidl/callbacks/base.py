"""The events of `fit`, and the state that lets an interrupted run go on."""

import copy
from collections.abc import Mapping
from typing import Any

Logs = dict[str, float]


class Callback:
    """Subclass this and override any `on_` method. `self.model` is the model in training.

    List in `state_names` the attributes that a resumed run needs back.
    """

    model: Any = None
    params: dict[str, Any]
    state_names: tuple[str, ...] = ()
    _restored = False

    def set_model(self, model: Any) -> None:
        self.model = model

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def get_state(self) -> dict[str, Any]:
        """What this callback has learnt so far, as plain values for `json.dumps`."""
        return {name: copy.deepcopy(getattr(self, name)) for name in self.state_names}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Go on from `state` in the next `fit`, instead of starting afresh."""
        for name in self.state_names:
            setattr(self, name, copy.deepcopy(state[name]))
        self._restored = True

    def _resuming(self) -> bool:
        """True once after `set_state`: a later `fit` is a new run."""
        restored, self._restored = self._restored, False
        return restored

    def on_train_begin(self, logs: Logs) -> None: ...

    def on_train_end(self, logs: Logs) -> None: ...

    def on_epoch_begin(self, epoch: int, logs: Logs) -> None: ...

    def on_epoch_end(self, epoch: int, logs: Logs) -> None: ...

    def on_train_batch_begin(self, batch: int, logs: Logs) -> None:
        self.on_batch_begin(batch, logs)

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        self.on_batch_end(batch, logs)

    def on_batch_begin(self, batch: int, logs: Logs) -> None: ...

    def on_batch_end(self, batch: int, logs: Logs) -> None: ...

    def on_test_begin(self, logs: Logs) -> None: ...

    def on_test_end(self, logs: Logs) -> None: ...

    def on_test_batch_begin(self, batch: int, logs: Logs) -> None: ...

    def on_test_batch_end(self, batch: int, logs: Logs) -> None: ...


class History(Callback):
    """Each epoch's logs, as lists by name. `fit` returns one."""

    state_names = ("epoch", "history")

    def __init__(self) -> None:
        self.epoch: list[int] = []
        self.history: dict[str, list[float]] = {}

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        self.epoch.append(epoch)
        for name, value in logs.items():
            self.history.setdefault(name, []).append(value)
