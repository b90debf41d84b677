"""A layer's weight: a value, and the gradient gathered for it."""

from typing import Any, NoReturn

import numpy as np

from minidl import ops
from minidl.graph.symbols import NO_VALUE, Symbol, record_operation, trace
from minidl.ops.operation import Array, Operation
from minidl.ops.operators import Operators
from minidl.support.arrays import conformed, zeros_like
from minidl.support.trees import leaves, map_leaves


class Weight(Operators):
    """An array that a layer keeps, with the gradient gathered for it so far.

    Training gives `value` a new array at each step and never writes into the old one. Inside a
    layer's `call`, a weight takes part in operations as a symbol does.
    """

    is_weight = True
    on_applied: Any = None  # left by `Model.gradients`, for the optimizer to call

    def __init__(self, name: str, value: Array, trainable: bool = True) -> None:
        self.name, self.trainable, self.shape = name, trainable, value.shape
        self._value, self.grad = value, zeros_like(value)
        self.value = value
        self.regularizer: Any = None

    @property
    def value(self) -> Any:
        return ops.copy(self) if trace.get() else self._value

    @value.setter
    def value(self, given: Any) -> None:
        if trace.get():
            raise ValueError(f"{self!r} cannot be assigned inside call. {NO_VALUE}")
        self._value = conformed(given, self._value, self)

    @property
    def dtype(self) -> str:
        return self._value.dtype.name

    def numpy(self) -> Array:
        """A copy of the value."""
        return np.array(self.value)

    def assign(self, value: Any) -> None:
        """Take a copy of `value`, which must have this weight's shape."""
        self.value = np.array(value)

    def assign_add(self, term: Any) -> None:
        self.value = self._value + term

    def assign_sub(self, term: Any) -> None:
        self.value = self._value - term

    def convert(self, dtype: str) -> None:
        """Change the dtype of the value and the gradient."""
        self._value, self.grad = self._value.astype(dtype), self.grad.astype(dtype)

    def record(self, operation: Operation, arguments: tuple[Any, ...]) -> Any:
        if trace.get():
            return record_operation(operation, arguments)
        return operation.compute(_values(arguments))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if trace.get() or leaves(inputs, Symbol):
            return super().__array_ufunc__(ufunc, method, *inputs, **options)
        return getattr(ufunc, method)(*_values(inputs), **options)

    def __iadd__(self, term: Any) -> NoReturn:  # type: ignore[misc]
        """Without this, Python would silently put a plain array in the weight's place."""
        raise ValueError(f"Add to a weight's grad or value, as in {self.name}.grad += ...")

    __isub__ = __imul__ = __itruediv__ = __iadd__

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.value, dtype)

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        return f"<Weight {self.name} {self.shape} {self.dtype}>"


def _values(arguments: Any) -> Any:
    return map_leaves(lambda one: one.value if isinstance(one, Weight) else one, arguments)
