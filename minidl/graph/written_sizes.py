"""The two ways in which Keras scripts write a batch size without `ops.shape`.

A model is traced for any batch size. A script may still name one, as in `reshape(x, (32, 10))`, or
read it from `x.shape`, where it is None.
"""

from typing import Any

import numpy as np

from minidl import ops
from minidl.graph.examples import STAND_IN_BATCHES
from minidl.ops.operation import Array, Traced
from minidl.support.trees import leaves

_LARGEST_BATCH = 8192


def has_open_batch(x: Any) -> bool:
    """Whether x is a symbol whose first axis is the batch, of a size that is not yet known."""
    firsts = [one.shape[:1] for one in getattr(x, "examples", ())]
    return firsts == [(size,) for size in STAND_IN_BATCHES]


def batch_sizes_in(arguments: tuple[Any, ...]) -> list[int]:
    """The batch sizes that an operation's arguments may be written for: each shape's first size."""
    if not any(map(has_open_batch, leaves(arguments, Traced))):
        return []
    shapes = [one.shape for one in leaves(arguments, Traced | Array)]
    shapes += [one for one in arguments if isinstance(one, list | tuple)]
    firsts = [shape[0] for shape in shapes if shape and isinstance(shape[0], int | np.integer)]
    return [int(size) for size in dict.fromkeys(firsts) if 0 < size <= _LARGEST_BATCH][:3]


def without_none(x: Any, newshape: Any) -> tuple[Any, Any]:
    """The arguments of a reshape, with the batch size in the place of a None that comes first."""
    if not (isinstance(newshape, list | tuple) and newshape and newshape[0] is None):
        return x, newshape
    rest = newshape[1:]
    if not any(isinstance(size, int) and size == -1 for size in rest):
        return x, (-1, *rest)
    return x, (ops.shape(x)[0] if has_open_batch(x) else None, *rest)
