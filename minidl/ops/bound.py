"""An operation together with its arguments, which keeps the contract of a layer."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import numpy as np

from minidl.ops.operation import Array, Backward, Operation, Result, Traced, sum_to, widest_float
from minidl.support.trees import leaves, refill

_SETTINGS = {"alpha", "epsilon", "negative_slope", "ord", "order"}  # no formula has their slopes


class BoundOperation:
    """`operation(*arguments)`. The symbols among the arguments are its inputs, in order.

    The weights among them are its weights: `backward` adds to their gradients.
    """

    def __init__(self, operation: Operation, arguments: tuple[Any, ...]) -> None:
        self.operation, self.arguments, self.name = operation, arguments, operation.name
        self._traced = leaves(arguments, Traced)
        self.weights = [one for one in self._traced if one.is_weight]
        self.trainable_variables = self.weights  # lowering leaves only those that are not frozen
        self.differentiable = True
        for name in _SETTINGS.intersection(operation.signature.parameters):
            if leaves(self.argument(name), Traced):
                raise ValueError(
                    f"The {name} of {operation!r} is a number, and cannot be learnt. Write the "
                    "formula with other operations, or use layers.PReLU."
                )

    def argument(self, name: str) -> Any:
        """The argument of that name."""
        return self.arguments[list(self.operation.signature.parameters).index(name)]

    def run(self, arrays: list[Array]) -> Result:
        """The formula's result, with an array for each symbol and weight."""
        return self.operation.run(refill(self.arguments, arrays, Traced), widest_float(arrays))

    def forward(self, x: Any, training: bool) -> tuple[Array, Backward]:
        given = iter(x if isinstance(x, tuple) else (x,))
        arrays = [one.value if one.is_weight else next(given) for one in self._traced]
        y, back = self.run(arrays)
        like = [(one.shape, one.dtype) for one in arrays]

        def backward(dy: Array) -> Any:
            found = back(dy) if back else ()
            gradients = _by_leaf(self.arguments, found if isinstance(found, tuple) else (found,))
            dx = []
            for leaf, d, (shape, dtype) in zip(self._traced, gradients, like, strict=True):
                d = np.zeros(shape, dtype) if d is None else sum_to(np.asarray(d, y.dtype), shape)
                if leaf.is_weight:
                    leaf.grad += d if dtype.kind == "f" else 0
                else:
                    dx.append(d)
            return dx[0] if len(dx) == 1 else tuple(dx)

        return y, backward

    def __call__(self, *arguments: Any) -> Any:
        return self.operation(*arguments)

    def __repr__(self) -> str:
        return repr(self.operation)


def _by_leaf(tree: Any, gradient: Any) -> Iterator[Any]:
    """The part of `gradient` that belongs to each symbol and weight in `tree`."""
    if gradient is None:
        yield from [None] * len(leaves(tree, Traced))
    elif isinstance(tree, Traced):
        yield gradient
    elif isinstance(tree, list | tuple) and leaves(tree, Traced):
        for branch, part in zip_longest(tree, gradient):
            yield from _by_leaf(branch, part)
