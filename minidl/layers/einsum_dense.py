"""A dense layer whose kernel may have any number of axes."""

import math
from typing import Any

from minidl import initializers, ops
from minidl.initializers import Initializer
from minidl.layer import Array, Backward, Shape, expect_rank
from minidl.layers.activations import Activated, activated, activation_name
from minidl.ops.operation import sum_to


class EinsumDense(Activated):
    """y = einsum(equation, x, kernel) + bias. "abc,cde->abde" splits each vector into d heads.

    `output_shape` gives the sizes after the batch, or after "..."; None is the input's size there.
    `bias_axes` names the output's axes along which the bias varies.
    """

    def __init__(
        self,
        equation: str,
        output_shape: Any,
        activation: Any = None,
        bias_axes: str | None = None,
        kernel_initializer: str | Initializer = "glorot_uniform",
        bias_initializer: str | Initializer = "zeros",
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.equation, self.bias_axes = equation, bias_axes
        self.output_shape = (
            (output_shape,) if isinstance(output_shape, int) else tuple(output_shape)
        )
        self.activation = activation_name(activation)
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.bias_initializer = initializers.get(bias_initializer)
        terms = equation.replace("->", ",").replace(" ", "").split(",")
        self.letters = tuple(term.removeprefix("...") for term in terms)  # of x, kernel and y
        if "->" not in equation or len(terms) != 3 or not all(map(str.isalpha, self.letters)):
            raise ValueError(f"equation must be like 'abc,cd->abd' or '...c,cd->...d': {equation}.")

    def _sizes(self, shape: Shape) -> dict[str, Any]:
        """The size of each letter's axis."""
        given, _, made = self.letters
        expect_rank(shape, None if self.equation.startswith("...") else len(given))
        wanted = dict(zip(made[::-1], self.output_shape[::-1], strict=False))
        sizes = wanted | dict(zip(given[::-1], shape[::-1], strict=False))
        if not sizes.keys() >= {*"".join(self.letters), *(self.bias_axes or "")}:
            raise ValueError(f"{self.equation} does not fit the output shape {self.output_shape}.")
        return sizes

    def build(self, input_shape: Shape) -> None:
        sizes, (given, own, made) = self._sizes(input_shape), self.letters
        fan_in = math.prod(sizes[one] or 1 for one in own if one in given and one not in made)

        def as_a_matrix(shape: Shape, dtype: Any) -> Array:
            """So that the initializer counts the inputs and outputs as a Dense layer's."""
            matrix = self.kernel_initializer((fan_in, math.prod(shape) // fan_in), dtype)
            return matrix.reshape(shape)

        self.kernel = self.add_weight("kernel", [sizes[one] for one in own], as_a_matrix)
        if self.bias_axes:
            axes = made[min(map(made.index, self.bias_axes)) :]
            shape = [sizes[one] if one in self.bias_axes else 1 for one in axes]
            self.bias = self.add_weight("bias", shape, self.bias_initializer)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        sizes, (given, own, made) = self._sizes(input_shape), self.letters
        if tuple(sizes[one] for one in own) != self.kernel.shape:
            raise ValueError(f"its kernel has shape {self.kernel.shape}.")
        return (*input_shape[: len(input_shape) - len(given)], *(sizes[one] for one in made))

    @activated
    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        y, back = ops.einsum.formula(self.equation, x, self.kernel.value)

        def backward(dy: Array) -> Array:
            _, dx, dkernel = back(dy)
            self.kernel.grad += dkernel
            if self.bias_axes:
                self.bias.grad += sum_to(dy, self.bias.shape)
            return dx

        return y + self.bias.value if self.bias_axes else y, backward
