"""`tf.nn`: the activations, which `activation=` takes too, and two losses from logits."""

from typing import Any

from minidl import activations, ops
from minidl.compat.tf import math
from minidl.support.missing import fallback

relu, relu6, leaky_relu = activations.relu, activations.relu6, activations.leaky_relu
elu, selu, gelu = activations.elu, activations.selu, activations.gelu
sigmoid, tanh, softplus = activations.sigmoid, activations.tanh, activations.softplus
softmax, log_softmax = activations.softmax, activations.log_softmax
silu = swish = activations.silu
l2_normalize, top_k = math.l2_normalize, math.top_k


def sigmoid_cross_entropy_with_logits(labels: Any, logits: Any) -> Any:
    """log(1 + eᶻ) − y·z for each entry, written so that it cannot overflow."""
    pairs = ops.stack([logits, ops.zeros_like(logits)], -1)
    return ops.logsumexp(pairs, -1) - ops.multiply(labels, logits)


def softmax_cross_entropy_with_logits(labels: Any, logits: Any, axis: int = -1) -> Any:
    """−Σ y · log softmax(z) along `axis`."""
    return -ops.sum(ops.multiply(labels, ops.log_softmax(logits, axis)), axis)


__getattr__ = fallback(__name__)
