"""A table of learnt vectors, looked up by number."""

from typing import Any

import numpy as np

from minidl import initializers
from minidl.initializers import Initializer
from minidl.layer import Array, Backward, Layer, Shape, expect_rank
from minidl.support.arguments import positive


class Embedding(Layer):
    """y = embeddings[x], for whole numbers x from 0 to input_dim − 1, such as patch positions."""

    per_sample = True

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        embeddings_initializer: str | Initializer = "uniform",
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.input_dim = positive("input_dim", input_dim)
        self.output_dim = positive("output_dim", output_dim)
        self.embeddings_initializer = initializers.get(embeddings_initializer)

    def build(self, input_shape: Shape | None = None) -> None:
        shape = (self.input_dim, self.output_dim)
        self.embeddings = self.add_weight("embeddings", shape, self.embeddings_initializer)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*expect_rank(input_shape), self.output_dim)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        numbers = np.rint(x)
        if (wrong := numbers[~((numbers >= 0) & (numbers < self.input_dim))]).size:
            raise ValueError(f"{self!r} has rows 0 to {self.input_dim - 1}; got {wrong[0]:g}.")
        rows = numbers.astype(np.intp)

        def backward(dy: Array) -> Array:
            np.add.at(self.embeddings.grad, rows, dy)  # unlike +=, this counts a row at each use
            return np.zeros_like(x)

        return self.embeddings.value[rows], backward
