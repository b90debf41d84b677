"""The step for a frozen squeeze-excite block."""

from typing import Any

from minidl.fast.kernels.activations import IDENTITY, Activation, activation_of
from minidl.fast.kernels.channelwise import constant
from minidl.fast.kernels.squeeze_excite import squeeze_excite
from minidl.fast.steps.base import Compiled, no_gradient
from minidl.layer import Array, Backward


class SqueezeExcite(Compiled):
    """Global average pooling, two 1×1 convolutions with their activations, and the Multiply."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        last = [site.layer for site in self.chain[-5:-1]]
        return squeeze_excite(x, _dense(*last[:2]), _dense(*last[2:])), no_gradient


def _dense(conv: Any, after: Any) -> tuple[Array, Array, Activation]:
    bias = conv.bias.value if conv.use_bias else constant(0.0, conv.filters)
    return conv.kernel.value, bias, activation_of(after) or IDENTITY
