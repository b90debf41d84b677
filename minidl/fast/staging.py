"""Running stretches of a program a few samples at a time, so that their values stay in cache.

Early layers have large images and few weights, late ones the reverse. So a stretch is cut into
stages, each taking as many samples at once as its largest value allows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from minidl.fast.kernels.summing import copy_into
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import THREADS
from minidl.fast.steps.base import Compiled, weights_unchanged
from minidl.graph.backprop import Instruction, Program
from minidl.layer import Array, Backward, Symbol, Weight

CACHED = 1_200_000  # how many float32 values a stage's largest array may hold
STREAMED = 12_000_000  # weights that are far too many to stay in cache


class Stretch:
    """Steps with one input and one output, as a program of their own."""

    def __init__(self, whole: Program, steps: Sequence[Instruction]) -> None:
        self.source, self.result = steps[0].inputs[0], steps[-1].output
        ends = {"inputs": (self.source,), "outputs": (self.result,), "watched": frozenset()}
        self.program = replace(whole, instructions=tuple(steps), **ends)  # type: ignore[arg-type]
        self.layers, self.weights = layers_of(steps), weights_of(steps)

    def instruction(self) -> Instruction:
        return Instruction(self, (self.source,), self.result, False)

    def run(self, x: Array) -> tuple[Array, Backward]:
        if len(self.program.instructions) == 1:  # a stage that is replayed whole
            return self.program.instructions[0].layer.forward(x, False)
        values, back = self.program.run([x])
        return values[self.result], lambda dy: back({self.result: dy}).get(self.source)


def layers_of(steps: Sequence[Instruction]) -> list[Any]:
    """The layers that the compiled steps among these stand in for."""
    chains = (step.layer.chain for step in steps if isinstance(step.layer, Compiled))
    return [site.layer for chain in chains for site in chain]


def weights_of(steps: Sequence[Instruction]) -> list[Weight]:
    """The weights that those read. An attribute may hold one that belongs to another layer."""
    held = (one for layer in layers_of(steps) for one in (*layer.weights, *vars(layer).values()))
    return list(dict.fromkeys(one for one in held if isinstance(one, Weight)))


class Stage(Stretch):
    """Steps that treat each sample by itself."""

    def __init__(self, whole: Program, steps: Sequence[Instruction]) -> None:
        super().__init__(whole, steps)
        self.samples = _samples(steps)
        if self.result in whole.needs_gradient:
            # Each group has the weights' gradients to add up, and some backward kernels give each
            # thread whole samples.
            self.samples = max(2 * self.samples, THREADS)
        if _weight_count(steps) > STREAMED:
            self.samples *= 4  # each group reads them all from memory again

    def splits(self, batch: int) -> bool:
        return batch >= 2 * self.samples

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        if not self.splits(len(x)):
            return self.run(x)
        shape, y = x.shape, buffers.empty((len(x), *self.result.shape[1:]))
        groups = [slice(start, start + self.samples) for start in range(0, len(x), self.samples)]
        backs = []
        with weights_unchanged():
            for group in groups:
                part, back = self.run(x[group])
                copy_into(y[group], part)
                backs.append(back)

        def backward(dy: Array) -> Array | None:
            dx = buffers.empty(shape) if self.source in self.program.needs_gradient else None
            for group in reversed(groups):  # the weights' gradients add up over the groups
                part = backs.pop()(dy[group])
                if dx is not None:
                    copy_into(dx[group], part)
            return dx

        return y, backward


def staged(program: Program, may_split: Callable[[Instruction], bool]) -> Program:
    """`program`, with runs of the steps that `may_split` a batch gathered into stages."""
    last_read = last_reads(program)
    steps: list[Instruction] = []
    done = 0
    while done < len(program.instructions):
        run = _next_run(
            program.instructions, done, ends_from(program.instructions, done, last_read, may_split)
        )
        done += len(run)
        # Gathering the groups copies the result, which has to be small beside what is saved.
        if run[1:] and sum(_size(step.output) for step in run) >= 4 * _size(run[-1].output):
            steps.append(Stage(program, run).instruction())
        else:
            steps += run
    return replace(program, instructions=tuple(steps))


def last_reads(program: Program) -> dict[Symbol, int]:
    """The number of the last instruction that reads each value. Results outlive them all."""
    last_read = {value: at for at, step in enumerate(program.instructions) for value in step.inputs}
    return last_read | dict.fromkeys(
        (*program.outputs, *program.watched, *program.penalties), len(program.instructions)
    )


def ends_from(
    steps: Sequence[Instruction],
    first: int,
    last_read: dict[Symbol, int],
    allowed: Callable[[Instruction], bool],
) -> list[int]:
    """Where a stretch from `first` could end: wherever just one of its values lives on."""
    source, inside, ends = steps[first].inputs[:1], set[Symbol](), []
    for at in range(first, len(steps)):
        step = steps[at]
        if not allowed(step) or not inside.union(source).issuperset(step.inputs):
            break
        inside = {value for value in inside if last_read.get(value, 0) > at}
        if not inside:
            ends.append(at + 1)
        inside.add(step.output)
    return ends


def _next_run(steps: Sequence[Instruction], first: int, ends: list[int]) -> Sequence[Instruction]:
    """Up to the first end after which larger groups fit and the value to hand over is small."""
    *earlier, last = ends or [first + 1]
    samples = _samples(steps[first:last])
    for end in earlier:
        later = _samples(steps[end:last])
        handed = later * _size(steps[end - 1].output)
        is_streamed = _weight_count([steps[end]]) > STREAMED  # so it should see as many as it can
        if later >= 2 * samples and (4 * handed <= CACHED or is_streamed):
            return steps[first:end]
    # Many weights call for large groups. Early steps that have few of them are spared that.
    if _weight_count(steps[first:last]) > STREAMED:
        light = (end for end in earlier if _weight_count(steps[first:end]) <= 2 * CACHED)
        end = max(light, default=first + 1)
        if _largest(steps[end - 1 : last]) < _largest(steps[first:last]):
            return steps[first:end]
    return steps[first:last]


def _weight_count(steps: Sequence[Instruction]) -> int:
    return sum(weight.value.size for weight in weights_of(steps))


def _size(value: Symbol) -> int:
    return math.prod(size or 1 for size in value.shape[1:])


def _largest(steps: Sequence[Instruction]) -> int:
    return max(_size(step.output) for step in steps)


def _samples(steps: Sequence[Instruction]) -> int:
    return samples_in_cache(_largest(steps))


def samples_in_cache(size: int) -> int:
    """How many samples of `size` values fit: a power of two, which divides the usual batches."""
    return 1 << max((CACHED // size).bit_length() - 1, 0)
