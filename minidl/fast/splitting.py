"""Which instructions treat each sample by itself, so that a batch may go through them in parts."""

import math

import numpy as np

from minidl import layers, ops
from minidl.fast.matching import site_of
from minidl.fast.steps.base import Compiled, Site
from minidl.fast.steps.checked import OnOneThread
from minidl.graph.backprop import Instruction, Program
from minidl.layer import Symbol

# These cannot mix samples without also changing the place or the size of the batch's axis.
_ORDERLY = (
    *(ops.transpose, ops.swapaxes, ops.moveaxis, ops.expand_dims, ops.squeeze, ops.cast, ops.copy),
    *(ops.sum, ops.mean, ops.max, ops.min, ops.var, ops.std),
)


def may_split(one: Instruction, program: Program) -> bool:
    """Whether the instruction gives each sample the same result in a smaller batch."""
    if not one.inputs or not all(map(_is_batch, (*one.inputs, one.output))):
        return False
    if isinstance(one.layer, Compiled):
        return not any(map(_sees_whole_batch, one.layer.chain))
    site = one.layer.site if isinstance(one.layer, OnOneThread) else site_of(one, program)
    if site.is_operation:
        return _keeps_samples_apart(site)
    # A subclass may mix the samples, so it does not inherit the declaration.
    return vars(type(site.layer)).get("per_sample", False) and not _sees_whole_batch(site)


def _is_batch(value: Symbol) -> bool:
    return value.shape[:1] == (None,) and None not in value.shape[1:] and value.dtype == "float32"


def _sees_whole_batch(site: Site) -> bool:
    """Whether a sample's result depends on the rest of its batch, or on its place in it."""
    if site.is_operation:
        return False
    if site.kind is layers.BatchNormalization:
        return site.layer.uses_batch(site.training)
    return site.training and (site.layer.augments or hasattr(site.layer, "seed"))


def _keeps_samples_apart(site: Site) -> bool:
    shape = site.shapes[0]
    if site.kind is ops.reshape:
        return math.prod(shape[1:]) == math.prod(site.output_shape[1:])
    if site.kind in (ops.concatenate, ops.softmax, ops.log_softmax):
        return bool(np.all(np.mod(site.layer.argument("axis"), len(shape))))
    if site.kind is ops.get_item:
        key = site.layer.argument("key")
        parts = key if isinstance(key, tuple) else (key,)
        if not parts or not all(one is ... or isinstance(one, int | slice | None) for one in parts):
            return False
        return parts[0] == slice(None) or (parts[0] is ... and len(parts) <= len(shape))
    return site.kind in _ORDERLY or site.kind.__module__ == ops.add.__module__  # entry by entry
