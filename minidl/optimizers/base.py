"""What every optimizer does round its rule: clipping, weight decay, and keeping state."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from minidl.layer import Array, Weight
from minidl.optimizers import schedules
from minidl.optimizers.clipping import check_limits, clip, each_once, gradient_of, set_gradients
from minidl.optimizers.stand_ins import may_be_compiled
from minidl.support.arguments import Configurable, refuse_unsupported
from minidl.support.arrays import zeros_like


class Optimizer(Configurable):
    """Subclass this and write `update`; `slot_count` arrays of zeros are kept for each weight."""

    slot_count = 0
    learning_rate: Any = schedules.LearningRate()  # a number, or this step's value of a schedule
    lr = learning_rate  # its name in Keras 2
    schedule: schedules.LearningRateSchedule | None = None
    stepping = False

    def __init__(
        self,
        learning_rate: Any,
        weight_decay: float | None = None,
        clipnorm: float | None = None,
        clipvalue: float | None = None,
        global_clipnorm: float | None = None,
        name: str | None = None,
        **options: Any,
    ) -> None:
        refuse_unsupported(type(self).__name__, options)
        check_limits(clipnorm, clipvalue, global_clipnorm)
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.clipnorm, self.clipvalue, self.global_clipnorm = clipnorm, clipvalue, global_clipnorm
        self.name = name or type(self).__name__.lower()
        self.iterations = 0
        self.state: dict[Weight, list[Array]] = {}
        self._undecayed: tuple[list[Weight], list[str]] = ([], [])

    def update(self, w: Array, g: Array, *slots: Array) -> Array:
        """Return the new value of w, and change the slots in place."""
        raise NotImplementedError

    def step(self, weights: Iterable[Weight]) -> None:
        """Clip, decay and update each weight by its `grad`, then clear that for the next step."""
        weights = each_once(weights)
        clip(self, [gradient_of(weight) for weight in weights])
        self.iterations += 1
        self.stepping = True
        try:
            self.move(weights)
        finally:
            self.stepping = False

    @may_be_compiled
    def move(self, weights: list[Weight]) -> None:
        for weight in weights:
            w = weight.value.copy()  # `w -= ...` must not spoil what `fit` may have to go back to
            if self.weight_decay and self.decays(weight):
                w = w - w * float(self.learning_rate * self.weight_decay)
            weight.value = self.update(w, weight.grad, *self.slots(weight))
            weight.grad.fill(0)

    def slots(self, weight: Weight) -> list[Array]:
        """The arrays kept for `weight` from step to step."""
        if weight not in self.state:
            self.state[weight] = [zeros_like(weight.value) for _ in range(self.slot_count)]
        slots = self.state[weight]
        if slots and slots[0].dtype != weight.value.dtype:  # `astype` has converted the model
            slots[:] = [slot.astype(weight.dtype) for slot in slots]
        return slots

    def build(self, variables: Sequence[Weight]) -> None:
        """Make the slots now, instead of at the first step, so that `load_weights` fills them."""
        for weight in variables:
            self.slots(weight)

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Weight]]) -> None:
        """Take one step with gradients from elsewhere."""
        self.step(weights := set_gradients(grads_and_vars))
        for weight in weights:
            if weight.on_applied:
                weight.on_applied()

    def apply(self, grads: Sequence[Any], trainable_variables: Sequence[Weight] = ()) -> None:
        """The same, from two lists. By default the weights are those that it was built for."""
        self.apply_gradients(zip(grads, trainable_variables or self.state, strict=True))

    def exclude_from_weight_decay(
        self, var_list: Sequence[Weight] = (), var_names: Sequence[str] = ()
    ) -> None:
        """Spare these weights, and those whose name matches a pattern such as "bias"."""
        self._undecayed = (list(var_list), list(var_names))

    def decays(self, weight: Weight) -> bool:
        spared, patterns = self._undecayed
        return weight not in spared and not any(re.search(p, weight.name) for p in patterns)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | ({"learning_rate": self.schedule} if self.schedule else {})
