"""The running means of the loss and the metrics, which a loop shows and hands to its callbacks."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minidl import losses, metrics
from minidl.layer import Array
from minidl.metrics import Metric
from minidl.training.objective import Objective, Scored, for_each_output

_ACCURACY = ("accuracy", "acc")


def checked_metrics(given: Any) -> Any:
    """The `metrics` argument of `compile`: a list or a dict, with unknown names refused."""
    if isinstance(given, Mapping):
        return {name: checked_metrics(one) for name, one in given.items()}
    listed = _listed(given)
    for one in listed:
        checked_metrics(one) if isinstance(one, list | tuple) else one is None or _name(one)
    return listed


def metrics_by_output(names: list[str], given: Any) -> list[list[Any]]:
    """As in Keras, a model with several outputs takes an entry for each."""
    if len(names) == 1 and not isinstance(given, Mapping):
        given = [[one for entry in given for one in _listed(entry)]]
    elif len(given) == 1 and not isinstance(given, Mapping):
        given = list(given) * len(names)
    found = [_listed(one) for one in for_each_output(names, given or None, "metrics")]
    for labels in ([_name(one) for one in wanted] for wanted in found):
        if len({"loss", *labels}) <= len(labels):
            raise ValueError(f"Each metric needs its own name, set with name=; got {labels}.")
    return found


class Scores:
    """The means over the batches seen so far. With several outputs, each has its own too."""

    def __init__(self, objective: Objective, wanted: Any) -> None:
        self._objective, names = objective, objective.names
        self._wanted = metrics_by_output(names, wanted)
        self._prefixes = [f"{name}_" if len(names) > 1 else "" for name in names]
        parts = (f"{one}loss" for one, loss in zip(self._prefixes, objective.losses) if loss)  # noqa: B905
        self._totals = dict.fromkeys(["loss", *parts], 0.0)
        self._metrics: list[tuple[int, Metric]] = []
        self.count = 0

    def names(self) -> list[str]:
        pairs = zip(self._prefixes, self._wanted, strict=True)
        return [*self._totals, *(prefix + _name(one) for prefix, ones in pairs for one in ones)]

    def add(self, scored: Scored, labels: Any, outputs: Sequence[Array]) -> None:
        labels, outputs = self._objective.listed(labels), list(map(np.asarray, outputs))
        if not self.count:
            self._metrics = [
                (at, self._fresh(one, self._objective.losses[at], labels[at], outputs[at]))
                for at, wanted in enumerate(self._wanted)
                for one in wanted
            ]
        parts = (part for part in scored.parts if part is not None)
        for name, loss in zip(self._totals, (scored.total, *parts), strict=False):
            self._totals[name] += loss * len(outputs[0])
        self.count += len(outputs[0])
        for at, metric in self._metrics:
            try:
                metric.update_state(labels[at], outputs[at])
            except ValueError as error:
                raise ValueError(
                    f"The metric {metric.name!r} cannot score labels of shape {labels[at].shape} "
                    f"against outputs of shape {outputs[at].shape}. The Sparse metrics take class "
                    'numbers, the other Categorical ones take one-hot labels, and "accuracy" takes '
                    "either."
                ) from error

    @staticmethod
    def _fresh(wanted: Any, loss: Any, y: Array | None, outputs: Array) -> Metric:
        """A metric at zero. As in Keras, the shapes decide what "accuracy" means."""
        if y is None:
            raise ValueError(f"The metric {_name(wanted)!r} has no labels to score.")
        if wanted not in _ACCURACY:
            metric = copy.copy(metrics.get(wanted))
            metric.reset_state()
            return metric
        if outputs.shape[-1] == 1:
            logits = isinstance(loss, losses.BinaryCrossentropy) and loss.from_logits
            return metrics.BinaryAccuracy(wanted, threshold=0.0 if logits else 0.5)
        if y.shape == outputs.shape:
            return metrics.CategoricalAccuracy(wanted)
        return metrics.SparseCategoricalAccuracy(wanted)

    def logs(self) -> dict[str, float]:
        means = {name: total / self.count for name, total in self._totals.items()}
        scores = {self._prefixes[at] + one.name: float(one.result()) for at, one in self._metrics}
        return means | scores


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given] if given else []


def _name(metric: Any) -> str:
    return metric if metric in _ACCURACY else metrics.get(metric).name
