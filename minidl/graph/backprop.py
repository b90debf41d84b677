"""Backpropagation: run a list of instructions, then run their backward functions in reverse."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from minidl.graph.symbols import Symbol
from minidl.ops.operation import Array, Backward

Arrays = dict[Symbol, Array]


@dataclass(frozen=True, eq=False)
class Instruction:
    """One `forward` call: which values it reads, which it makes, and in which mode."""

    layer: Any  # a layer, an operation, or a compiled step
    inputs: tuple[Symbol, ...]
    output: Symbol
    training: bool
    owner: Any = None  # the layer whose `call` it comes from


@dataclass(frozen=True)
class Program:
    """A model as a flat list of instructions, each after those whose output it reads."""

    inputs: tuple[Symbol, ...]
    instructions: tuple[Instruction, ...]
    outputs: tuple[Symbol, ...]
    structure: Any = None  # the outputs as the model returns them: one, a list or a dict
    penalties: tuple[Symbol, ...] = ()  # numbers that are added to the loss
    made_by: dict[Any, Symbol] = field(default_factory=dict)  # each layer's first output
    watched: frozenset[Symbol] = frozenset()  # values to hand back too, with their gradients
    needs_gradient: frozenset[Symbol] = frozenset()
    add: Callable[[Array, Array], Array] = operator.add

    def run(self, inputs: Sequence[Array]) -> tuple[Arrays, Callable[[Arrays], Arrays]]:
        """Return the outputs and watched values, and a function that goes backward, once.

        Give that function the loss's gradient at one or more values. It adds to the weights'
        gradients, and returns the gradients at the watched values.
        """
        values = dict(zip(self.inputs, inputs, strict=True))
        tape: list[tuple[Instruction, Backward]] = []
        for one, finished in zip(self.instructions, self._finished_after, strict=True):
            x = tuple([values[value] for value in one.inputs])
            values[one.output], back = one.layer.forward(x[0] if len(x) == 1 else x, one.training)
            if one.output in self.needs_gradient:
                tape.append((one, back))
            del x, back  # arrays are freed as soon as nothing refers to them
            for value in finished:
                del values[value]

        def backward(gradients: Arrays) -> Arrays:
            while tape:
                one, back = tape.pop()
                if one.output not in gradients:
                    continue
                dx = back(gradients[one.output])
                if one.output not in self.watched:
                    del gradients[one.output]
                for value, d in zip(one.inputs, (dx,) if len(one.inputs) == 1 else dx, strict=True):
                    if value in self.needs_gradient:
                        self.gather(gradients, value, d)
            return gradients

        return values, backward

    def gather(self, gradients: Arrays, value: Symbol, d: Array) -> None:
        """Where paths meet, their gradients add."""
        gradients[value] = self.add(gradients[value], d) if value in gradients else d

    def __str__(self) -> str:
        """One line for each instruction, with the values numbered."""
        made = (*self.inputs, *(one.output for one in self.instructions))
        names = {value: f"v{at}" for at, value in enumerate(made)}
        lines = [(value, "input") for value in self.inputs]
        for one in self.instructions:
            lines.append((one.output, f"{one.layer!r}({', '.join(names[x] for x in one.inputs)})"))
        return "\n".join(f"{names[y]:>3} = {text:<44} {y.shape}" for y, text in lines)

    @cached_property
    def _finished_after(self) -> list[list[Symbol]]:
        """For each instruction, the values that nothing after it reads."""
        last_reader = {x: at for at, one in enumerate(self.instructions) for x in one.inputs}
        kept = {*self.outputs, *self.watched}
        finished: list[list[Symbol]] = [[] for _ in self.instructions]
        for value, at in last_reader.items():
            if value not in kept:
                finished[at].append(value)
        return finished


def differentiable(program: Program, watch: Sequence[Symbol] = ()) -> Program:
    """`program`, set to find the gradients of its trainable weights and at the `watch`ed values.

    Only what is computed from one of these needs a gradient. The other instructions keep nothing
    for the backward pass, which is why a frozen base costs so little.
    """
    reached = set(watch)
    for one in program.instructions:
        depends = one.layer.trainable_variables or not reached.isdisjoint(one.inputs)
        if depends and one.layer.differentiable:
            reached.add(one.output)
    return replace(program, watched=program.watched | set(watch), needs_gradient=frozenset(reached))
