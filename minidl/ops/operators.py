"""Python's operators on symbols and weights: `a + b` is `ops.add(a, b)`, `a[0]` a `get_item`."""

from collections.abc import Callable, Iterator
from numbers import Number
from typing import Any

from minidl.ops import arithmetic, discrete, indexing, products, shapes
from minidl.ops.operation import OPERATIONS, Array, Operation, Traced
from minidl.support.tensor import Sizes


def _method(operation: Operation) -> Callable[..., Any]:
    return lambda *operands: operation(*operands)


def _both_ways(operation: Operation) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _method(operation), lambda self, other: operation(other, self)


class Operators(Traced):
    """Gives a class that has a `shape` the operators of an array."""

    __add__, __radd__ = _both_ways(arithmetic.add)
    __sub__, __rsub__ = _both_ways(arithmetic.subtract)
    __mul__, __rmul__ = _both_ways(arithmetic.multiply)
    __truediv__, __rtruediv__ = _both_ways(arithmetic.divide)
    __floordiv__, __rfloordiv__ = _both_ways(discrete.floor_divide)
    __mod__, __rmod__ = _both_ways(arithmetic.mod)
    __pow__, __rpow__ = _both_ways(arithmetic.power)
    __matmul__, __rmatmul__ = _both_ways(products.matmul)
    __and__, __rand__ = _both_ways(discrete.logical_and)
    __or__, __ror__ = _both_ways(discrete.logical_or)
    __lt__, __le__ = _method(discrete.less), _method(discrete.less_equal)
    __gt__, __ge__ = _method(discrete.greater), _method(discrete.greater_equal)
    __neg__, __abs__ = _method(arithmetic.negative), _method(arithmetic.absolute)
    __invert__, __getitem__ = _method(discrete.logical_not), _method(indexing.get_item)

    def __eq__(self, other: Any) -> Any:
        return discrete.equal(self, other) if self._compares_with(other) else self is other

    def __ne__(self, other: Any) -> Any:
        return discrete.not_equal(self, other) if self._compares_with(other) else self is not other

    __hash__ = object.__hash__

    def _compares_with(self, other: Any) -> bool:
        """Whether `==` goes entry by entry. Otherwise it asks for the same object, as lists do."""
        return self is not other and isinstance(other, Number | Array)

    @property
    def T(self) -> Any:
        return shapes.transpose(self)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def get_shape(self) -> Sizes:
        return Sizes(self.shape)

    def __iter__(self) -> Iterator[Any]:
        return iter(indexing.unstack(self))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy comes here for `array * symbol`, and for `np.exp(symbol)`."""
        if method != "__call__" or ufunc.__name__ not in OPERATIONS or set(options) - {"out"}:
            raise ValueError(f"NumPy's {ufunc.__name__} cannot be traced. Use minidl.ops.")
        return OPERATIONS[ufunc.__name__](*inputs)
