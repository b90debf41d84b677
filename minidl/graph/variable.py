"""Keras's `Variable`: a weight that a script makes by itself."""

from typing import Any

import numpy as np

from minidl import initializers
from minidl.graph.symbols import tracing
from minidl.graph.weight import Weight
from minidl.support.arguments import float_type


class Variable(Weight):
    """A weight from its first value, or from an initializer and a shape.

    It belongs to the first layer that keeps it in an attribute.
    """

    has_owner = False

    def __init__(
        self,
        initializer: Any = None,
        shape: Any = None,
        dtype: Any = None,
        trainable: bool = True,
        name: str | None = None,
        *,
        initial_value: Any = None,
    ) -> None:
        given, kind = initializer if initial_value is None else initial_value, float_type(dtype)
        if isinstance(given, str) or callable(given):
            given = given() if shape is None else initializers.get(given)(tuple(shape), kind)
        with tracing(None):
            super().__init__(name or "variable", np.array(given, kind), trainable)
