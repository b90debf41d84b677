"""The arguments, weights and shapes that every kind of convolution has."""

from typing import Any

from minidl import initializers
from minidl.initializers import Initializer
from minidl.layer import Shape, Weight, expect_channels
from minidl.layers.activations import Activated, activation_name
from minidl.layers.dilation import window_of
from minidl.layers.window import Window
from minidl.support.arguments import one_of, pair

Size = int | tuple[int, int]


class Convolution(Activated):
    """A window, a kernel (rows, columns, in, ...), a bias."""

    kernel: Weight
    groups = 1

    def __init__(
        self,
        kernel_size: Size,
        strides: Size,
        padding: str,
        activation: Any,
        use_bias: bool,
        bias_initializer: str | Initializer,
        dilation_rate: Size = 1,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.kernel_size = pair("kernel_size", kernel_size)
        self.strides = pair("strides", strides)
        self.padding = one_of("padding", str(padding).lower(), "valid", "same")
        self.dilation_rate = pair("dilation_rate", dilation_rate)
        self.window  # noqa: B018 - refuses a bad combination now
        self.activation = activation_name(activation)
        self.use_bias = use_bias
        self.bias_initializer = initializers.get(bias_initializer)

    @property
    def window(self) -> Window:
        return window_of(self.kernel_size, self.strides, self.padding, self.dilation_rate)

    def _add_weights(self, shape: Shape, outputs: int, initializer: Initializer) -> None:
        self.kernel = self.add_weight("kernel", (*self.kernel_size, *shape), initializer)
        self.output_channels = outputs
        if self.use_bias:
            self.bias = self.add_weight("bias", (outputs,), self.bias_initializer)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        positions = self.window.positions(input_shape)
        expect_channels(input_shape, self.kernel.shape[2] * self.groups)
        return (input_shape[0], *positions, self.output_channels)
