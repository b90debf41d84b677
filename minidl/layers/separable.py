"""Separable convolution: filter each channel by itself, then mix the channels at each pixel."""

from typing import Any

from minidl import initializers
from minidl.initializers import Initializer
from minidl.layer import Array, Backward, Layer, Shape, Weight, expect_channels, expect_rank
from minidl.layers.activations import activated
from minidl.layers.convolution import Conv2D, DepthwiseConv2D
from minidl.layers.convolution_base import Convolution, Size
from minidl.support.arguments import positive


class SeparableConv2D(Convolution):
    """y = Conv2D(filters, 1)(DepthwiseConv2D(kernel_size)(x)), with one bias, at the end.

    For a 3×3 window that takes about a ninth of the weights and arithmetic of a Conv2D.
    """

    def __init__(
        self,
        filters: int,
        kernel_size: Size,
        strides: Size = 1,
        padding: str = "valid",
        *,
        depth_multiplier: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        depthwise_initializer: str | Initializer = "glorot_uniform",
        pointwise_initializer: str | Initializer = "glorot_uniform",
        bias_initializer: str | Initializer = "zeros",
        **options: Any,
    ) -> None:
        super().__init__(
            kernel_size, strides, padding, activation, use_bias, bias_initializer, **options
        )
        self.filters = self.output_channels = positive("filters", filters)
        self.depth_multiplier = positive("depth_multiplier", depth_multiplier)
        self.depthwise_initializer = initializers.get(depthwise_initializer)
        self.pointwise_initializer = initializers.get(pointwise_initializer)

    def build(self, input_shape: Shape) -> None:
        channels, copies = expect_channels(expect_rank(input_shape, 4)), self.depth_multiplier
        self.kernel = self.depthwise_kernel = self.add_weight(
            "depthwise_kernel", (*self.kernel_size, channels, copies), self.depthwise_initializer
        )
        self.pointwise_kernel = self.add_weight(
            "pointwise_kernel", (1, 1, channels * copies, self.filters), self.pointwise_initializer
        )
        if self.use_bias:
            self.bias = self.add_weight("bias", (self.filters,), self.bias_initializer)

    def before_activation(self) -> list[Layer]:
        """The two convolutions. They hold this layer's weights, which is where Keras keeps them."""
        shared: dict[str, Any] = {
            "name": self.name,
            "trainable": self.trainable,
            "dtype": self.dtype,
        }
        depthwise = DepthwiseConv2D(
            self.kernel_size,
            self.strides,
            self.padding,
            self.depth_multiplier,
            use_bias=False,
            dilation_rate=self.dilation_rate,
            **shared,
        )
        pointwise = Conv2D(self.filters, 1, use_bias=self.use_bias, **shared)
        _lend(depthwise, self._own_weights[:1], self.pointwise_kernel.shape[2])
        _lend(pointwise, self._own_weights[1:], self.filters)
        return [depthwise, pointwise]

    @activated
    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        depthwise, pointwise = self.before_activation()
        filtered, back_depthwise = depthwise.forward(x, training)
        y, back_pointwise = pointwise.forward(filtered, training)
        return y, lambda dy: back_depthwise(back_pointwise(dy))


def _lend(half: Convolution, weights: list[Weight], outputs: int) -> None:
    half.kernel, half.output_channels = weights[0], outputs
    half._own_weights, half.built = weights, True
    if half.use_bias:
        half.bias = weights[1]
