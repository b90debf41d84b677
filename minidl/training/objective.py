"""A loss and metrics paired with the way a model ends, refusing pairs that cannot learn."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from minidl import losses, metrics
from minidl.graph.backprop import Arrays, Program
from minidl.layer import Array, Backward, Symbol
from minidl.layers import Activation, Dense, Softmax
from minidl.losses import Crossentropy, Loss
from minidl.metrics import Metric


def ending(program: Program) -> tuple[str | None, Symbol]:
    """The activation that makes the output ("linear" for a bare Dense), and its input."""
    output = program.outputs[0]
    for step in program.steps:
        if step.output is output and isinstance(step.layer, Dense):
            return "linear", output
        if step.output is output and type(step.layer) in (Activation, Softmax):
            return cast(Activation | Softmax, step.layer).activation, step.inputs[0]
    return None, output


class Objective:
    """Scores the output of one lowered program with `loss`."""

    def __init__(self, loss: Loss, program: Program) -> None:
        if len(program.outputs) != 1:
            raise ValueError(f"A loss needs one output; this model has {len(program.outputs)}.")
        self.loss, self.output = loss, program.outputs[0]
        self.source = self.output
        self._forward: Callable[[Array, Array], tuple[Array, Backward]] = loss.forward
        activation, logits = ending(program)
        categorical = "softmax" in (activation, getattr(loss, "activation", None))
        if categorical and self.output.shape[-1] == 1:
            raise ValueError(
                "A softmax or categorical loss over one unit always gives 1, so nothing can be "
                'learnt. For two classes use Dense(1, activation="sigmoid") with '
                'loss="binary_crossentropy".'
            )
        if isinstance(loss, Crossentropy):
            _check_pairing(loss, activation)
            if activation == loss.activation and type(loss).forward is Crossentropy.forward:
                self.source, self._forward = logits, loss.of_logits

    def __call__(self, values: Arrays, y: Array, weights: Array | None) -> tuple[float, Arrays]:
        """The mean loss, and its gradient: the start of the backward pass."""
        scored = values[self.source]
        each, backward = self._forward(self.loss.targets(y, scored), scored)
        if np.shape(each) != scored.shape[:1]:
            raise ValueError(
                f"{type(self.loss).__name__} must give one loss for each sample, of shape "
                f"{scored.shape[:1]}; got {np.shape(each)}."
            )
        shares = np.full(len(each), 1 / len(each), scored.dtype)
        if weights is not None:
            shares *= weights
        gradient = np.asarray(backward(shares), scored.dtype)
        if gradient.shape != scored.shape:
            raise ValueError(
                f"The backward pass of {type(self.loss).__name__} gave shape {gradient.shape}, not "
                f"{scored.shape}."
            )
        return float(each.dot(shares)), {self.source: gradient}


def _check_pairing(loss: Crossentropy, activation: str | None) -> None:
    name = type(loss).__name__
    if loss.from_logits and activation in ("sigmoid", "softmax"):
        raise ValueError(
            f"The model ends in {activation}, so it gives probabilities, but {name} was told "
            f"from_logits=True. Remove from_logits=True, or remove the {activation}."
        )
    if not loss.from_logits and activation in ("linear", "relu", "tanh", "silu"):
        raise ValueError(
            f"{name} needs probabilities, but the model's last activation is {activation}. End in "
            f'activation="{loss.activation}", or in none and pass from_logits=True.'
        )


def checked_metrics(given: Any) -> list[str | Metric]:
    """The `metrics` argument of `compile` as a list, with unknown names refused."""
    listed = list(given) if isinstance(given, list | tuple) else [given] if given else []
    names = [one if one in ("accuracy", "acc") else metrics.get(one).name for one in listed]
    if len({"loss", *names}) <= len(names):
        raise ValueError(f"Each metric needs its own name, set with name=; got {names}.")
    return listed


class Scores:
    """The mean loss and metrics of the batches seen so far."""

    def __init__(self, loss: Loss, wanted: Sequence[str | Metric]) -> None:
        self._loss, self._wanted = loss, wanted
        self._metrics: list[Metric] = []
        self._total, self.count = 0.0, 0

    def add(self, loss: float, y: Array, outputs: Array) -> None:
        if not self.count:
            self._metrics = [self._fresh(one, y, outputs) for one in self._wanted]
        self._total += loss * len(y)
        self.count += len(y)
        for metric in self._metrics:
            try:
                metric.update_state(y, outputs)
            except ValueError as error:
                raise ValueError(
                    f"The metric {metric.name!r} cannot score labels of shape {y.shape} against "
                    f"outputs of shape {outputs.shape}. The Sparse metrics take class numbers, the "
                    'other Categorical ones take one-hot labels, and "accuracy" takes either.'
                ) from error

    def _fresh(self, wanted: str | Metric, y: Array, outputs: Array) -> Metric:
        """A metric at zero. As in Keras, the shapes decide what "accuracy" means."""
        if wanted not in ("accuracy", "acc"):
            metric = copy.copy(metrics.get(wanted))
            metric.reset_state()
            return metric
        name = str(wanted)
        if outputs.shape[-1] == 1:
            logits = isinstance(self._loss, losses.BinaryCrossentropy) and self._loss.from_logits
            return metrics.BinaryAccuracy(name, threshold=0.0 if logits else 0.5)
        if y.shape == outputs.shape:
            return metrics.CategoricalAccuracy(name)
        return metrics.SparseCategoricalAccuracy(name)

    def logs(self) -> dict[str, float]:
        return {"loss": self._total / self.count} | {m.name: m.result() for m in self._metrics}
