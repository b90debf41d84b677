"""Putting compiled steps in the place of the layers that the table of rules names."""

import copy
import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from minidl import layers
from minidl.fast.kernels import channelwise
from minidl.fast.matching import Matcher, is_seen, site_of
from minidl.fast.rules import AUGMENTING, OF_LOGITS, RULES, UPDATES
from minidl.fast.runtime import buffers
from minidl.fast.staging import staged
from minidl.fast.steps.base import Compiled, Site
from minidl.fast.steps.checked import Checked
from minidl.fast.steps.elementwise import Cast
from minidl.graph.backprop import Instruction, Program
from minidl.layer import Array, Symbol
from minidl.losses import Loss
from minidl.ops.bound import BoundOperation
from minidl.optimizers import Optimizer

NOISY = layers.Dropout, layers.SpatialDropout2D, layers.GaussianNoise


def update_rule(optimizer: Optimizer) -> Callable[..., Array] | None:
    """The kernel that stands in for this optimizer's `update`, if there is one."""
    kernel = UPDATES.get(type(optimizer))
    return partial(kernel, optimizer) if kernel else None


def loss_rule(program: Program) -> Callable[[Loss], Loss] | None:
    """What puts a kernel in a loss, for a program with an answer for each pixel or position."""

    def compiled(loss: Loss) -> Loss:
        if kernel := OF_LOGITS.get(type(loss)):
            loss = copy.copy(loss)
            vars(loss)["of_logits"] = kernel
        return loss

    return compiled if any(len(one.shape) > 2 for one in program.outputs) else None


def substitute(program: Program) -> Program:
    """The same program with compiled steps. It takes inputs of any dtype and memory layout."""
    buffers.forget()  # the sizes that earlier programs needed may never be asked for again
    given = tuple(Symbol(symbol.shape) for symbol in program.inputs)
    program = _without_idle_steps(program)
    casts = [
        Instruction(Cast(name="cast"), (a,), b, False)
        for a, b in zip(given, program.inputs, strict=True)
    ]
    matcher = Matcher(replace(program, instructions=(*casts, *program.instructions)))
    waiting = dict(matcher.sites)

    heavy = any(type(step.layer) in (layers.Conv2D, layers.DepthwiseConv2D) for step in waiting)
    steps = []
    while waiting:
        step = next(iter(waiting))
        for links, kind in RULES:
            if chain := matcher.match(step, links):
                compiled = kind([waiting.pop(one) for one in chain])
                steps.append(Instruction(compiled, step.inputs, chain[-1].output, step.training))
                break
        else:
            site = waiting.pop(step)
            built_in = type(site.layer) in (*vars(layers).values(), BoundOperation)
            steps.append(step if built_in else replace(step, layer=Checked(site, heavy)))
    weakref.finalize(steps[0].layer, buffers.forget)  # nor may this one's, once it is gone
    return replace(program, inputs=given, instructions=tuple(steps), add=_add)


def _add(a: Array, b: Array) -> Array:
    return channelwise.add(a, b) if a.ndim > 1 and a.size else a + b


def _without_idle_steps(program: Program) -> Program:
    """Outside training, dropout and augmentation do nothing but split chains."""
    same: dict[Symbol, Symbol] = {}
    steps = []
    for step in program.instructions:
        step = replace(step, inputs=tuple(same.get(value, value) for value in step.inputs))
        idle = type(step.layer) in (*NOISY, *AUGMENTING.kinds) and not step.training
        if idle and not is_seen(step.output, program):
            same[step.output] = step.inputs[0]
        else:
            steps.append(step)
    return replace(program, instructions=tuple(steps))


def optimise(program: Program) -> Program:
    """`program` as the fast engine runs it."""

    def may_split(step: Instruction) -> bool:
        if not all(map(_is_batch, (*step.inputs, step.output))) or not step.inputs:
            return False
        if isinstance(step.layer, Compiled):
            return not any(map(_sees_whole_batch, step.layer.chain))
        site = step.layer.site if isinstance(step.layer, Checked) else site_of(step, program)
        # A subclass may mix the samples, so it does not inherit the declaration.
        return vars(type(site.layer)).get("per_sample", False) and not _sees_whole_batch(site)

    return staged(substitute(program), may_split)


def _is_batch(value: Symbol) -> bool:
    return value.shape[:1] == (None,) and None not in value.shape[1:]


def _sees_whole_batch(site: Site) -> bool:
    """Whether a sample's result depends on the rest of its batch, or on its place in it."""
    if type(site.layer) is layers.BatchNormalization:
        return site.layer.uses_batch(site.training)
    return site.training and (site.layer.augments or hasattr(site.layer, "seed"))


def compiled_layers(program: Program) -> set[Any]:
    """The layers of `program` that compiled steps would stand in for."""
    steps = (step.layer for step in substitute(program).instructions)
    chains = {site.layer for step in steps if isinstance(step, Compiled) for site in step.chain}
    # These do no arithmetic, so they are no slower for being NumPy.
    idle = (layers.Flatten, layers.Reshape, layers.Dropout)
    return chains | {step.layer for step in program.instructions if type(step.layer) in idle}
