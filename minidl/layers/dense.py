"""The fully connected layer."""

from typing import Any

from minidl import initializers
from minidl.initializers import Initializer
from minidl.layer import Array, Backward, Shape, expect_channels
from minidl.layers.activations import Activated, activated, activation_name
from minidl.support.arguments import positive


class Dense(Activated):
    """y = x @ kernel + bias, for x of shape (batch, ..., inputs) and kernel (inputs, units)."""

    def __init__(
        self,
        units: int,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: str | Initializer = "glorot_uniform",
        bias_initializer: str | Initializer = "zeros",
        **options: Any,
    ) -> None:
        if "input_dim" in options:
            options["input_shape"] = (options.pop("input_dim"),)
        super().__init__(**options)
        self.units = positive("units", units)
        self.activation = activation_name(activation)
        self.use_bias = use_bias
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.bias_initializer = initializers.get(bias_initializer)

    def build(self, input_shape: Shape) -> None:
        shape = (expect_channels(input_shape), self.units)
        self.kernel = self.add_weight("kernel", shape, self.kernel_initializer)
        if self.use_bias:
            self.bias = self.add_weight("bias", (self.units,), self.bias_initializer)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        expect_channels(input_shape, self.kernel.shape[0])
        return (*input_shape[:-1], self.units)

    @activated
    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        y = x @ self.kernel.value
        if self.use_bias:
            y += self.bias.value

        def backward(dy: Array) -> Array:
            self.kernel.grad += rows(x).T @ rows(dy)
            if self.use_bias:
                self.bias.grad += rows(dy).sum(axis=0)
            return dy @ self.kernel.value.T

        return y, backward


def rows(x: Array) -> Array:
    """(batch, ..., channels) as a matrix: one row for each sample and position."""
    return x.reshape(-1, x.shape[-1])
