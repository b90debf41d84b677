"""Putting compiled steps in the place of the layers that the table of rules names."""

import weakref
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from minidl import layers, ops
from minidl.fast.kernels import channelwise
from minidl.fast.matching import Matcher, inputs_of, is_seen, site_of
from minidl.fast.replay import replayed
from minidl.fast.rules import AUGMENTING, OF_LOGITS, RULES
from minidl.fast.runtime import buffers
from minidl.fast.splitting import may_split
from minidl.fast.staging import staged
from minidl.fast.steps.base import Compiled
from minidl.fast.steps.checked import Checked, OnOneThread
from minidl.fast.steps.elementwise import Cast
from minidl.graph.backprop import Instruction, Program
from minidl.layer import Array, Backward, Symbol
from minidl.losses import Loss, per_sample
from minidl.ops.bound import BoundOperation

NOISY = layers.Dropout, layers.SpatialDropout2D, layers.GaussianNoise
HEAVY = layers.Conv2D, layers.DepthwiseConv2D, layers.EinsumDense, layers.LayerNormalization
USING_BLAS = ops.matmul, ops.einsum, ops.tensordot, ops.dot, layers.EinsumDense
# These do no arithmetic, so they are no slower for being NumPy.
REARRANGING = (
    *(layers.Flatten, layers.Reshape, layers.Dropout, ops.reshape, ops.expand_dims, ops.squeeze),
    *(ops.transpose, ops.swapaxes, ops.moveaxis, ops.get_item, ops.cast, ops.copy),
)


def compiled_loss(loss: Any) -> Loss:
    """`loss`, or a copy in which a kernel stands in for `of_logits`."""
    if not (terms := OF_LOGITS.get(type(loss))):
        return loss

    def of_logits(y: Array, z: Array) -> tuple[Array, Backward]:
        if y.dtype == z.dtype == np.float32 and y.shape == z.shape:
            return per_sample(*terms(y, z))
        return loss.of_logits(y, z)

    twin = object.__new__(type(loss))  # `copy.copy` takes as long as the kernel saves
    vars(twin).update(vars(loss), of_logits=of_logits)
    return twin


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

    heavy = any(site.kind in HEAVY for site in waiting.values())
    placed = {}  # each step goes where its chain ended, when all that it reads has been made
    while waiting:
        first = next(iter(waiting))
        for links, kind in RULES:
            chain = matcher.match(first, links)
            if chain and waiting.keys() >= {*chain} and kind.fits([waiting[one] for one in chain]):
                compiled = kind([waiting.pop(one) for one in chain])
                placed[chain[-1]] = Instruction(
                    compiled, inputs_of(chain), chain[-1].output, first.training
                )
                break
        else:
            site = waiting.pop(first)
            built_in = type(site.layer) in (*vars(layers).values(), BoundOperation)
            if not built_in:
                placed[first] = replace(first, layer=Checked(site, heavy))
            elif site.kind in USING_BLAS:
                placed[first] = replace(first, layer=OnOneThread(site))
            else:
                placed[first] = first
    steps = [placed[one] for one in matcher.sites if one in placed]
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
        idle = idle or (type(step.layer) is layers.Dropout and not step.layer.rate)
        if idle and not is_seen(step.output, program):
            same[step.output] = step.inputs[0]
        else:
            steps.append(step)
    return replace(program, instructions=tuple(steps))


def optimise(program: Program) -> Program:
    """`program` as the fast engine runs it."""
    return replayed(staged(substitute(program), partial(may_split, program=program)))


def compiled_layers(program: Program) -> set[Any]:
    """The layers of `program` that compiled steps would stand in for."""
    steps = (step.layer for step in substitute(program).instructions)
    chains = {site.layer for step in steps if isinstance(step, Compiled) for site in step.chain}
    sites = (site_of(step, program) for step in program.instructions)
    return chains | {site.layer for site in sites if site.kind in REARRANGING}
