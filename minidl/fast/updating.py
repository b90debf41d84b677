"""An optimizer's kernel on all the weights of a step: launched one by one, and then replayed."""

import itertools
import math
import operator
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

_FLOAT32 = np.dtype(np.float32)
_latest: WeakKeyDictionary[Optimizer, "Updates"] = WeakKeyDictionary()


class Updates:
    """How one optimizer moves some weights. Their new values lie side by side in one block."""

    def __init__(self, optimizer: Optimizer, weights: Sequence[Weight]) -> None:
        self.weights, self._shapes = list(weights), [weight.shape for weight in weights]
        self._slots = [optimizer.slots(weight) for weight in weights]
        self.state = self._state(optimizer)
        self._decays = self._which_decay(optimizer)
        lines = (-(-math.prod(shape) // 16) for shape in self._shapes)  # each starts a cache line
        *self._offsets, self._bytes = itertools.accumulate((64 * n for n in lines), initial=0)
        self._runs = 0
        self._playback: Playback | None = None

    def _state(self, optimizer: Optimizer) -> list[Array]:
        """The arrays that the kernels change in place: the gradients, and then the slots."""
        kept = optimizer.state
        slots = [slot for weight in self.weights for slot in kept.get(weight, ())]
        return [weight.grad for weight in self.weights] + slots

    def _which_decay(self, optimizer: Optimizer) -> list[bool]:
        return list(map(optimizer.decays, self.weights)) if optimizer.weight_decay else []

    def fit(self, optimizer: Optimizer, weights: Sequence[Weight]) -> bool:
        """Whether these are still the weights, their gradients and their slots."""
        return (
            _same(weights, self.weights)
            and _same(self._state(optimizer), self.state)
            and self._which_decay(optimizer) == self._decays
        )

    def launch(self, kernel: Kernel, numbers: Array) -> Array:
        """Returns the block of new values."""
        block = buffers.empty((self._bytes // 4,))
        rows = zip(self.weights, self._slots, self._parts(block), strict=True)
        for at, (weight, slots, new) in enumerate(rows):
            tasks = tasks_for(new.size, new.size, 1 << 12)
            state, decays = (NOTHING, NOTHING, *slots)[-2:], bool(self._decays) and self._decays[at]
            kernel(tasks, tasks, weight.value, weight.grad, *state, numbers, int(decays), new)
        return block

    def _parts(self, block: Array) -> list[Array]:
        places = zip(self._shapes, self._offsets, strict=True)
        return [np.ndarray(shape, _FLOAT32, block, offset) for shape, offset in places]

    def finish(self, block: Array) -> None:
        """Give the weights their new values."""
        hand_over(self.weights, self._parts(block))

    def move(self, optimizer: Optimizer) -> None:
        """One step for every weight."""
        kernel, numbers = rule_of(optimizer)
        given = [numbers, *values_of(self.weights), *self.state]
        self._runs += 1
        if not self._playback and replay.is_due(self._runs):
            with suppress(Unrepeatable):
                recording = Recording(rehearsal=True)
                with recording.phase(given):
                    block = self.launch(kernel, numbers)
                self._playback = Playback(recording, [block])
        if self._playback:
            self.finish(self._playback.forward(given)[0][0])
        else:
            self.finish(self.launch(kernel, numbers))


def _same(these: Sequence[object], those: Sequence[object]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def rule_of(optimizer: Optimizer) -> tuple[Kernel, Array]:
    """The optimizer's kernel, and its numbers for the step that is under way."""
    kernel, numbers = UPDATES[type(optimizer)](optimizer)
    decay = optimizer.learning_rate * optimizer.weight_decay if optimizer.weight_decay else 0.0
    return kernel, np.array((decay, *numbers), _FLOAT32)


def updates_for(optimizer: Optimizer, weights: Sequence[Weight]) -> Updates | None:
    """None if no kernel stands in for this optimizer, or if an array is not as kernels need it."""
    if (known := _latest.get(optimizer)) and known.fit(optimizer, weights):
        return known
    if type(optimizer) not in UPDATES:
        return None
    for weight in weights:
        for array in (weight.grad, *optimizer.slots(weight)):
            if array.dtype != _FLOAT32 or array.shape != weight.shape or not array.flags.carray:
                return None
    _latest[optimizer] = updates = Updates(optimizer, weights)
    return updates


def move(optimizer: Optimizer, weights: Sequence[Weight]) -> bool:
    """Stands in for `Optimizer.move`. Returns whether it could."""
    if updates := updates_for(optimizer, weights):
        updates.move(optimizer)
    return bool(updates)
