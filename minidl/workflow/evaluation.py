"""Scores of a classifier's predictions, with the uncertainty that a small sample leaves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from minidl.support.text_tables import text_table

_Z = 1.959964  # 95% of a normal distribution lies within this many standard deviations


def wilson_interval(share: float, samples: float) -> tuple[float, float]:
    """The 95% Wilson interval of a share, which stays honest near 0 and 1 and for few samples."""
    pull = _Z**2 / samples
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, float(centre - half)), min(1.0, float(centre + half))


def class_scores(outputs: ArrayLike) -> NDArray:
    """A model's outputs with one column a class: a single sigmoid unit p becomes (1 − p, p)."""
    outputs = np.asarray(outputs)
    if outputs.ndim == 1 or outputs.shape[1] == 1:
        return np.column_stack([1 - outputs.ravel(), outputs.ravel()])
    return outputs


class Evaluation:
    """How well `outputs` agree with `labels`.

    `labels`: integers of shape (N,) or (N, 1), or one-hot rows. `outputs`: predicted labels (N,),
    sigmoid probabilities (N, 1), or scores (N, K) of which the highest wins. Samples that share a
    value in `groups` (copies, frames of one video) are not independent, which widens the intervals.
    """

    def __init__(
        self,
        labels: ArrayLike,
        outputs: ArrayLike,
        class_names: Sequence[str],
        groups: ArrayLike | None = None,
    ) -> None:
        self.class_names = [str(name) for name in class_names]
        classes = len(self.class_names)
        labels, outputs = np.asarray(labels), np.asarray(outputs)
        if len(labels) != len(outputs) or not len(labels):
            raise ValueError(f"Got {len(labels)} labels and {len(outputs)} predictions to score.")
        if labels.ndim == 2 and labels.shape[1] > 1:
            labels = labels.argmax(axis=1)
        self.labels = _indices(labels.ravel(), classes)
        if outputs.ndim == 1 and outputs.dtype.kind in "iub":
            outputs = np.eye(classes)[_indices(outputs, classes)]
        self.scores = class_scores(outputs)
        if self.scores.shape[1:] != (classes,):
            raise ValueError(f"Outputs of shape {outputs.shape} do not fit {classes} class names.")
        if np.isnan(self.scores).any():
            raise ValueError("The outputs hold NaN, so they cannot be scored. Train again.")
        self.predicted = self.scores.argmax(axis=1)
        self.correct = self.predicted == self.labels
        self._groups = np.arange(len(labels)) if groups is None else np.asarray(groups)

        self.confusion = np.zeros((classes, classes), int)  # rows: true, columns: predicted
        np.add.at(self.confusion, (self.labels, self.predicted), 1)
        hits, answers = self.confusion.diagonal(), self.confusion.sum(axis=0)
        self.support = self.confusion.sum(axis=1)
        self.precision = hits / np.maximum(answers, 1)
        self.recall = hits / np.maximum(self.support, 1)
        self.f1 = 2 * hits / np.maximum(answers + self.support, 1)
        self.accuracy = float(self.correct.mean())
        self.balanced_accuracy = float(self.recall[self.support > 0].mean())

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the accuracy."""
        return self._interval(np.ones(len(self.labels)))

    @property
    def balanced_interval(self) -> tuple[float, float]:
        """The 95% interval of the balanced accuracy, which the rarest classes dominate."""
        return self._interval(1 / self.support[self.labels])

    def _interval(self, weights: NDArray) -> tuple[float, float]:
        weights = weights / weights.sum()
        share = min(1.0, float(weights @ self.correct))
        group = np.unique(self._groups, return_inverse=True)[1]
        samples = 1 / (weights**2).sum()  # what unequal weights leave of the sample
        if self.correct.all() or not self.correct.any():
            # Nothing shows how alike a group's members are, so each group counts once.
            return wilson_interval(share, 1 / (np.bincount(group, weights) ** 2).sum())
        variance = (np.bincount(group, weights * (self.correct - share)) ** 2).sum()
        return wilson_interval(share, min(samples, share * (1 - share) / max(variance, 1e-12)))

    def top_k(self, k: int) -> float:
        """The share of samples whose class is among the `k` highest scores; ties go by order."""
        best = np.argsort(-self.scores.astype(float), axis=1, kind="stable")[:, :k]
        return float((best == self.labels[:, None]).any(axis=1).mean())

    @property
    def most_confused(self) -> tuple[str, str, int] | None:
        """(true class, predicted class, count) of the commonest error, or None without errors."""
        errors = self.confusion - np.diag(self.confusion.diagonal())
        true, predicted = np.unravel_index(errors.argmax(), errors.shape)
        count = int(errors[true, predicted])
        return (self.class_names[true], self.class_names[predicted], count) if count else None

    def headline(self) -> str:
        """The accuracy, its interval and the balanced accuracy, in one line."""
        return headline(self.as_dict())

    def class_table(self) -> str:
        """Precision, recall and F1 of each class, for printing."""
        return table_of_classes(self.as_dict())

    def confusion_table(self) -> str:
        """The confusion matrix, for printing."""
        rows = [[name, *row] for name, row in zip(self.class_names, self.confusion, strict=True)]
        return text_table(["true \\ predicted", *self.class_names], rows)

    def as_dict(self) -> dict[str, Any]:
        """Every score as plain numbers, ready for JSON."""
        return {
            "samples": len(self.labels),
            "accuracy": self.accuracy,
            "interval": list(self.interval),
            "balanced_accuracy": self.balanced_accuracy,
            "balanced_interval": list(self.balanced_interval),
            "top_2_accuracy": self.top_k(2),
            "macro_f1": float(self.f1[self.support > 0].mean()),
            "classes": {
                name: {
                    "precision": float(self.precision[label]),
                    "recall": float(self.recall[label]),
                    "f1": float(self.f1[label]),
                    "samples": int(self.support[label]),
                }
                for label, name in enumerate(self.class_names)
            },
            "confusion": self.confusion.tolist(),
            "most_confused": self.most_confused and list(self.most_confused),
        }


def headline(scores: dict[str, Any]) -> str:
    """`Evaluation.headline`, from the scores that `as_dict` gave."""
    (low, high), accuracy, samples = scores["interval"], scores["accuracy"], scores["samples"]
    return (
        f"accuracy {accuracy:.3f} (95% interval {low:.3f} to {high:.3f}, "
        f"{round(accuracy * samples)} of {samples}), "
        f"balanced accuracy {scores['balanced_accuracy']:.3f}"
    )


def table_of_classes(scores: dict[str, Any]) -> str:
    """`Evaluation.class_table`, from the scores that `as_dict` gave."""
    rows = [
        [name, *(f"{one[key]:.3f}" for key in ("precision", "recall", "f1")), one["samples"]]
        for name, one in scores["classes"].items()
    ]
    return text_table(["class", "precision", "recall", "F1", "samples"], rows)


def _indices(labels: NDArray, classes: int) -> NDArray:
    strangers = labels[~np.isin(labels, np.arange(classes))]
    if len(strangers):
        raise ValueError(
            f"Label {strangers[0]} names no class; the labels run from 0 to {classes - 1}."
        )
    return labels.astype(int)
