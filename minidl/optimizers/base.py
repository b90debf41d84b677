"""What every optimizer does round its rule: clipping, weight decay, and keeping state."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from minidl.layer import Array, Weight
from minidl.support.arguments import Configurable, refuse_unsupported


class Optimizer(Configurable):
    """Subclass this and write `update`; `slot_count` arrays of zeros are kept for each weight."""

    slot_count = 0

    def __init__(
        self,
        learning_rate: float,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        name: str | None = None,
        **options: Any,
    ) -> None:
        refuse_unsupported(type(self).__name__, options)
        limits = [limit for limit in (clipnorm, clipvalue, global_clipnorm) if limit is not None]
        if len(limits) > 1 or any(limit <= 0 for limit in limits):
            raise ValueError("Set at most one of clipnorm, clipvalue and global_clipnorm, above 0.")
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.clipnorm, self.clipvalue, self.global_clipnorm = clipnorm, clipvalue, global_clipnorm
        self.name = name or type(self).__name__.lower()
        self.iterations = 0
        self.state: dict[Weight, list[Array]] = {}
        self._undecayed: tuple[list[Weight], list[str]] = ([], [])

    @property
    def learning_rate(self) -> float:
        """The size of a step. Set it at any time."""
        return self._learning_rate

    @learning_rate.setter
    def learning_rate(self, rate: Any) -> None:
        number = np.asarray(rate)
        if number.ndim or number.dtype.kind not in "iuf" or not 0 <= number < math.inf:
            raise ValueError(
                f"learning_rate must be a number, 0 or more; got {rate!r}. To change it during "
                "training, use callbacks.LearningRateScheduler."
            )
        self._learning_rate = float(number)

    def update(self, w: Array, g: Array, *slots: Array) -> Array:
        """Return the new value of w, and change the slots in place."""
        raise NotImplementedError

    def build(self, variables: Sequence[Weight]) -> None:
        """Make the slots now, instead of at the first step, so that `load_weights` fills them."""
        for weight in variables:
            self.slots(weight)

    def slots(self, weight: Weight) -> list[Array]:
        """The arrays kept for `weight` from step to step."""
        if weight not in self.state:
            self.state[weight] = [
                np.zeros(weight.shape, weight.value.dtype) for _ in range(self.slot_count)
            ]
        slots = self.state[weight]
        if slots and slots[0].dtype != weight.value.dtype:  # `astype` has converted the model
            slots[:] = [slot.astype(weight.value.dtype) for slot in slots]
        return slots

    def step(self, weights: Sequence[Weight], kernel: Callable[..., Array] | None = None) -> None:
        """Clip, decay and update each weight by its `grad`, then clear that for the next step.

        A compiled `kernel` stands in for `update`, and does the clearing as it goes.
        """
        self._clip([_gradient(weight) for weight in weights])
        self.iterations += 1
        for weight in weights:
            w = weight.value
            if self.weight_decay and self._decays(weight):
                w = w - w * float(self.learning_rate * self.weight_decay)
            if kernel:
                weight.value = kernel(w, weight.grad, *self.slots(weight))
            else:  # a copy, since `w -= ...` would spoil the weights that `fit` may go back to
                weight.value = self.update(w.copy(), weight.grad, *self.slots(weight))
                weight.grad.fill(0)

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Weight]]) -> None:
        """Take one step with gradients from elsewhere."""
        pairs = list(grads_and_vars)
        for gradient, weight in pairs:
            weight.grad[...] = np.reshape(gradient, weight.shape)
        self.step([weight for _, weight in pairs])

    def exclude_from_weight_decay(
        self, var_list: Sequence[Weight] = (), var_names: Sequence[str] = ()
    ) -> None:
        """Spare these weights, and those whose name matches a pattern such as "bias"."""
        self._undecayed = (list(var_list), list(var_names))

    def _decays(self, weight: Weight) -> bool:
        spared, patterns = self._undecayed
        return weight not in spared and not any(re.search(p, weight.name) for p in patterns)

    def _clip(self, gradients: list[Array]) -> None:
        if self.clipvalue:
            for g in gradients:
                np.clip(g, -self.clipvalue, self.clipvalue, out=g)
        if limit := self.clipnorm or self.global_clipnorm:
            norms = [math.sqrt(np.square(g, dtype=float).sum()) for g in gradients]
            together = math.hypot(*norms)
            for g, norm in zip(gradients, norms, strict=True):
                g *= limit / max(norm if self.clipnorm else together, limit)


def _gradient(weight: Weight) -> Array:
    """`weight.grad`, laid out as the value is, even if a layer put another array in its place."""
    g, w = weight.grad, weight.value
    if g.shape != w.shape:
        raise ValueError(f"{weight!r} was given a gradient of shape {g.shape}. Add to it with +=.")
    if g.dtype != w.dtype or not g.flags.carray:
        weight.grad = np.array(g, w.dtype, order="C")
    return weight.grad
