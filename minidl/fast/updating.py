"""An optimizer's kernel on all the weights of a step: launched one by one, and then replayed."""

from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from minidl.fast import replay
from minidl.fast.kernels.channelwise import NOTHING
from minidl.fast.rules import UPDATES
from minidl.fast.runtime import buffers
from minidl.fast.runtime.playback import Playback
from minidl.fast.runtime.recording import Recording
from minidl.fast.runtime.tape import Unrepeatable
from minidl.fast.runtime.threads import Kernel, tasks_for
from minidl.graph.values import hand_over, values_of
from minidl.layer import Array, Weight
from minidl.optimizers import Optimizer
from minidl.support.changes import same_objects

_FLOAT32 = np.dtype(np.float32)
_latest: WeakKeyDictionary[Optimizer, "Updates"] = WeakKeyDictionary()


class Updates:
    """How one optimizer moves some weights.

    It holds no weight, since one may lead back to the optimizer, which would then never be freed.
    """

    def __init__(self, optimizer: Optimizer, weights: Sequence[Weight]) -> None:
        self._slots = [optimizer.slots(weight) for weight in weights]
        self.state, self._decays = _state(optimizer, weights), _which_decay(optimizer, weights)
        self._runs = 0
        self._playback: Playback | None = None

    def still_suit(self, optimizer: Optimizer, weights: Sequence[Weight]) -> bool:
        """Whether the gradients and slots are the same arrays, and the same weights decay."""
        return (
            same_objects(_state(optimizer, weights), self.state)
            and _which_decay(optimizer, weights) == self._decays
        )

    def launch(self, kernel: Kernel, numbers: Array, weights: Sequence[Weight]) -> list[Array]:
        """The new values. Each has its own memory, so a script that keeps one keeps no others."""
        values = [buffers.empty(weight.shape) for weight in weights]
        for at, (weight, slots, new) in enumerate(zip(weights, self._slots, values, strict=True)):
            tasks = tasks_for(new.size, new.size, 1 << 12)
            state, decays = (NOTHING, NOTHING, *slots)[-2:], bool(self._decays) and self._decays[at]
            kernel(tasks, tasks, weight.value, weight.grad, *state, numbers, int(decays), new)
        return values

    def move(self, optimizer: Optimizer, weights: Sequence[Weight]) -> None:
        """One step for every weight."""
        kernel, numbers = rule_of(optimizer)
        given = [numbers, *values_of(weights), *self.state]
        self._runs += 1
        if not self._playback and replay.is_due(self._runs):
            with suppress(Unrepeatable):
                recording = Recording(rehearsal=True)
                with recording.phase(given):
                    values = self.launch(kernel, numbers, weights)
                self._playback = Playback(recording, values)
        if self._playback:
            hand_over(weights, self._playback.forward(given)[0])
        else:
            hand_over(weights, self.launch(kernel, numbers, weights))


def _state(optimizer: Optimizer, weights: Sequence[Weight]) -> list[Array]:
    """The arrays that the kernels change in place: the gradients, and then the slots."""
    kept = optimizer.state
    slots = [slot for weight in weights for slot in kept.get(weight, ())]
    return [weight.grad for weight in weights] + slots


def _which_decay(optimizer: Optimizer, weights: Sequence[Weight]) -> list[bool]:
    return list(map(optimizer.decays, weights)) if optimizer.weight_decay else []


def rule_of(optimizer: Optimizer) -> tuple[Kernel, Array]:
    """The optimizer's kernel, and its numbers for the step that is under way."""
    kernel, numbers = UPDATES[type(optimizer)](optimizer)
    decay = optimizer.learning_rate * optimizer.weight_decay if optimizer.weight_decay else 0.0
    return kernel, np.array((decay, *numbers), _FLOAT32)


def updates_for(optimizer: Optimizer, weights: Sequence[Weight]) -> Updates | None:
    """None if no kernel stands in for this optimizer, or if an array is not as kernels need it."""
    if type(optimizer) not in UPDATES or "update" in vars(optimizer):
        return None
    if (known := _latest.get(optimizer)) and known.still_suit(optimizer, weights):
        return known
    for weight in weights:
        if len(slots := optimizer.slots(weight)) != optimizer.slot_count:
            return None
        for array in (weight.grad, *slots):
            if array.dtype != _FLOAT32 or array.shape != weight.shape or not array.flags.carray:
                return None
    _latest[optimizer] = updates = Updates(optimizer, weights)
    return updates


def move(optimizer: Optimizer, weights: Sequence[Weight]) -> bool:
    """Stands in for `Optimizer.move`. Returns whether it could."""
    if updates := updates_for(optimizer, weights):
        updates.move(optimizer, weights)
    return bool(updates)
