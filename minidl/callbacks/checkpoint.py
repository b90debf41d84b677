"""Saving the model while it trains."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from minidl.callbacks.base import Logs
from minidl.callbacks.monitoring import Monitor
from minidl.support.arguments import positive
from minidl.support.files import H5_SUFFIXES, MODEL_SUFFIXES, PathLike, writable_folder


class _AnyLog(dict[str, float]):
    """Has a value for every name but those that a callback would not add to the logs."""

    def __missing__(self, name: str) -> float:
        if name.removeprefix("val_") in ("acc", "accuracy", *self):
            raise KeyError(name)
        return 0


class ModelCheckpoint(Monitor):
    """Saves the model after each epoch, or only when it is the best that this object has seen.

    `filepath` may hold fields such as {epoch:02d} and {val_loss:.2f}. A number for `save_freq`
    saves after that many batches instead.
    """

    state_names = ("best", "batches")

    def __init__(
        self,
        filepath: PathLike,
        monitor: str = "val_loss",
        verbose: int = 0,
        save_best_only: bool = False,
        save_weights_only: bool = False,
        mode: str = "auto",
        save_freq: int | str = "epoch",
        initial_value_threshold: float | None = None,
    ) -> None:
        super().__init__(monitor, mode, 0, verbose)
        self.filepath = str(Path(filepath).expanduser())
        suffixes = (".weights.h5", *H5_SUFFIXES) if save_weights_only else MODEL_SUFFIXES
        if not self.filepath.endswith(suffixes):
            raise ValueError(
                f"The checkpoint's name must end in {' or '.join(suffixes)}; got {self.filepath}."
            )
        self.save_best_only, self.save_weights_only = save_best_only, save_weights_only
        self.save_freq = save_freq if save_freq == "epoch" else positive("save_freq", save_freq)
        self.best = None if initial_value_threshold is None else float(initial_value_threshold)
        self.batches = self._epoch = 0

    def _folder(self) -> Path:
        """The part of the path that is no pattern. A folder that exists may have { in its name."""
        parents = Path(self.filepath).parents
        return next(one for one in parents if "{" not in str(one) or one.is_dir())

    def on_train_begin(self, logs: Logs | None = None) -> None:
        writable_folder(self._folder())
        if Path(self.filepath).is_dir():
            raise OSError(f"Cannot write to {self.filepath}: it is a folder.")
        # Other callbacks may add to the logs, so only names that stand for a metric can be judged.
        known = getattr(self.model, "metrics_names", ())
        validated = getattr(self, "params", {}).get("may_validate", True)
        prefixes = ("", "val_") if validated else ("",)
        logged = {f"{prefix}{name}": 0.0 for prefix in prefixes for name in known}
        self._path(_AnyLog(logged, epoch=1, batch=1))

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._epoch = epoch

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        self.batches += 1
        if isinstance(self.save_freq, int) and self.batches % self.save_freq == 0:
            self._save(self._epoch, {"batch": batch + 1} | logs)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        if self.save_freq == "epoch":
            self._save(epoch, logs)

    def _path(self, fields: Mapping[str, Any]) -> Path:
        folder = self._folder()
        try:
            return folder / str(Path(self.filepath).relative_to(folder)).format_map(fields)
        except KeyError as error:
            raise ValueError(
                f"{self.filepath} asks for {error}, which is not among: {', '.join(fields)}."
            ) from error
        except ValueError as error:
            raise ValueError(f"{self.filepath} is no pattern for a name: {error}.") from error

    def _save(self, epoch: int, logs: Logs) -> None:
        if self.save_best_only and not self._beats(self._score(logs), self.best):
            return self._report(epoch, f"{self.monitor} did not improve on {self.best:.5f}.")
        path = self._path({"epoch": epoch + 1} | logs)
        (self.model.save_weights if self.save_weights_only else self.model.save)(path)
        if self.save_best_only:
            self.best = self._score(logs)
        self._report(epoch, f"saved {path}.")
