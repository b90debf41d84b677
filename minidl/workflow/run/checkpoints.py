"""Saving after each epoch, so that an interrupted run goes on exactly where it stopped."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from minidl.callbacks import Callback
from minidl.training.model import Model
from minidl.workflow.run.folder import RunFolder, write_json


class Checkpoints(Callback):
    """Keeps `state` and the models that it names in a run's `checkpoints` folder.

    `state` gains "history", "head_epochs", and the numbers of the "last" and the "kept" epoch. Each
    model is written before the state that names it, so a kill at any moment leaves a matching pair.

    The epoch kept is the last one that is not clearly worse than the best. Picking the very best
    would mostly pick validation's luck, and report that luck as accuracy.
    """

    def __init__(self, run: RunFolder, state: dict[str, Any]) -> None:
        super().__init__()
        self.run, self.state = run, state
        # The folder may hold the user's models too. A run that 0.1.0 began has the shorter names.
        state.setdefault("own_names", "last" not in state)
        self._prefix = "minidl-epoch-" if state["own_names"] else "epoch-"

    def file(self, which: str) -> Path:
        """The model of the "last" or the "kept" epoch."""
        return self.run.checkpoints / f"{self._prefix}{self.state[which]}.keras"

    def begin(self, model: Model, head_history: dict[str, list[float]]) -> None:
        """Record a model that is about to start its epochs on images."""
        done = len(head_history.get("loss", ()))
        self.state |= {"history": head_history, "head_epochs": done, "last": done, "kept": done}
        self._save(model)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        history = self.state["history"]
        for name, value in logs.items():
            history.setdefault(name, []).append(float(value))
        scores = history["val_balanced_accuracy"]
        self.state["last"] = len(scores)
        saved = range(max(self.state["head_epochs"] - 1, 0), len(scores))
        best = max(saved, key=scores.__getitem__)
        if scores[-1] >= history["val_balanced_lower_bound"][best]:
            self.state["kept"] = len(scores)
        self._save(self.model)

    def _save(self, model: Model) -> None:
        model.save(self.file("last"))
        write_json(self.run.state, self.state)
        self._remove_models(but={self.file("last"), self.file("kept")})

    def _remove_models(self, but: set[Path]) -> None:
        for path in set(self.run.checkpoints.glob("*.keras")) - but:
            if re.fullmatch(rf"{self._prefix}(0|[1-9]\d*)", path.stem):
                path.unlink()

    def clear(self) -> None:
        """Remove the checkpoints, and whatever a kill left half written."""
        self.run.state.unlink()
        self._remove_models(but=set())
        for folder in (self.run.checkpoints, self.run.path):
            for partial in folder.glob(".*.????????.partial.*"):
                partial.unlink()
        with suppress(OSError):  # it holds files of the user's
            self.run.checkpoints.rmdir()
