"""A classifier's training step in one compiled call: forward, loss, backward and update.

The kernels are those that the four parts launch when they are called in turn, so the weights come
out the same, bit for bit.
"""

import math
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
from minidl.fast.staging import Stretch, weights_of
from minidl.fast.updating import Updates, rule_of, updates_for
from minidl.graph.backprop import Instruction, Program
from minidl.graph.values import values_of
from minidl.layer import Array, Symbol, Weight
from minidl.optimizers import Optimizer


class WholeSteps:
    """Finds the step for a program with one output, made from `logits` by `activation`."""

    def __init__(self, program: Program, activation: str | None, logits: Symbol | None) -> None:
        self._program, self._ending = program, (activation, logits)
        steps = list(_steps_in(program))
        self._weights = weights_of(steps)
        self._most_samples = 0
        if not program.penalties and all(replay.may_replay(one, program) for one in steps):
            each = sum(4 * math.prod(one.output.shape[1:]) for one in steps)
            self._most_samples = LARGEST // 4 // each  # gradients and scratch take room as well
        self.known: dict[Any, WholeStep] = {}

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
        if not (step := self.known.get(key)) or step.updates is not updates:
            if len(self.known) > replay.SHAPES:
                self.known = {}
            read = list(dict.fromkeys([*self._weights, *weights]))
            step = self.known[key] = WholeStep(self._program, len(x), read, logits, terms, updates)
        return step


class WholeStep:
    """The step for one loss and one optimizer, on batches of one size and dtype."""

    def __init__(
        self, program: Program, samples: int, weights: list[Weight], logits: Symbol, terms: Terms,
        updates: Updates,
    ) -> None:  # fmt: skip
        self._program, self._weights, self._logits, self._terms = program, weights, logits, terms
        self.updates, self._runs = updates, 0
        self.like_outputs = np.empty((samples, *logits.shape[1:]), np.float32)
        self.playback: Playback | None = None

    def take(
        self, optimizer: Optimizer, x: Array, targets: Array, shares: Array
    ) -> list[Array] | None:
        """The outputs and each sample's loss. None means that no step was taken."""
        self._runs += 1
        if not (self.playback or replay.is_due(self._runs)):
            return None
        optimizer.iterations += 1
        optimizer.stepping, taken = True, False
        try:
            kernel, numbers = rule_of(optimizer)
            given = [replay.as_input(x), targets, shares, numbers, *values_of(self._weights)]
            given += self.updates.state
            if not self.playback:
                self._record(kernel, given)
                return None
            (*results, block), _ = self.playback.forward(given)
            self.updates.finish(block)
            taken = True
            return results
        except IndexError:  # a kernel stopped, as the loss's does at a value that is not finite
            return None
        finally:
            optimizer.stepping = False
            optimizer.iterations -= not taken

    def _record(self, kernel: Any, given: list[Array]) -> None:
        (x, targets, shares, numbers), recording = given[:4], Recording(rehearsal=True)
        with recording.phase(given):
            values, walk_back = self._program.run([x])
            losses, slopes = self._terms(targets, values[self._logits], shares)
            walk_back({self._logits: slopes})
            block = self.updates.launch(kernel, numbers)
        with suppress(Unrepeatable):
            results = [values[self._program.outputs[0]], losses.ravel(), block]
            self.playback = Playback(recording, results)
            buffers.forget()  # a replay borrows one large block, in the place of these


def _steps_in(program: Program) -> Iterator[Instruction]:
    """The program's instructions, with those of its stages and stretches in their places."""
    for one in program.instructions:
        yield from _steps_in(one.layer.program) if isinstance(one.layer, Stretch) else [one]
