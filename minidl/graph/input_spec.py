"""Keras's `InputSpec`, with which a layer of your own says what it can be called on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minidl.support.trees import leaves


@dataclass
class InputSpec:
    """Set `self.input_spec` to one, or to a list with one for each input. None allows anything."""

    dtype: Any = None
    shape: Any = None
    ndim: int | None = None
    max_ndim: int | None = None
    min_ndim: int | None = None
    axes: dict[int, int | None] | None = None  # the size of each of these axes
    name: str | None = field(default=None, kw_only=True)

    def check(self, x: Any) -> None:
        """Raise if x does not fit. A model converts its inputs, so fractions pass for any dtype."""
        shape, rank = x.shape, len(x.shape)
        exact = self.ndim if self.shape is None else len(self.shape)
        sizes = dict(enumerate(self.shape or ())) | (self.axes or {})
        fits = (
            exact in (None, rank)
            and (self.min_ndim or 0) <= rank <= (self.max_ndim or rank)
            and all(-rank <= axis < rank for axis in sizes)
            and all(n is None or shape[axis] in (None, n) for axis, n in sizes.items())
            and (self.dtype is None or np.dtype(x.dtype).kind in ("f", np.dtype(self.dtype).kind))
        )
        if not fits:
            wanted = (f"{key}={one}" for key, one in vars(self).items() if one is not None)
            raise ValueError(f"its input_spec asks for {', '.join(wanted)}.")


def check_input_spec(layer: Any, inputs: Any) -> None:
    """Hold the first argument of a call to the layer's `input_spec`, if it has one."""
    if not layer.input_spec:
        return
    specs, given = leaves(layer.input_spec), leaves(inputs)
    if len(specs) != len(given):
        raise ValueError(f"its input_spec asks for {len(specs)} input(s).")
    for spec, x in zip(specs, given, strict=True):
        if spec is not None:
            spec.check(x)
