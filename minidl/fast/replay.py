"""Running a stretch of compiled steps with no Python between their kernels.

After a few runs on one shape of input, the stretch records the kernels that its steps launch. From
then on, one compiled call launches them all, and another does so for the backward pass.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from minidl import layers
from minidl.fast.runtime import buffers
from minidl.fast.runtime.playback import Playback
from minidl.fast.runtime.recording import Recording, current
from minidl.fast.runtime.tape import Unrepeatable
from minidl.fast.staging import Stage, Stretch, ends_from, last_reads
from minidl.fast.steps import convolution, elementwise, pooling, rearranging, tokens, winograd
from minidl.fast.steps.base import no_gradient
from minidl.fast.steps.narrow import Narrow
from minidl.fast.steps.normalization import Normalize
from minidl.fast.steps.other_convolutions import Transposed
from minidl.fast.steps.rectifiers import Rectify
from minidl.fast.steps.squeeze_excite import SqueezeExcite
from minidl.graph.backprop import Instruction, Program
from minidl.graph.values import values_of
from minidl.layer import Array, Backward, Symbol
from minidl.optimizers.clipping import gradient_of

FIRST = 4  # the run that is recorded; if that fails, then the 8th, the 16th...
SHAPES = 64  # how many shapes of input a stretch keeps count of

# A step may be listed if the shapes and its layers' settings decide all that it launches, and if
# only kernels touch the values, apart from what it hands to `recording.drawn` and `effect`.
BOTH_WAYS = (
    *(convolution.Convolution, convolution.PooledConvolution, Normalize, pooling.Pool, Rectify),
    *(elementwise.Activate, elementwise.Residual, elementwise.Drop, rearranging.Border),
    *(winograd.Winograd, winograd.PooledWinograd, Narrow, Transposed),
    *(rearranging.Join, tokens.Project, tokens.Softmax, layers.Flatten, layers.Reshape),
)
FORWARD_ONLY = (
    *(convolution.Depthwise, pooling.GlobalAverage, elementwise.Gate, SqueezeExcite),
    tokens.NormalizeRows,
)


def may_replay(one: Instruction, program: Program) -> bool:
    """Types match exactly, so a subclass does not inherit the permission."""
    step = one.layer
    if any(value.dtype != "float32" for value in one.inputs):
        return False
    if type(step) is elementwise.Rescale:
        return step.is_by_constants
    if type(step) is pooling.GlobalAverage and _readers(one.inputs[0], program) == 1:
        return True  # with several, its gradient is quicker to add as a view that NumPy makes
    forward_only = type(step) in FORWARD_ONLY and one.output not in program.needs_gradient
    return forward_only or type(step) in BOTH_WAYS


def _readers(value: Symbol, program: Program) -> int:
    count = 0
    for one in program.instructions:
        inside = isinstance(one.layer, Stretch)
        count += _readers(value, one.layer.program) if inside else one.inputs.count(value)
    return count


def is_due(runs: int) -> bool:
    """Whether the run with this number is to be recorded."""
    return runs >= FIRST and runs.bit_count() == 1


class Replayed(Stretch):
    """Steps that `may_replay`. The results are those of running them, bit for bit."""

    def __init__(self, whole: Program, steps: Sequence[Instruction]) -> None:
        super().__init__(whole, steps)
        self.goes_backward = self.result in whole.needs_gradient
        learning = (layer for layer in self.layers if getattr(layer, "trainable", False))
        self.learners = list(dict.fromkeys(w for layer in learning for w in layer.weights))
        self.playbacks: dict[Any, Playback] = {}
        self._runs = Counter[Any]()

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        x = as_input(x)
        key = x.shape, x.dtype
        if current.get():  # it is part of something larger, which is being recorded
            return self._step_by_step(x)
        if playback := self.playbacks.get(key):
            (y,), kept = playback.forward(self._given(x))
            if not self.goes_backward:
                return y, no_gradient
            return y, lambda dy: next(iter(playback.backward(kept, self._given_back(x, dy))), None)
        if len(self._runs) > SHAPES:
            self._runs, self.playbacks = Counter(), {}
        self._runs[key] += 1
        if is_due(self._runs[key]):
            return self._record(key, x.copy())  # a copy shares its memory with nothing else
        return self._step_by_step(x)

    def _step_by_step(self, x: Array) -> tuple[Array, Backward]:
        y, back = self.run(x)
        return y, lambda dy: back(_as_floats(dy))

    def _given(self, x: Array) -> list[Array]:
        return [x, *values_of(self.weights)]

    def _given_back(self, x: Array, dy: Array) -> list[Array]:
        return [_as_floats(dy), *self._given(x), *map(gradient_of, self.learners)]

    def _record(self, key: Any, x: Array) -> tuple[Array, Backward]:
        recording = Recording()
        with recording.phase(self._given(x)):
            y, back = self.run(x)

        def keep(*results: Any) -> None:
            with suppress(Unrepeatable):
                self.playbacks[key] = Playback(recording, *results)
                buffers.forget()  # a replay borrows a few large blocks, in the place of these

        def backward(dy: Array) -> Array | None:
            given = self._given_back(x, dy.copy())
            with recording.phase(given):
                dx = back(given[0])
            keep([y], [] if dx is None else [dx])
            return dx

        if not self.goes_backward:
            keep([y])
        return y, backward


def as_input(x: Array) -> Array:
    """x as the first step's kernel reads it: bytes or float32, in C order."""
    return np.ascontiguousarray(x, None if x.dtype == np.uint8 else np.float32)


def _as_floats(dy: Array) -> Array:
    return np.ascontiguousarray(dy, np.float32)


def replayed(program: Program) -> Program:
    """`program`, with each run of steps that may be replayed as one instruction, in stages too."""
    last_read, steps, done = last_reads(program), list[Instruction](), 0
    allowed = partial(may_replay, program=program)
    while done < len(program.instructions):
        ends = ends_from(program.instructions, done, last_read, allowed)
        run = program.instructions[done : max(ends, default=done + 1)]
        done += len(run)
        if isinstance(stage := run[0].layer, Stage):
            stage.program = replayed(stage.program)
        steps += [Replayed(program, run).instruction()] if run[1:] else run
    return replace(program, instructions=tuple(steps))


def whole(program: Program, x: Array) -> Callable[[Array], Array] | None:
    """The output for inputs like x, if one replay that has been recorded is all of `program`."""
    if len(program.instructions) > 1 or len(program.inputs) > 1 or len(program.outputs) > 1:
        return None
    step = program.instructions[0].layer
    if isinstance(step, Stage) and not step.splits(len(x)):
        return whole(step.program, x)
    key = x.shape, x.dtype if x.dtype == np.uint8 else np.dtype(np.float32)
    if not isinstance(step, Replayed) or not (playback := step.playbacks.get(key)):
        return None
    weights = step.weights
    return lambda x: playback.forward([as_input(x), *values_of(weights)])[0][0]
