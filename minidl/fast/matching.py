"""Describing a chain of layers, and finding it in a program."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from minidl.fast.steps.base import Site
from minidl.graph.backprop import Instruction, Program
from minidl.layer import Symbol
from minidl.layers.convolution import Convolution


@dataclass(frozen=True)
class Link:
    """One place in a chain: the types that may stand there, and any further condition."""

    kinds: tuple[type, ...]
    condition: Callable[[Site], object] = lambda site: True
    optional: bool = False
    dilated: bool = False  # a dilated or grouped convolution fits only a link that allows it
    grouped: bool = False

    def accepts(self, site: Site) -> bool:
        if isinstance(site.layer, Convolution) and (
            (site.layer.dilation_rate != (1, 1) and not self.dilated)
            or (site.layer.groups > 1 and not self.grouped)
        ):
            return False
        shapes = (*site.shapes, site.output_shape)
        has_channels = all(len(shape) > 1 and all(shape[1:]) for shape in shapes)
        return has_channels and type(site.layer) in self.kinds and bool(self.condition(site))


def one(*kinds: type, when: Callable[[Site], object] = lambda site: True) -> Link:
    return Link(kinds, when)


def maybe(link: Link) -> Link:
    return replace(link, optional=True)


class Matcher:
    """Finds chains among the steps of `program`."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.sites = {step: site_of(step, program) for step in program.instructions}
        self._readers: defaultdict[Symbol, list[Instruction]] = defaultdict(list)
        for step in program.instructions:
            for value in step.inputs:
                self._readers[value].append(step)

    def match(self, first: Instruction, links: list[Link]) -> list[Instruction]:
        """The steps from `first` on that fit `links`, or none."""
        chain: list[Instruction] = []
        step: Instruction | None = first
        for link in links:
            within = {*first.inputs, *(one.output for one in chain)}  # all that a chain may read
            if step and within.issuperset(step.inputs) and link.accepts(self.sites[step]):
                chain.append(step)
                step = self._follower(step)
            elif not link.optional:
                return []
        return chain

    def _follower(self, step: Instruction) -> Instruction | None:
        """The next step, if it alone sees this one's output, which then need not be stored."""
        after = self._readers[step.output]
        return after[0] if len(after) == 1 and not is_seen(step.output, self.program) else None


def is_seen(value: Symbol, program: Program) -> bool:
    return value in program.outputs or value in program.watched


def site_of(step: Instruction, program: Program) -> Site:
    needs_dx = not program.needs_gradient.isdisjoint(step.inputs)
    shapes = tuple(value.shape for value in step.inputs)
    layer: Any = step.layer
    learns = step.output in program.needs_gradient and bool(layer.trainable_variables)
    return Site(layer, shapes, step.output.shape, step.training, needs_dx, needs_dx or learns)
