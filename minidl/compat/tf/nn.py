"""`tf.nn`: the activations, which `activation=` takes too, and a few helpers."""

from typing import Any

from minidl import activations, ops
from minidl.compat.tf import math
from minidl.compat.tf.system import nameable
from minidl.support.arguments import one_of
from minidl.support.missing import fallback

relu, relu6, leaky_relu = activations.relu, activations.relu6, activations.leaky_relu
elu, selu, gelu = activations.elu, activations.selu, activations.gelu
sigmoid, tanh, softplus = activations.sigmoid, activations.tanh, activations.softplus
softmax, log_softmax = activations.softmax, activations.log_softmax
silu = swish = activations.silu
l2_normalize, top_k = math.l2_normalize, math.top_k


@nameable
def sigmoid_cross_entropy_with_logits(labels: Any, logits: Any) -> Any:
    """−y·log p − (1 − y)·log(1 − p) for each entry, where p = sigmoid(z). It cannot overflow."""
    return weighted_cross_entropy_with_logits(labels, logits, 1.0)


@nameable
def weighted_cross_entropy_with_logits(labels: Any, logits: Any, pos_weight: Any) -> Any:
    """The same, with the term of the label 1 counting `pos_weight` times."""
    if_one, if_zero = ops.softplus(ops.negative(logits)), ops.softplus(logits)
    return ops.multiply(labels, pos_weight) * if_one + ops.subtract(1, labels) * if_zero


@nameable
def softmax_cross_entropy_with_logits(labels: Any, logits: Any, axis: int = -1) -> Any:
    """−Σ y · log softmax(z) along `axis`."""
    return -ops.sum(ops.multiply(labels, ops.log_softmax(logits, axis)), axis)


@nameable
def moments(x: Any, axes: Any, *, keepdims: bool = False) -> tuple[Any, Any]:
    """The mean and the variance over `axes`."""
    return ops.mean(x, axes, keepdims), ops.var(x, axes, keepdims)


@nameable
def depth_to_space(input: Any, block_size: int, data_format: str = "NHWC") -> Any:
    """Spread each pixel's channels over a block of n×n pixels, which makes the image larger."""
    one_of("data_format", data_format, "NHWC")
    (batch, height, width, channels), n = ops.shape(input), block_size
    blocks = ops.reshape(input, (batch, height, width, n, n, channels // n**2))
    return ops.reshape(ops.swapaxes(blocks, 2, 3), (batch, height * n, width * n, channels // n**2))


__getattr__ = fallback(__name__)
