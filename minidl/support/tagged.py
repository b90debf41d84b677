"""Two kinds of array that carry a little more than their values between a model and its loss."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from minidl.support.tensor import Tensor


class Output(Tensor):
    """A model's output, which knows the activation that made it, and that activation's input.

    Whatever is computed from it is a plain array again.
    """

    activation: str | None = None
    logits: np.ndarray | None = None
    compile_loss: Callable[[Any], Any] | None = None  # gives a loss that scores it with a kernel

    @classmethod
    def of(
        cls, values: np.ndarray, activation: str | None, logits: Any, compile_loss: Any = None
    ) -> "Output":
        output = values.view(cls)
        output.activation, output.logits, output.compile_loss = activation, logits, compile_loss
        return output

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, value)
        self.activation = self.logits = None  # they no longer give these values

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array is self:  # as with np.clip(y, 0, 1, out=y)
            self.activation = self.logits = None
        return super().__array_wrap__(array, context, return_scalar)


class Deferred(NDArrayOperatorsMixin):
    """A gradient that is seldom needed, and so is computed when it is first used as an array.

    `by_logits`, if it is there, is the same loss's gradient from before the last activation.
    """

    def __init__(self, compute: Callable[[], np.ndarray], by_logits: Any = None) -> None:
        self._compute, self.by_logits = compute, by_logits

    @cached_property
    def _array(self) -> np.ndarray:
        return self._compute()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._array, dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(one, Deferred) for one in options.get("out", ())):
            del options["out"]  # `g *= 2` makes a plain array, to which `by_logits` does not apply
        arrays = (one._array if isinstance(one, Deferred) else one for one in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self).view(Tensor), name)

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._array[key], self.by_logits = value, None

    def __len__(self) -> int:
        return len(self._array)

    def __repr__(self) -> str:
        return repr(self._array)
