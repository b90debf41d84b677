"""Where a model starts."""

from typing import Any

import numpy as np

from minidl.graph.symbols import Node
from minidl.layer import Layer, Shape, Symbol


class InputLayer(Layer):
    """Declares the shape of one sample. A size of None accepts any."""

    def __init__(
        self,
        shape: Shape | None = None,
        batch_size: int | None = None,
        *,
        batch_shape: Shape | None = None,
        **options: Any,
    ) -> None:
        if np.dtype(options.get("dtype")).kind in "biu":  # every input is converted to fractions
            del options["dtype"]
        super().__init__(**options)
        sizes = (
            batch_shape[1:] if batch_shape else self.input_shape_hint if shape is None else shape
        )
        if not isinstance(sizes, tuple | list) or any(n is not None and n < 1 for n in sizes):
            raise ValueError(f"An input needs a shape such as (64, 64, 3); got {sizes!r}.")
        self.batch_shape = (None, *(n and int(n) for n in sizes))  # any batch size is accepted
        self.built = True
        node = Node(self, ())
        node.outputs = (Symbol(self.batch_shape, node, self.dtype),)
        self.nodes.append(node)

    def get_config(self) -> dict[str, Any]:
        return {"batch_shape": self.batch_shape, "dtype": self.dtype, "name": self.name}


def Input(shape: Shape | None = None, batch_size: int | None = None, **options: Any) -> Symbol:
    """The symbol for a model's input: call layers on it to describe the model."""
    return InputLayer(shape, batch_size, **options).output
