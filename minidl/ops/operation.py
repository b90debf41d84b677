"""What turns a formula and its derivative into an operation that arrays and symbols both take."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minidl.support.tensor import Tensor
from minidl.support.trees import leaves

Array = np.ndarray
Backward = Callable[[Array], Any]  # dL/dy -> dL/dx; a tuple of them where there are several x
Result = tuple[Any, Any]  # y and its Backward, or None in its place if there is no derivative

OPERATIONS: dict[str, "Operation"] = {}
_NUMBERS = ("x", "x1", "x2", "variable")  # the arguments that are converted to one dtype


class Traced:
    """A symbol or a weight: something whose uses are written down, to be differentiated later."""

    is_weight = False
    shape: Any
    dtype: Any

    def record(self, operation: "Operation", arguments: tuple[Any, ...]) -> Any:
        """The result of `operation`, which has this among its `arguments`."""
        raise NotImplementedError


class Operation:
    """Wraps a `formula` that returns (y, backward). On arrays it computes y; on symbols it records.

    `backward` returns a gradient for each of the leading arguments, in the shape of y if the
    argument was broadcast. The copies are summed for it.
    """

    def __init__(self, formula: Callable[..., Result]) -> None:
        self.formula, self.name = formula, formula.__name__
        self.signature = inspect.signature(formula)
        functools.update_wrapper(self, formula)

    def __call__(self, *args: Any, name: str | None = None, **kwargs: Any) -> Any:
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ValueError(f"{self!r} takes {self.signature}: {error}.") from error
        bound.apply_defaults()
        if traced := leaves(bound.args, Traced):
            return min(traced, key=lambda one: one.is_weight).record(self, bound.args)
        return self.compute(bound.args)

    def compute(self, arguments: Sequence[Any]) -> Tensor:
        """y, for arguments that hold no symbol."""
        return self.run(arguments, widest_float(leaves(arguments, Array)))[0].view(Tensor)

    def run(self, arguments: Sequence[Any], dtype: Any) -> Result:
        """The formula, with its numbers in `dtype`. Without one, fractions are float32."""
        values = list(arguments)
        for at, name in enumerate(self.signature.parameters):
            if name in _NUMBERS:
                values[at] = np.asarray(values[at], dtype)
            elif name == "xs":
                values[at] = [np.asarray(one, dtype) for one in values[at]]
            elif name == "operands":
                values[at:] = [np.asarray(one, dtype) for one in values[at:]]
        y, backward = self.formula(*values)
        y = np.asarray(y)
        if y.dtype.kind == "f" and not ("dtype" in self.signature.parameters and dtype is None):
            y = y.astype(dtype or np.float32, copy=False)
        return y, backward

    def __repr__(self) -> str:
        return f"ops.{self.name}"

    def __reduce__(self) -> str:
        return self.name  # as a function is: copied and pickled by its name


def operation(formula: Callable[..., Result]) -> Operation:
    """Make one of minidl's operations, which a model file can refer to by its name."""
    OPERATIONS[formula.__name__] = made = Operation(formula)
    return made


def widest_float(arrays: Sequence[Array]) -> Any:
    """The widest dtype among the arrays of fractions, or None if there are none."""
    found = [one.dtype for one in arrays if one.dtype.kind == "f"]
    return np.result_type(*found) if found else None


def sum_to(dy: Array, shape: tuple[int, ...]) -> Array:
    """The backward pass of broadcasting: a value that was repeated gets the sum of its copies."""
    if dy.shape == shape:
        return dy
    padded = (1,) * (dy.ndim - len(shape)) + shape
    repeated = tuple(axis for axis, size in enumerate(padded) if size != dy.shape[axis])
    return dy.sum(axis=repeated, keepdims=True).reshape(shape)
