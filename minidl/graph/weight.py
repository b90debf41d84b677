"""A layer's weight: a value, and the gradient gathered for it."""

from typing import Any, NoReturn

import numpy as np


class Weight:
    """An array that a layer keeps, with the gradient gathered for it so far.

    Training gives `value` a new array at each step and never writes into the old one.
    """

    def __init__(self, name: str, value: np.ndarray, trainable: bool = True) -> None:
        self.name, self.value, self.trainable = name, np.asarray(value, order="C"), trainable
        self.grad = np.zeros(value.shape, value.dtype)

    def __setattr__(self, name: str, given: Any) -> None:
        """Hold `value` to its shape and dtype, on which the compiled kernels rely."""
        if name == "value" and (old := vars(self).get(name)) is not None:
            # `value -= step` wrote into the old array; a new one shows that the weight changed.
            given = np.array(given, old.dtype, order="C", copy=given is old or None)
            if given.shape != old.shape:
                raise ValueError(f"{self!r} cannot take a value of shape {given.shape}.")
        super().__setattr__(name, _on_cache_line(given) if name == "value" else given)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    def numpy(self) -> np.ndarray:
        """A copy of the value."""
        return self.value.copy()

    def assign(self, value: Any) -> None:
        """Take a copy of `value`, which must have this weight's shape."""
        self.value = np.array(value)

    def convert(self, dtype: str) -> None:
        """Change the dtype of the value and the gradient."""
        vars(self).update(value=self.value.astype(dtype), grad=self.grad.astype(dtype))

    def __iadd__(self, term: Any) -> NoReturn:
        """Without this, NumPy would silently put a plain array in the weight's place."""
        raise ValueError(f"Add to a weight's grad or value, as in {self.name}.grad += ...")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.value, dtype)

    def __repr__(self) -> str:
        return f"<Weight {self.name} {self.shape} {self.value.dtype}>"


def _on_cache_line(array: np.ndarray) -> np.ndarray:
    """A large float32 array at an address that is a multiple of 64, where vectors load fastest."""
    if array.size < 16384 or array.dtype != np.float32 or array.ctypes.data % 64 == 0:
        return array
    room = np.empty(array.nbytes + 64, np.uint8)
    moved = np.ndarray(array.shape, np.float32, room, -room.ctypes.data % 64)
    moved[...] = array
    return moved
