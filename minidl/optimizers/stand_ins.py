"""Where the fast engine puts a kernel in the place of an optimizer's `update`."""

import functools
from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from minidl.layer import Array, Weight

FindKernel = Callable[[Any], Callable[..., Array] | None]

_finders: WeakKeyDictionary[Weight, FindKernel | None] = WeakKeyDictionary()


def offer(find_kernel: FindKernel | None, weights: Iterable[Weight]) -> None:
    """From now on, these weights move by `find_kernel(optimizer)`, if that finds one."""
    _finders.update(dict.fromkeys(weights, find_kernel))


def may_be_compiled(move: Callable[[Any, Weight, Array], None]) -> Any:
    @functools.wraps(move)
    def dispatch(optimizer: Any, weight: Weight, w: Array) -> None:
        find = _finders.get(weight)
        if find and w.dtype == np.float32 and (kernel := find(optimizer)):
            weight.value = kernel(w, weight.grad, *optimizer.slots(weight))  # it clears `grad` too
        else:
            move(optimizer, weight, w)

    return dispatch
