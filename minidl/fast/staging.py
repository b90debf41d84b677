"""Running the frozen stretches of a program a few samples at a time, so that they stay in cache.

Early layers have large images and few weights, late ones the reverse. So a stretch is cut into
stages, each taking as many samples at once as its largest value allows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from minidl.backprop import Program, Step
from minidl.fast import buffers
from minidl.fast.step import no_gradient
from minidl.layer import Array, Backward, Symbol

CACHED = 1 << 20  # how many float32 values a stage's largest array may hold


class Stage:
    """Steps with one input and one output, which treat each sample by itself and never go back."""

    def __init__(self, steps: Sequence[Step], samples: int) -> None:
        self.program = Program(steps[0].inputs[:1], tuple(steps), (steps[-1].output,), {})
        self.samples = samples

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        (output,) = self.program.outputs
        if len(x) < 2 * self.samples:
            return self.program.run([x])[0][output], no_gradient
        y = buffers.empty((len(x), *output.shape[1:]))
        for start in range(0, len(x), self.samples):
            some = slice(start, start + self.samples)
            y[some] = self.program.run([x[some]])[0][output]
        return y, no_gradient


def staged(program: Program, may_split: Callable[[Step], bool]) -> Program:
    """`program`, with runs of the steps that `may_split` a batch gathered into stages."""
    last_read = {value: at for at, step in enumerate(program.steps) for value in step.inputs}
    last_read |= dict.fromkeys((*program.outputs, *program.watched), len(program.steps))
    steps: list[Step] = []
    while len(program.steps) > (done := sum(map(_length, steps))):
        ends = _ends(program.steps, done, last_read, may_split)
        if not ends:
            steps.append(program.steps[done])
            continue
        run = program.steps[done : ends[-1]]
        samples = _samples(run)
        # Stop early where larger groups become possible, and the value to hand over is small.
        for end in ends[:-1]:
            rest = program.steps[end : ends[-1]]
            small = 4 * _size(program.steps[end - 1].output) * _samples(rest) <= max(CACHED, 1)
            if small and _samples(rest) >= 2 * samples:
                run = program.steps[done:end]
                break
        steps.append(Step(Stage(run, samples), run[0].inputs[:1], run[-1].output, False))
    return replace(program, steps=tuple(steps))


def _ends(
    steps: Sequence[Step],
    first: int,
    last_read: dict[Symbol, int],
    may_split: Callable[[Step], bool],
) -> list[int]:
    """Where a stage from `first` could end: at each point that only one of its values outlives."""
    source, inside, ends = steps[first].inputs[0], set[Symbol](), []
    for at in range(first, len(steps)):
        step = steps[at]
        if not may_split(step) or not inside.union([source]).issuperset(step.inputs):
            break
        inside = {value for value in inside if last_read.get(value, 0) > at}
        if not inside:
            ends.append(at + 1)
        inside.add(step.output)
    return ends


def _length(step: Step) -> int:
    return len(step.layer.program.steps) if isinstance(step.layer, Stage) else 1


def _size(value: Symbol) -> int:
    return math.prod(value.shape[1:])


def _samples(steps: Sequence[Step]) -> int:
    """How many samples fit: a power of two, so that the usual batches divide evenly."""
    largest = max(_size(step.output) for step in steps)
    return 1 << max((CACHED // largest).bit_length() - 1, 0)
