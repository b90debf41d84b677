"""The loss that a model is trained on: one for each output, weighted, plus the penalties."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from minidl import losses
from minidl.layer import Array, Backward
from minidl.losses import Loss
from minidl.support.tagged import Deferred, Output
from minidl.support.trees import leaves, map_leaves
from minidl.training.checks.losses import check_gradient, check_losses

NO_LABELS = "There are no labels: pass y, or a dataset of (x, y) batches."


class Scored(NamedTuple):
    """The loss of one batch."""

    total: float
    parts: list[float | None]  # each output's own, before its weight
    backward: Callable[..., list[Any]]  # gives the gradient of the total at each output


class Objective:
    """`loss` and `loss_weights` are one for all of the outputs `names`, or a list, or a dict."""

    def __init__(self, names: list[str], loss: Any, loss_weights: Any = None) -> None:
        self.names = names
        self.losses: list[Loss | None] = for_each_output(names, as_losses(loss), "loss")
        given = for_each_output(names, loss_weights, "loss_weights")
        self.factors = [1.0 if one is None else float(one) for one in given]

    def __call__(
        self, labels: Any, outputs: Sequence[Array], weights: Any = None, penalties: Any = ()
    ) -> Scored:
        """Score the `outputs`. There is an array of `labels` for each, and maybe of `weights`."""
        total, parts, backs = float(sum(penalties)), [], []
        rows = zip(self.losses, self.factors, self.listed(labels), outputs, strict=True)
        for (loss, factor, y, out), weight in zip(rows, self.listed(weights), strict=True):
            part, back = _mean_loss(loss, y, out, weight) if loss else (None, lambda _: None)
            total += factor * (part or 0)
            parts.append(part)
            backs.append((back, factor))
        return Scored(
            total, parts, lambda dtotal=1: [back(factor * dtotal) for back, factor in backs]
        )

    def listed(self, arrays: Any) -> list[Any]:
        """A batch holds one array for one output, and a list for several."""
        return arrays if isinstance(arrays, list) else [arrays] * len(self.names)


def _mean_loss(loss: Loss, y: Array, out: Array, weights: Array | None) -> tuple[float, Backward]:
    """Σ weight · loss / count, and its gradient at `out` for a factor on it."""
    if y is None:
        raise ValueError(NO_LABELS)
    if weights is not None and weights.ndim > 1:
        return _by_position(loss, y, out, weights)
    each, backward = loss.forward(y, out)
    check_losses(loss, each, out)
    shares = shares_of(len(each), weights, out.dtype)
    return float(each.dot(shares)), lambda factor: check_gradient(
        loss, backward(shares * factor), out
    )


def shares_of(count: int, weights: Array | None, dtype: Any) -> Array:
    """How much each sample's loss counts in that of the batch."""
    shares = np.empty(count, dtype)
    shares[:] = 1 / count
    if weights is not None:
        shares *= weights
    return shares


def _by_position(loss: Loss, y: Array, out: Any, weights: Array) -> tuple[float, Backward]:
    """With a weight for each pixel, each pixel counts as a sample."""
    if weights.shape not in (positions := out.shape[:-1], (*positions, 1)):
        raise ValueError(
            f"sample_weight needs one finite number for each sample, or for each of the positions "
            f"{positions}; got shape {weights.shape}."
        )
    loss.targets(y, np.asarray(out))  # a refusal names the shapes as they were given
    rows = (weights.size, -1)
    logits = None if out.logits is None else out.logits.reshape(rows)
    flat = Output.of(out.reshape(rows), out.activation, logits, out.compile_loss)
    mean, back = _mean_loss(loss, y.reshape(rows), flat, weights.ravel())

    def backward(factor: Array) -> Any:
        if not isinstance(d := back(factor), Deferred):
            return d.reshape(out.shape)
        return Deferred(
            lambda: np.reshape(np.asarray(d), out.shape), d.by_logits.reshape(out.shape)
        )

    return mean, backward


def as_losses(given: Any) -> Any:
    """The `loss` argument of `compile`, with a Loss in the place of each name or function."""
    made = map_leaves(lambda one: None if one is None else losses.get(one), given)
    for loss in leaves(made, Loss):
        if loss.reduction != Loss.reduction:
            raise ValueError(
                f"{type(loss).__name__} does not support reduction={loss.reduction!r} in compile, "
                "which trains on the mean. Call it inside a loss function of your own."
            )
    return made


def for_each_output(names: list[str], given: Any, what: str) -> list[Any]:
    """One thing for each output: the same for all, those of a list, or those that a dict names."""
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in names]:
            raise ValueError(f"{what} names {unknown[0]!r}, but the outputs are named {names}.")
        return [given.get(name) for name in names]
    if not isinstance(given, list | tuple):
        return [given] * len(names)
    if len(given) != len(names):
        raise ValueError(f"{what} has {len(given)} entries, for the {len(names)} outputs {names}.")
    return list(given)
