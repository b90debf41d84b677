"""Backpropagation: run a list of steps, then run their backward functions in reverse."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from minidl.layer import Array, Backward, Layer, Symbol

Arrays = dict[Symbol, Array]


class Operation(Protocol):
    """Anything that keeps the layer contract."""

    def forward(self, x: Any, training: bool) -> tuple[Any, Backward]: ...


@dataclass(frozen=True, eq=False)
class Step:
    """One `forward` call: which values it reads, which it makes, and in which mode."""

    layer: Operation
    inputs: tuple[Symbol, ...]
    output: Symbol
    training: bool


@dataclass(frozen=True)
class Program:
    """A model as a flat list of steps, each after those that it reads."""

    inputs: tuple[Symbol, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Symbol, ...]
    made_by: dict[Layer, Symbol]  # the output of each layer's first call
    watched: frozenset[Symbol] = field(default_factory=frozenset)  # hand these back too
    needs_gradient: frozenset[Symbol] = field(default_factory=frozenset)
    add: Callable[[Array, Array], Array] = operator.add

    @cached_property
    def _finished_after(self) -> list[list[Symbol]]:
        """For each step, the values that nothing after it reads."""
        last_reader = {value: at for at, step in enumerate(self.steps) for value in step.inputs}
        finished: list[list[Symbol]] = [[] for _ in self.steps]
        for value, at in last_reader.items():
            if value not in self.outputs and value not in self.watched:
                finished[at].append(value)
        return finished

    def run(self, inputs: Sequence[Array]) -> tuple[Arrays, Callable[[Arrays], Arrays]]:
        """Return the outputs and watched values, and a function that goes backward, once.

        Give that function the loss's gradient at one or more values. It adds to the weights'
        gradients, and returns the gradients at the watched values.
        """
        values = dict(zip(self.inputs, inputs, strict=True))
        tape: list[tuple[Step, Backward]] = []
        for step, finished in zip(self.steps, self._finished_after, strict=True):
            x = tuple([values[value] for value in step.inputs])
            values[step.output], back = step.layer.forward(x if len(x) > 1 else x[0], step.training)
            if step.output in self.needs_gradient:
                tape.append((step, back))
            del x, back  # arrays are freed as soon as nothing refers to them
            for value in finished:
                del values[value]

        def backward(gradients: Arrays) -> Arrays:
            while tape:
                step, back = tape.pop()
                if step.output not in gradients:
                    continue
                dx = back(gradients[step.output])
                if step.output not in self.watched:
                    del gradients[step.output]
                for value, d in zip(
                    step.inputs, dx if len(step.inputs) > 1 else (dx,), strict=True
                ):
                    if value in self.needs_gradient:  # where paths meet, their gradients add
                        gradients[value] = (
                            self.add(gradients[value], d) if value in gradients else d
                        )
            return gradients

        return values, backward


def downstream(steps: Sequence[Step], sources: set[Symbol]) -> frozenset[Symbol]:
    """`sources`, and every value computed from one: the only places that a gradient must reach."""
    reached = set(sources)
    for step in steps:
        if not reached.isdisjoint(step.inputs):
            reached.add(step.output)
    return frozenset(reached)
