"""Holding a weight's array to the form that the compiled kernels rely on."""

from typing import Any

import numpy as np


def conformed(given: Any, old: np.ndarray, owner: object) -> np.ndarray:
    """`given`, in the shape and dtype of the `old` array that it replaces, and in C order."""
    array = np.asarray(given, old.dtype, order="C")
    if array.shape != old.shape:
        raise ValueError(f"{owner!r} cannot take a value of shape {array.shape}.")
    # `value -= step` wrote into the old array; a new one shows that the weight changed.
    return on_cache_line(array, copy=given is old)


def on_cache_line(array: np.ndarray, copy: bool = False) -> np.ndarray:
    """A large float32 array at an address that is a multiple of 64, where vectors load fastest."""
    if not _is_large(array):
        return array.copy() if copy else array
    if array.ctypes.data % 64 == 0 and not copy:
        return array
    moved = zeros_like(array)
    moved[...] = array
    return moved


def zeros_like(array: np.ndarray) -> np.ndarray:
    """Zeros in C order, placed as above. They take no memory until they are written to."""
    if not _is_large(array):
        return np.zeros(array.shape, array.dtype)
    room = np.zeros(array.nbytes + 64, np.uint8)
    return np.ndarray(array.shape, np.float32, room, -room.ctypes.data % 64)


def _is_large(array: np.ndarray) -> bool:
    return array.size >= 4096 and array.dtype == np.float32
