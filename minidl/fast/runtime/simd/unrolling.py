"""Linear maps of a block's rows, written in plain Python and run while a kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd.blocks import FLOATS, Block, Typed, operation, pack, unpack

_FUSED = ("contract",)  # a product and a sum may become one instruction


class _Vector:
    """Arithmetic on this emits the instructions that will do it."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _emit(self, instruction: Any, other: Any) -> "_Vector":
        return _Vector(self.builder, instruction(self.value, other, flags=_FUSED))

    def __add__(self, other: "_Vector") -> "_Vector":
        return self._emit(self.builder.fadd, other.value)

    def __sub__(self, other: "_Vector") -> "_Vector":
        return self._emit(self.builder.fsub, other.value)

    def __rmul__(self, factor: float) -> "_Vector":
        return self._emit(self.builder.fmul, FLOATS([float(factor)] * LANES))


def unrolled(function: Callable[[np.ndarray], np.ndarray]) -> Any:
    """Makes an operation on blocks one vector wide from a function of the array of their rows.

    It may add rows, subtract them, multiply them by constants, and rearrange them with NumPy.
    """

    def typed(_: Any, block: Any) -> Typed:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            rows = [
                _Vector(builder, row) for row in unpack(context, builder, block, values[0]).flat
            ]
            return pack(builder, [row.value for row in function(np.array(rows)).flat])

        return Block(function(np.zeros(block.shape[0])).size, 1)(block), generate

    made = operation(typed)
    made.__wrapped__ = function  # which the cache's fingerprint follows
    return made
