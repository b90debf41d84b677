"""A classifier's training step in one compiled call: forward, loss, backward and update.

The kernels are those that the four parts launch when they are called in turn, so the weights come
out the same, bit for bit.
"""

import math
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from minidl.fast import replay
from minidl.fast.kernels.crossentropy import Terms
from minidl.fast.rules import OF_LOGITS
from minidl.fast.runtime import buffers
from minidl.fast.runtime.playback import LARGEST, Playback
from minidl.fast.runtime.recording import Recording
from minidl.fast.runtime.tape import Unrepeatable
from minidl.fast.runtime.threads import Kernel
from minidl.fast.staging import Stretch, layers_of, weights_of
from minidl.fast.updating import Updates, rule_of, updates_for
from minidl.graph.backprop import Instruction, Program
from minidl.graph.values import values_of
from minidl.layer import Array, Symbol, Weight
from minidl.layers import BatchNormalization
from minidl.optimizers import Optimizer


class WholeSteps:
    """Finds the step for a program with one output, made from `logits` by `activation`."""

    def __init__(self, program: Program, activation: str | None, logits: Symbol | None) -> None:
        self._program, self._ending = program, (activation, logits)
        steps = list(_steps_in(program))
        self._most_samples = 0
        if _may_replay_whole(program, steps):
            each = sum(4 * math.prod(one.output.shape[1:]) for one in steps)
            self._most_samples = LARGEST // 4 // each  # gradients and scratch take room as well
        self._known: dict[Any, WholeStep] = {}

    def __call__(
        self, x: Array, loss: Any, optimizer: Optimizer, weights: Sequence[Weight]
    ) -> "WholeStep | None":
        terms = OF_LOGITS.get(type(loss))
        clips = optimizer.clipvalue or optimizer.clipnorm or optimizer.global_clipnorm
        if not terms or clips or len(x) > self._most_samples:
            return None
        (activation, logits), output = self._ending, self._program.outputs[0]
        if loss.from_logits:
            logits = output
        elif activation != loss.activation:
            return None
        one_term = len(output.shape) == 2 and (loss.activation == "softmax" or output.shape[1] == 1)
        if logits is None or not one_term or not (updates := updates_for(optimizer, weights)):
            return None
        key = len(x), x.dtype, terms, logits
        if not (step := self._known.get(key)) or step.updates() is not updates:
            if len(self._known) > replay.SHAPES:
                self._known = {}
            step = WholeStep(self._program, len(x), list(weights), logits, terms, updates)
            self._known[key] = step
        return step


class WholeStep:
    """The step for one loss and one optimizer, on batches of one size and dtype."""

    def __init__(
        self, program: Program, samples: int, learning: list[Weight], logits: Symbol,
        terms: Terms, updates: Updates,
    ) -> None:  # fmt: skip
        self._program, self._learning, self._logits, self._terms = program, learning, logits, terms
        self._weights = list(dict.fromkeys([*weights_of(list(_steps_in(program))), *learning]))
        self.updates: Any = weakref.ref(updates)  # the slots must go when their optimizer does
        self._runs = 0
        self.like_outputs = np.empty((samples, *logits.shape[1:]), np.float32)
        self._playback: Playback | None = None

    def take(
        self, optimizer: Optimizer, x: Array, targets: Array, shares: Array
    ) -> list[Array] | None:
        """The outputs, each sample's loss, and the weights' new values; or None, for no step.

        The caller gives the weights those values, and counts the step in `optimizer.iterations`.
        """
        self._runs += 1
        if not (self._playback or replay.is_due(self._runs)):
            return None
        optimizer.iterations += 1
        optimizer.stepping = True
        try:
            kernel, numbers = rule_of(optimizer)
            given = [replay.as_input(x), targets, shares, numbers, *values_of(self._weights)]
            given += self.updates().state
            if not self._playback:
                self._record(kernel, given)
                return None
            return self._playback.forward(given)[0]
        except IndexError:  # a kernel stopped, as the loss's does at a value that is not finite
            return None
        finally:
            optimizer.stepping = False
            optimizer.iterations -= 1

    def _record(self, kernel: Kernel, given: list[Array]) -> None:
        (x, targets, shares, numbers), recording = given[:4], Recording(rehearsal=True)
        with recording.phase(given):
            values, walk_back = self._program.run([x])
            losses, slopes = self._terms(targets, values[self._logits], shares)
            walk_back({self._logits: slopes})
            updated = self.updates().launch(kernel, numbers, self._learning)
        with suppress(Unrepeatable):
            results = [values[self._program.outputs[0]], losses.ravel(), *updated]
            self._playback = Playback(recording, results)
            buffers.forget()  # a replay borrows one large block, in the place of these


def _may_replay_whole(program: Program, steps: list[Instruction]) -> bool:
    """A replay moves batch norm's averages last, too late for a second call that reads them."""
    norms = [layer for layer in layers_of(steps) if isinstance(layer, BatchNormalization)]
    if program.penalties or len(set(norms)) < len(norms):
        return False
    return all(replay.may_replay(one, program) for one in steps)


def _steps_in(program: Program) -> Iterator[Instruction]:
    """The program's instructions, with those of its stages and stretches in their places."""
    for one in program.instructions:
        yield from _steps_in(one.layer.program) if isinstance(one.layer, Stretch) else [one]
