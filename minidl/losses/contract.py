"""What goes round every loss's formula: labels put in form, and the ways to call it."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minidl import ops
from minidl.layer import Array, Backward, Symbol
from minidl.layers import Lambda
from minidl.losses.pairing import check_pairing
from minidl.ops.operation import Operation, Result
from minidl.support.tagged import Output
from minidl.support.tensor import Number
from minidl.support.trees import leaves

Forward = Callable[[Any, Array, Array], tuple[Array, Backward]]


def complete(kind: Any) -> None:
    """Give a subclass of Loss a `forward` that takes the labels as a script has them."""
    if "call" in vars(kind) and "forward" not in vars(kind):
        kind.forward, kind.targets = _from_call, _as_given
    if "forward" in vars(kind):
        kind.forward = _with_targets(kind.forward)


def _with_targets(forward: Forward) -> Forward:
    @functools.wraps(forward)
    def outermost(loss: Any, y_true: Any, y_pred: Any) -> tuple[Array, Backward]:
        if type(loss).forward is not outermost:  # a subclass has been here already
            return forward(loss, y_true, y_pred)
        outputs = np.asarray(y_pred)
        outputs = outputs if outputs.dtype.kind == "f" else outputs.astype(float)
        if isinstance(y_pred, Output):
            check_pairing(loss, y_pred.activation, outputs.shape[-1])
            loss = y_pred.compile_loss(loss) if y_pred.compile_loss else loss
        targets = loss.targets(np.asarray(y_true), outputs)
        wants_logits = isinstance(y_pred, Output) and hasattr(loss, "of_logits")
        losses, backward = forward(loss, targets, y_pred if wants_logits else outputs)
        return losses, lambda dlosses: backward(np.asarray(dlosses, outputs.dtype))

    return outermost


def _as_given(loss: Any, y_true: Array, y_pred: Array) -> Array:
    """As in Keras, only a last axis of size 1 is added or taken away."""
    if (*y_true.shape, 1) == y_pred.shape or y_true.shape == (*y_pred.shape, 1):
        y_true = y_true.reshape(y_pred.shape)
    return y_true.astype(y_pred.dtype)


def _from_call(loss: Any, y_true: Array, y_pred: Array) -> tuple[Array, Backward]:
    """Trace `call`. Its result is averaged for each sample; a single number is shared by all."""

    def for_each_sample(pair: list[Any]) -> Any:
        value = ops.convert_to_tensor(loss.call(*pair))
        if not value.shape or value.shape[0] is not None:
            return ops.broadcast_to(ops.mean(value), ops.shape(pair[1])[:1])
        return ops.mean(value, tuple(range(1, len(value.shape))))

    settings = {name: one for name, one in vars(loss).items() if isinstance(one, int | float)}
    if vars(loss).get("_traced", [None])[0] != (state := (settings, y_pred.dtype)):
        loss._traced = state, Lambda(for_each_sample, name=loss.name, dtype=y_pred.dtype)
    losses, backward = loss._traced[1].forward((y_true, y_pred), False)
    return losses, lambda dlosses: backward(dlosses)[1]


def by_row(loss: Any, y_true: Any, y_pred: Any) -> Any:
    """`loss` with only the last axis reduced: on arrays, or as an operation on symbols."""

    def formula(y_true: Any, y_pred: Any) -> Result:
        outputs = np.atleast_1d(y_pred)
        outputs = outputs if outputs.dtype.kind == "f" else outputs.astype(float)
        rows = outputs.reshape(-1, outputs.shape[-1])
        loss.targets(labels := np.asarray(y_true), outputs)
        each, back = loss.forward(labels.reshape(len(rows), -1), rows)
        return each.reshape(outputs.shape[:-1]), lambda dy: _both(back(dy.ravel()), outputs, labels)

    def _both(d: Array, outputs: Array, labels: Array) -> tuple[Array | None, Array]:
        """The errors depend on y_pred − y_true, and an autoencoder may learn both."""
        d = d.reshape(outputs.shape)
        return None if hasattr(loss, "of_logits") else -d.reshape(labels.shape), d

    formula.__name__ = loss.name
    return Operation(formula)(y_true, y_pred if leaves(y_pred, Symbol) else np.asarray(y_pred))


def mean_loss(loss: Any, y_true: Any, y_pred: Any, sample_weight: Any) -> Any:
    """Σ weight · loss / batch size: a number, or inside a traced function, a symbol for one."""
    if leaves((y_true, y_pred), Symbol):
        each = loss.call(y_true, y_pred) if hasattr(loss, "call") else by_row(loss, y_true, y_pred)
        return ops.mean(each if sample_weight is None else each * sample_weight)
    each, _ = loss.forward(y_true, y_pred)
    return Number(np.mean(each if sample_weight is None else each * np.ravel(sample_weight)))
