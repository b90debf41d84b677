"""Metrics from the counts of right and wrong answers to a yes-or-no question.

Each output answers one such question: "yes" if it is above a threshold. The labels have the shape
of the outputs, so they are one-hot for several classes.
"""

from typing import Any, NamedTuple

import numpy as np

from minidl.layer import Array
from minidl.metrics.base import Metric, weights_for
from minidl.ops import sigmoid
from minidl.support import labels
from minidl.support.arguments import one_of, positive, refuse_unsupported
from minidl.support.tensor import Number, Tensor


class Counts(NamedTuple):
    """Each holds one count for each threshold."""

    true_positives: Array
    false_positives: Array
    true_negatives: Array
    false_negatives: Array

    @property
    def precision(self) -> Array:
        return _ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> Array:
        return _ratio(self.true_positives, self.true_positives + self.false_negatives)


class Confusion(Metric):
    """Keeps, for each label, a histogram of the outputs, with a bin between any two thresholds."""

    def __init__(self, thresholds: Any = None, name: str | None = None) -> None:
        self.thresholds = None if thresholds is None else np.asarray(thresholds, float).tolist()
        if thresholds is not None and not all(0 <= one <= 1 for one in np.ravel(thresholds)):
            raise ValueError(f"thresholds must be between 0 and 1; got {thresholds!r}.")
        self._cuts = np.ravel(self._levels()).astype(np.float32)
        self._histograms = np.zeros((2, len(self._cuts) + 1))
        super().__init__(name)

    def _levels(self) -> Any:
        return 0.5 if self.thresholds is None else self.thresholds

    def _questions(self, truth: Array, outputs: Array) -> tuple[Array, Array]:
        """The labels and outputs that count."""
        return truth, outputs

    def reset_state(self) -> None:
        self._histograms = np.zeros_like(self._histograms)

    def update_state(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        outputs = np.asarray(y_pred, np.float32)
        truth, outputs = self._questions(labels.binary(np.asarray(y_true), outputs) != 0, outputs)
        passed = np.searchsorted(np.sort(self._cuts), outputs)  # how many thresholds lie below
        bins = passed + truth * self._histograms.shape[1]
        weights = weights_for(bins.shape, sample_weight)
        found = np.bincount(
            bins.ravel(), None if weights is None else weights.ravel(), self._histograms.size
        )
        self._histograms += found.reshape(2, -1)

    def counts(self) -> Counts:
        """The four counts since `reset_state`."""
        running = self._histograms.cumsum(axis=1)
        refused = running[:, np.searchsorted(np.sort(self._cuts), self._cuts)]
        accepted = running[:, -1:] - refused
        return Counts(accepted[1], accepted[0], refused[0], refused[1])


class TruePositives(Confusion):
    """How many times "yes" was right."""

    def result(self) -> Any:
        return _one_or_several(self.counts().true_positives)


class FalsePositives(Confusion):
    """How many times "yes" was wrong."""

    def result(self) -> Any:
        return _one_or_several(self.counts().false_positives)


class TrueNegatives(Confusion):
    """How many times "no" was right."""

    def result(self) -> Any:
        return _one_or_several(self.counts().true_negatives)


class FalseNegatives(Confusion):
    """How many times "no" was wrong."""

    def result(self) -> Any:
        return _one_or_several(self.counts().false_negatives)


class Retrieval(Confusion):
    """With `top_k`, only a sample's k largest outputs can say "yes". `class_id` picks one class."""

    def __init__(
        self,
        thresholds: Any = None,
        top_k: int | None = None,
        class_id: int | None = None,
        name: str | None = None,
    ) -> None:
        self.top_k, self.class_id = None if top_k is None else positive("top_k", top_k), class_id
        super().__init__(thresholds, name)

    def _levels(self) -> Any:
        return -np.inf if self.top_k and self.thresholds is None else super()._levels()

    def _questions(self, truth: Array, outputs: Array) -> tuple[Array, Array]:
        if self.top_k:
            places = np.argsort(-outputs, kind="stable").argsort()
            outputs = np.where(places < self.top_k, outputs, -np.inf)
        if self.class_id is None:
            return truth, outputs
        if not 0 <= self.class_id < outputs.shape[-1]:
            raise ValueError(f"class_id={self.class_id} is not one of {outputs.shape[-1]} outputs.")
        return truth[..., [self.class_id]], outputs[..., [self.class_id]]


class Precision(Retrieval):
    """Of the times that the model said "yes", the share that were right."""

    def result(self) -> Any:
        return _one_or_several(self.counts().precision)


class Recall(Retrieval):
    """Of the labels that are "yes", the share that the model found."""

    def result(self) -> Any:
        return _one_or_several(self.counts().recall)


class AUC(Confusion):
    """The area under a curve that the threshold traces as it moves from 0 to 1.

    "ROC" is recall against the share of "no" labels that got a "yes": 0.5 for a guess, and 1 for a
    perfect model. "PR" is precision against recall.
    """

    def __init__(
        self,
        num_thresholds: int = 200,
        curve: str = "ROC",
        summation_method: str = "interpolation",
        name: str | None = None,
        *,
        thresholds: Any = None,
        from_logits: bool = False,
        **options: Any,
    ) -> None:
        refuse_unsupported("AUC", options)
        if not 1 < positive("num_thresholds", num_thresholds) <= 1_000_000:
            raise ValueError(f"num_thresholds must be from 2 to 1,000,000; got {num_thresholds}.")
        self.num_thresholds, self.from_logits = num_thresholds, from_logits
        self.curve = one_of("curve", str(curve).upper(), "ROC", "PR")
        self.summation_method = one_of("summation_method", summation_method, "interpolation")
        super().__init__(thresholds, name)

    def _levels(self) -> Any:
        even = np.linspace(0, 1, self.num_thresholds)[1:-1]
        return [-np.inf, *np.sort(even if self.thresholds is None else self.thresholds), np.inf]

    def _questions(self, truth: Array, outputs: Array) -> tuple[Array, Array]:
        if self.from_logits:
            return truth, sigmoid.formula(outputs)[0]
        if (outputs < 0).any() or (outputs > 1.001).any():
            raise ValueError("AUC needs outputs from 0 to 1. For logits, pass from_logits=True.")
        return truth, outputs

    def result(self) -> float:
        counts = self.counts()
        right, wrong = counts.true_positives, counts.false_positives
        if self.curve == "ROC":
            return Number(np.trapezoid(counts.recall[::-1], _ratio(wrong, wrong[0])[::-1]))
        # Between two thresholds it is the counts that change linearly, and not their ratio:
        # right = slope · said + intercept, so the integral of right / said has a logarithm.
        said = right + wrong
        slope = _ratio(np.diff(right), np.diff(said))
        intercept = right[1:] - slope * said[1:]
        growth = np.where(said[1:] > 0, _ratio(said[:-1], said[1:]), 1)
        return Number(_ratio(slope @ (intercept * np.log(growth) - np.diff(right)), right[0]))


def _ratio(part: Array, whole: Array) -> Array:
    """part / whole, or 0 where there is no whole."""
    return part / np.where(whole == 0, np.inf, whole)


def _one_or_several(values: Array) -> Any:
    return Number(values[0]) if len(values) == 1 else values.view(Tensor)
