"""Holding a weight's array to the form that the compiled kernels rely on."""

from typing import Any

import numpy as np


def conformed(given: Any, old: np.ndarray, owner: object) -> np.ndarray:
    """`given`, in the shape and dtype of the `old` array that it replaces, and in C order."""
    # `value -= step` wrote into the old array; a new one shows that the weight changed.
    array = np.array(given, old.dtype, order="C", copy=given is old or None)
    if array.shape != old.shape:
        raise ValueError(f"{owner!r} cannot take a value of shape {array.shape}.")
    return on_cache_line(array)


def on_cache_line(array: np.ndarray) -> np.ndarray:
    """A large float32 array at an address that is a multiple of 64, where vectors load fastest."""
    if array.size < 16384 or array.dtype != np.float32 or array.ctypes.data % 64 == 0:
        return array
    room = np.empty(array.nbytes + 64, np.uint8)
    moved = np.ndarray(array.shape, np.float32, room, -room.ctypes.data % 64)
    moved[...] = array
    return moved
