"""`forward` for a loss that is written with `minidl.ops`.

It is traced for each batch size, so it may cut the batch into pairs or triplets.
"""

from typing import Any

import numpy as np

from minidl import ops
from minidl.graph.backprop import differentiable
from minidl.graph.programs import AsLayer
from minidl.layer import Array, Backward, Layer
from minidl.support.arguments import is_built_in
from minidl.support.changes import differs, snapshot


class _Scoring(Layer):
    """The loss as a layer. Its result is averaged for each sample, or else shared by all."""

    def __init__(self, loss: Any, dtype: Any) -> None:
        super().__init__(name=loss.name, dtype=dtype)
        self.loss = loss

    def call(self, y_true: Any, y_pred: Any) -> Any:  # type: ignore[override]
        own_call = not is_built_in(type(self.loss).__call__)
        value = ops.convert_to_tensor((self.loss if own_call else self.loss.call)(y_true, y_pred))
        if value.shape[:1] != y_pred.shape[:1]:
            return ops.broadcast_to(ops.mean(value), y_pred.shape[:1])
        return ops.mean(value, tuple(range(1, len(value.shape))))

    def __repr__(self) -> str:
        return f"The loss {self.name!r}"


class _Programs:
    """One loss's programs by shape, for the settings that it had. A copy starts with none."""

    def __init__(self, settings: Any = None) -> None:
        self.seen, self.by_shape = snapshot(settings), dict[Any, AsLayer]()

    def __reduce__(self) -> Any:
        return _Programs, ()


def forward(loss: Any, y_true: Array, y_pred: Array) -> tuple[Array, Backward]:
    settings = dict(vars(loss))
    kept = settings.pop("_programs", None)
    if kept is None or differs(settings, kept.seen) or len(kept.by_shape) >= 64:
        kept = loss._programs = _Programs(settings)
    if (key := (y_true.shape, y_pred.shape, y_pred.dtype)) not in kept.by_shape:
        program = _Scoring(loss, y_pred.dtype).lower([y_true.shape, y_pred.shape])
        kept.by_shape[key] = AsLayer(differentiable(program, program.inputs[1:]), program.inputs)
    scoring = kept.by_shape[key]
    losses, back = scoring.forward((y_true, y_pred))

    def backward(dlosses: Array) -> Array:
        """A frozen model that the loss uses, such as a critic, keeps the gradients that it had."""
        frozen = (
            one for one in scoring.program.instructions if one.owner and not one.owner.trainable
        )
        grads = {weight: weight.grad for one in frozen for weight in one.layer.weights}
        try:
            for weight, grad in grads.items():
                weight.grad = np.zeros_like(grad)
            return back(dlosses)[1]
        finally:
            for weight, grad in grads.items():
                weight.grad = grad

    return losses, backward
