"""Arrays, numbers and shapes that answer the methods which scripts written for Keras call."""

from typing import Any

import numpy as np


class Sizes(tuple[Any, ...]):
    """A shape that answers `.as_list()`, as TensorFlow's do."""

    def as_list(self) -> list[Any]:
        return list(self)


class Tensor(np.ndarray):
    """A NumPy array that answers `.numpy()`, as do its rows and numbers. It records nothing."""

    def numpy(self) -> Any:
        return np.asarray(self)[()]

    def get_shape(self) -> Sizes:
        return Sizes(self.shape)

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(super().__getitem__(key)).view(Tensor)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else array.view(Tensor)

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self.item())


class Number(float):
    """A float that answers `.numpy()`, as the result of a Keras metric does."""

    def numpy(self) -> float:
        return float(self)
