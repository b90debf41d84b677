"""What goes round every loss's formula: labels put in form, and the ways to call it."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minidl import ops
from minidl.layer import Array, Backward, Symbol
from minidl.losses import traced
from minidl.losses.pairing import check_pairing
from minidl.ops.operation import Operation, Result
from minidl.support.arguments import is_built_in, one_of
from minidl.support.labels import aligned
from minidl.support.tagged import Output
from minidl.support.tensor import Number
from minidl.support.trees import leaves

MEAN = "sum_over_batch_size"
Forward = Callable[[Any, Array, Array], tuple[Array, Backward]]


def complete(kind: Any) -> None:
    """Give a subclass of Loss a `forward` that takes the labels as a script has them."""
    if vars(kind).keys() & {"call", "__call__"} and "forward" not in vars(kind):
        kind.forward, kind.targets, kind.is_traced = traced.forward, _as_given, True
    elif "forward" in vars(kind):
        kind.is_traced = False
    if "forward" in vars(kind):
        kind.forward = _with_targets(kind.forward)


def _with_targets(forward: Forward) -> Forward:
    @functools.wraps(forward)
    def outermost(loss: Any, y_true: Any, y_pred: Any) -> tuple[Array, Backward]:
        if type(loss).forward is not outermost:  # a subclass has been here already
            return forward(loss, y_true, y_pred)
        outputs = _fractions(y_pred)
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
    return aligned(y_true, y_pred).astype(y_pred.dtype)


def reduction_of(options: dict[str, Any]) -> str:
    """Take `reduction` out of a loss's options."""
    given = options.pop("reduction", MEAN) or "none"
    return MEAN if given in ("mean", "auto") else one_of("reduction", given, MEAN, "sum", "none")


def reduction_config(loss: Any) -> dict[str, Any]:
    return {} if loss.reduction == MEAN else {"reduction": loss.reduction}


def unreduced(loss: Any, y_true: Any, y_pred: Any) -> Any:
    """The `forward` that `loss` has or inherits, as an operation on arrays or symbols.

    A built-in loss reduces only the last axis, as Keras's do. A learner's scores whole samples.
    """
    if loss.is_traced:  # its own `call` has come here through `super()`
        kinds: Any = type(loss).__mro__
        loss = copy.copy(loss)
        loss.__class__ = next(one for one in kinds if not one.is_traced)
    built_in = is_built_in(type(loss).forward)

    def formula(y_true: Any, y_pred: Any) -> Result:
        outputs, labels = _fractions(np.atleast_1d(y_pred)), np.asarray(y_true)
        if not built_in:
            each, back = loss.forward(labels, outputs)
            return each, lambda dy: (None, back(dy))
        rows = outputs.reshape(-1, outputs.shape[-1])
        loss.targets(labels, outputs)
        each, back = loss.forward(labels.reshape(len(rows), -1), rows)

        def backward(dy: Array) -> tuple[Array | None, Array]:
            """The labels may be learnt too, as a teacher's or an encoder's outputs are."""
            d = back(dy.ravel()).reshape(outputs.shape)
            if labels.size != outputs.size:  # class numbers
                return None, d
            by_labels = _label_slopes(loss, outputs) * dy[..., None] if is_entropy else -d
            return by_labels.reshape(labels.shape), d

        return each.reshape(outputs.shape[:-1]), backward

    formula.__name__, is_entropy = loss.name, hasattr(loss, "of_logits")
    return Operation(formula)(y_true, y_pred if leaves(y_pred, Symbol) else np.asarray(y_pred))


def _label_slopes(loss: Any, outputs: Array) -> Array:
    """A cross-entropy's derivative by its labels: −log p, or for two classes, −logit / count."""
    binary, logits = loss.activation == "sigmoid", outputs
    if not loss.from_logits:
        p = np.clip(outputs, 1e-7, 1 - 1e-7)
        logits = np.log(p / (1 - p) if binary else p)
    slopes = logits / logits.shape[-1] if binary else ops.log_softmax.formula(logits)[0]
    return (loss.label_smoothing - 1) * slopes


def reduced(loss: Any, y_true: Any, y_pred: Any, sample_weight: Any) -> Any:
    """The weighted losses, reduced: a number, or inside a traced function, a symbol for one."""
    symbolic = leaves((y_true, y_pred, sample_weight), Symbol)
    if symbolic:
        each = loss.call(y_true, y_pred)
    elif loss.reduction == MEAN and np.ndim(sample_weight) < 2 and not loss.is_traced:
        each = loss.forward(y_true, y_pred)[0]
    else:
        outputs = _fractions(y_pred)
        each = loss.call(_as_given(loss, np.asarray(y_true), outputs), outputs)
    if sample_weight is not None:  # its axes are the first ones of the losses
        weights = ops.convert_to_tensor(sample_weight)
        while weights.ndim > max(ops.ndim(each), 1):
            weights = ops.squeeze(weights, -1)
        each = each * weights[(..., *[None] * (ops.ndim(each) - weights.ndim))]
    if loss.reduction == "none":
        return each
    total = ops.sum(each) if loss.reduction == "sum" else ops.mean(each)
    return total if symbolic else Number(total)


def _fractions(y_pred: Any) -> Array:
    outputs = np.asarray(y_pred)
    return outputs if outputs.dtype.kind == "f" else outputs.astype(float)
