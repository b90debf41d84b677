"""Regularizers: penalties on large weights, which are added to the loss."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.ops.operation import Array, Operation, Result
from minidl.support.arguments import Configurable, accepts, look_up
from minidl.support.missing import fallback

__getattr__ = fallback(__name__)


class Regularizer(Configurable):
    """Subclass this and write `__call__(x)` with `minidl.ops`. A plain function will do too."""

    def __call__(self, x: Any) -> Any:
        raise NotImplementedError


@Operation
def penalty(x: Array, l1: float, l2: float) -> Result:
    """y = l1 · Σ|x| + l2 · Σx²."""
    y = l2 * np.square(x).sum() + (l1 * np.abs(x).sum() if l1 else 0)
    return y, lambda dy: dy * 2 * l2 * x + dy * l1 * np.sign(x) if l1 else dy * 2 * l2 * x


class L1L2(Regularizer):
    """l1 · Σ|w| + l2 · Σw²."""

    def __init__(self, l1: float | None = 0.0, l2: float | None = 0.0) -> None:
        self.l1, self.l2 = float(l1 or 0), float(l2 or 0)
        if not (0 <= self.l1 < math.inf and 0 <= self.l2 < math.inf):
            raise ValueError(f"A penalty's factor must be a number, 0 or more; got {l1} and {l2}.")

    def __call__(self, x: Any) -> Any:
        return penalty(x, self.l1, self.l2)


class L1(L1L2):
    """l1 · Σ|w|, which drives many weights to zero."""

    def __init__(self, l1: float = 0.01) -> None:
        super().__init__(l1=l1)


class L2(L1L2):
    """l2 · Σw², which keeps all the weights small."""

    def __init__(self, l2: float = 0.01) -> None:
        super().__init__(l2=l2)


l1, l2, l1_l2 = L1, L2, L1L2


def get(identifier: Any) -> Callable[[Any], Any] | None:
    """The regularizer that a name or a class stands for. A function stands for itself."""
    if isinstance(identifier, type):
        return identifier()
    if identifier is None or callable(identifier):
        return identifier
    return look_up(identifier, Regularizer, {"l1": L1, "l2": L2, "l1_l2": L1L2})


def take_from(options: dict[str, Any], kind: type) -> dict[str, Any]:
    """Move `activity_regularizer` out of a layer's options, and one for each initializer."""
    names = [key.removesuffix("_regularizer") for key in options if key.endswith("_regularizer")]
    known = (one for one in names if one == "activity" or accepts(kind, f"{one}_initializer"))
    taken = {name: get(options.pop(f"{name}_regularizer")) for name in known}
    return {name: one for name, one in taken.items() if one}


def of_weight(layer: Any, name: str | None) -> Any:
    """The regularizer that `layer` was given for its weight of that name."""
    given = layer.regularizers
    depthwise = given.get("depthwise") if name == "kernel" else None
    return given.get(str(name).removesuffix("_kernel"), depthwise)
