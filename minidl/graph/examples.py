"""Finding the shape of an operation's result, by trying it on examples.

A symbol has two examples, in which its unknown sizes are set differently. A size that differs
between the two results is unknown too. So an operation needs no rule for its shape.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from minidl.ops.bound import BoundOperation
from minidl.ops.operation import Array, Traced
from minidl.support import seeding
from minidl.support.trees import map_leaves, refill

Shape = tuple[Any, ...]  # sizes, batch first; None where a size is not yet known

LARGEST = 2**30  # entries in an example, which has four samples
# The second is twice the first, so that a half or any other share of them differs too.
STAND_IN_BATCHES, _STAND_IN_SIZES = (2, 4), (12, 24)  # for the batch, and any other unknown size
_tried: dict[Any, tuple["Example", bool]] = {}  # a transformer asks the same in every block


class Example(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    value: Any = 0  # a number, or a few whole ones, are kept, since they may lead to sizes

    def array(self) -> Array:
        if math.prod(self.shape) > LARGEST:
            raise ValueError(f"it would hold over {LARGEST:,} numbers, the limit for an operation.")
        return np.array(self.value, self.dtype) if self.value else np.zeros(self.shape, self.dtype)


def examples_of(shape: Shape, dtype: str, like: Any = None) -> list[Example]:
    """Two examples. Where the symbol `like` has an unknown size on the same axis, they share it."""
    found = []
    for which, (batch, other) in enumerate(zip(STAND_IN_BATCHES, _STAND_IN_SIZES, strict=True)):
        sizes = [(other if axis else batch) if n is None else n for axis, n in enumerate(shape)]
        for axis, sizes_there in enumerate(zip(shape, getattr(like, "shape", ()), strict=False)):
            if sizes_there == (None, None):
                sizes[axis] = like.examples[which].shape[axis]
        found.append(Example(tuple(sizes), dtype))
    return found


def try_out(bound: BoundOperation, given: list[list[Example]]) -> list[Example]:
    """Two examples of the result, from two of each of the symbols and weights that it takes."""
    found = []
    for operands in zip(*given, strict=True) if given else [(), ()]:
        arguments = map_leaves(_told, refill(bound.arguments, operands, Traced))
        key = bound.operation.formula, repr(arguments)
        if (result := _tried.get(key)) is None:
            if len(_tried) > 4096:
                _tried.clear()
            with np.errstate(all="ignore"), seeding.moment():
                y, backward = bound.run([one.array() for one in operands])
            may_be_size = y.ndim == 0 or (y.ndim == 1 and y.size <= 8 and y.dtype.kind != "f")
            value = y.tolist() if may_be_size else 0
            result = _tried[key] = Example(y.shape, y.dtype.name, value), backward is not None
        example, has_backward = result
        bound.differentiable = has_backward and example.dtype.startswith("float")
        found.append(example)
    if len(found[0].shape) != len(found[1].shape):
        raise ValueError("its number of axes depends on a size that is not known.")
    if 0 in found[1].shape:  # the examples are zeros, so a mask picks nothing from them
        raise ValueError("it gives nothing, or a size that depends on values. Use ops.where.")
    return found


def _told(constant: Any) -> Any:
    """All that a result's shape can depend on; an array's repr leaves entries out."""
    if not isinstance(constant, Array):
        return constant
    return constant.shape, constant.dtype.str, hash(constant.tobytes())
