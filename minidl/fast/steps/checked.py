"""Running a layer in NumPy, such as a learner's own, among compiled steps."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from minidl.fast.steps.base import Site
from minidl.layer import Array, Backward, Shape

_libraries = cache(ThreadpoolController)


class OnOneThread:
    """Runs a layer in NumPy, keeping its matrix products to one thread if it is beside kernels."""

    def __init__(self, site: Site, beside_kernels: bool = True) -> None:
        self.site, self._blas_threads = site, 1 if beside_kernels else None

    def _cores_kept_free(self) -> AbstractContextManager[Any]:
        """BLAS's threads keep spinning after a product, on the cores that the kernels need."""
        return _libraries().limit(limits=self._blas_threads, user_api="blas")

    def forward(self, x: Any, training: bool) -> tuple[Array, Backward]:
        with self._cores_kept_free():
            y, backward = self.site.layer.forward(x, training)

        def limited_backward(dy: Array) -> Any:
            with self._cores_kept_free():
                return backward(dy)

        return y, limited_backward


class Checked(OnOneThread):
    """Holds the layer to its shapes and to float32, which the kernels around it take on trust."""

    def forward(self, x: Any, training: bool) -> tuple[Array, Backward]:
        y, backward = super().forward(x, training)
        several = isinstance(x, tuple)
        shapes = [one.shape for one in (x if several else [x])]

        def checked_backward(dy: Array) -> Any:
            dx = backward(dy)
            if not self.site.needs_dx:
                return dx
            pairs = zip(dx if several else [dx], shapes, strict=True)
            held = tuple(self._held("backward", one, shape) for one, shape in pairs)
            return held if several else held[0]

        declared = (shapes[0][0], *self.site.output_shape[1:])
        return self._held("forward", y, declared), checked_backward

    def _held(self, what: str, array: Any, shape: Shape) -> Array:
        if np.shape(array) != shape:
            raise ValueError(
                f"The {what} pass of {self.site.layer!r} gave shape {np.shape(array)}, not {shape}."
            )
        return np.asarray(array, np.float32)
