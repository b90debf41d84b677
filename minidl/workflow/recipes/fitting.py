"""How `minidl train` fits a model: rare classes, batch size, epochs and learning rate."""

import math
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from minidl.callbacks import Callback
from minidl.data import Dataset
from minidl.training.model import Model
from minidl.training.progress import Progress
from minidl.workflow.evaluation import Evaluation

# Images to show in all, the fewest and the most epochs, and the peak rate for batches of 32.
_RECIPES = {"transfer": (2800, 3, 8, 8e-4), "cnn": (40_000, 8, 40, 3e-3)}


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train."""

    epochs: int
    peak_rate: float


class OneCycle(Callback):
    """The rate rises for a quarter of the steps, then falls to zero along half a cosine.

    It depends on the optimizer's step count alone, so a resumed run needs no state for it.
    """

    def __init__(self, peak_rate: float, steps: int) -> None:
        super().__init__()
        self.peak_rate, self.steps = peak_rate, steps

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        done = (self.model.optimizer.iterations + 0.5) / self.steps
        share = done / 0.25 if done < 0.25 else (1 + math.cos(math.pi * (done - 0.25) / 0.75)) / 2
        self.model.optimizer.learning_rate = self.peak_rate * share


@dataclass(frozen=True)
class Task:
    """Labels, and which rows train and which validate. The same rows serve images and features.

    `folds` divides the training rows for cross-validation. If the task is `cross_validated`, they
    are the validation rows too, and each is answered by what was learnt from the other folds.
    """

    labels: np.ndarray
    class_names: list[str]
    train: np.ndarray
    validation: np.ndarray
    groups: np.ndarray  # related images share a number
    seed: int
    folds: np.ndarray

    @property
    def cross_validated(self) -> bool:
        return np.array_equal(self.train, self.validation)

    def rounds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Pairs of rows to learn from and rows to answer, which together cover validation."""
        if not self.cross_validated:
            return [(self.train, self.validation)]
        held = [self.folds == fold for fold in np.unique(self.folds)]
        return [(self.train[~one], self.train[one]) for one in held]

    @property
    def epoch_rows(self) -> np.ndarray:
        """The training rows, with a class that is n times rarer than the commonest shown √n times.

        Class weights make up the rest. Alone, they would let one rare image swing a whole step.
        """
        counts = np.bincount(self.labels[self.train])
        repeats = np.rint(np.sqrt(counts.max() / counts)).astype(int)
        return np.repeat(self.train, repeats[self.labels[self.train]])

    @property
    def batch_size(self) -> int:
        """Few images get small batches, so that an epoch still has some steps."""
        return int(np.clip(len(self.epoch_rows) // 16, 8, 32))

    def schedule(self, model: str) -> Schedule:
        """Few images get more epochs, and so enough steps."""
        seen, fewest, most, rate = _RECIPES[model]
        epochs = int(np.clip(round(seen / len(self.epoch_rows)), fewest, most))
        return Schedule(epochs, rate * self.batch_size / 32)

    def score(self, outputs: np.ndarray) -> Evaluation:
        """Score `outputs` for the validation rows."""
        rows = self.validation
        return Evaluation(self.labels[rows], outputs, self.class_names, self.groups[rows])

    def predict(self, model: Model, x: np.ndarray) -> np.ndarray:
        """The outputs of `model` for the validation rows of `x`."""
        return model.predict(Dataset(x, None, self.validation).batch(32), verbose=0)

    def fit(
        self,
        model: Model,
        x: np.ndarray,
        schedule: Schedule,
        *callbacks: Callback,
        initial_epoch: int = 0,
        verbose: int = 1,
    ) -> dict[str, list[float]]:
        """Train `model` on the rows of `x`, with every class counting equally."""
        rows = self.epoch_rows
        data = Dataset(x, self.labels, rows, label_mode="categorical", class_names=self.class_names)
        data = data.shuffle(seed=self.seed).batch(self.batch_size)
        counts = np.bincount(self.labels[rows])
        rate = OneCycle(schedule.peak_rate, schedule.epochs * len(data))
        with ExitStack() as bars:
            return model.fit(
                data,
                epochs=schedule.epochs,
                initial_epoch=initial_epoch,
                class_weight=dict(enumerate((counts.mean() / counts).tolist())),
                callbacks=[rate, _Validation(self, x, bars, verbose), *callbacks],
                verbose=0,
            ).history


class _Validation(Callback):
    """Shows progress, and validates as `fit` would, but with balanced accuracy and its interval."""

    def __init__(self, task: Task, x: np.ndarray, bars: ExitStack, verbose: int) -> None:
        super().__init__()
        self.task, self.x, self.bars, self.verbose = task, x, bars, verbose

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        title = f"Epoch {epoch + 1}/{self.params['epochs']}"
        self.bar = self.bars.enter_context(Progress(title, self.params["steps"], self.verbose))

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.bar.advance(logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        scores = self.task.score(self.task.predict(self.model, self.x))
        one_hot = np.eye(len(scores.class_names))[scores.labels]
        logs["val_loss"] = self.model.loss(one_hot, scores.scores)
        logs["val_accuracy"] = scores.accuracy
        self.bar.finish(logs)
        logs["val_balanced_accuracy"] = scores.balanced_accuracy
        logs["val_balanced_lower_bound"] = scores.balanced_interval[0]
