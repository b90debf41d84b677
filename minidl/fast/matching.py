"""Describing a chain of layers, and finding it in a program."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from minidl.fast.steps.base import Site
from minidl.graph.backprop import Instruction, Program
from minidl.layer import Symbol
from minidl.layers.convolution_base import Convolution


@dataclass(frozen=True)
class Link:
    """One place in a chain: the layers and operations that fit there, and any further condition."""

    kinds: tuple[Any, ...]
    condition: Callable[[Site], object] = lambda site: True
    optional: bool = False
    dilated: bool = False  # a dilated or grouped convolution fits only a link that allows it
    grouped: bool = False
    any_inputs: bool = False  # otherwise each is float32, and has a batch and known sizes after it
    joins: bool = False  # whether it may also read values from outside the chain
    commutes: bool = False  # whether the chain's value may be either of its two inputs

    def accepts(self, site: Site) -> bool:
        if isinstance(site.layer, Convolution) and (
            (site.layer.dilation_rate != (1, 1) and not self.dilated)
            or (site.layer.groups > 1 and not self.grouped)
        ):
            return False
        shapes = (*site.shapes, site.output_shape)
        if site.kind not in self.kinds or not site.shapes or any(0 in shape for shape in shapes):
            return False
        has_channels = all(len(shape) > 1 and all(shape[1:]) for shape in shapes)
        plain = has_channels and all(site.floats) and not (site.is_operation and site.layer.weights)
        return (plain or self.any_inputs) and bool(self.condition(site))


def one(*kinds: Any, when: Callable[[Site], object] = lambda site: True, **options: bool) -> Link:
    return Link(kinds, when, **options)


def maybe(link: Link) -> Link:
    return replace(link, optional=True)


def joining(link: Link) -> Link:
    return replace(link, any_inputs=True, joins=True)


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
            if step and link.accepts(self.sites[step]) and _continues(chain, step, link):
                chain.append(step)
                step = self._follower(step)
            elif not link.optional:
                return []
        return chain

    def _follower(self, step: Instruction) -> Instruction | None:
        """The next step, if it alone sees this one's output, which then need not be stored."""
        after = self._readers[step.output]
        return after[0] if len(after) == 1 and not is_seen(step.output, self.program) else None


def _continues(chain: list[Instruction], step: Instruction, link: Link) -> bool:
    """Whether `step` makes float32, from values that it may read at the end of `chain`."""
    if step.output.dtype != "float32" or not chain:
        return step.output.dtype == "float32"
    if link.joins:  # the chain's value comes first, unless after a mask
        floats = [one for one in step.inputs if one.dtype == "float32"]
        first = len(set(floats)) == 2 if link.commutes else floats[0] is chain[-1].output
        return first and set(floats).isdisjoint(chain[0].inputs)
    return {*chain[0].inputs, *(one.output for one in chain)}.issuperset(step.inputs)


def inputs_of(chain: list[Instruction]) -> tuple[Symbol, ...]:
    """What the first instruction reads, and then what the others bring in from outside."""
    known = {*chain[0].inputs, *(one.output for one in chain)}
    return (*chain[0].inputs, *(x for one in chain[1:] for x in one.inputs if x not in known))


def is_seen(value: Symbol, program: Program) -> bool:
    return value in program.outputs or value in program.watched


def site_of(step: Instruction, program: Program) -> Site:
    wanted = tuple(value in program.needs_gradient for value in step.inputs)
    floats = tuple(value.dtype == "float32" for value in step.inputs)
    shapes = tuple(value.shape for value in step.inputs)
    layer: Any = step.layer
    learns = step.output in program.needs_gradient and bool(layer.trainable_variables)
    modes = step.training, any(wanted), any(wanted) or learns
    return Site(layer, shapes, step.output.shape, *modes, wanted, floats)
