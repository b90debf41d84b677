"""Attention. It is written with operations, so it has no backward pass of its own."""

import math
from typing import Any

from minidl import initializers, ops
from minidl.initializers import Initializer
from minidl.layer import Layer, Shape
from minidl.layers.dropout import Dropout
from minidl.layers.einsum_dense import EinsumDense
from minidl.support import seeding
from minidl.support.arguments import positive


class MultiHeadAttention(Layer):
    """Each token takes a mean of the values, weighted by how well their keys fit its query.

    For each head, that is softmax(Q Kᵀ / √key_dim) V. Q, K and V are dense layers' outputs, and a
    last dense layer mixes the heads. Inputs are (batch, tokens, width); an image's pixels count as
    tokens.
    """

    def __init__(
        self,
        num_heads: int,
        key_dim: int,
        value_dim: int | None = None,
        dropout: float = 0.0,
        use_bias: bool = True,
        output_shape: Any = None,
        attention_axes: Any = None,
        *,
        kernel_initializer: str | Initializer = "glorot_uniform",
        bias_initializer: str | Initializer = "zeros",
        seed: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.num_heads = positive("num_heads", num_heads)
        self.key_dim = positive("key_dim", key_dim)
        self.value_dim = positive("value_dim", value_dim or key_dim)
        self.dropout, self.use_bias, self.seed = dropout, use_bias, seeding.new_seed(seed)
        self.output_shape = (output_shape,) if isinstance(output_shape, int) else output_shape
        self.attention_axes = (
            (attention_axes,) if isinstance(attention_axes, int) else attention_axes
        )
        self.kernel_initializer = initializers.get(kernel_initializer)
        self.bias_initializer = initializers.get(bias_initializer)

    def build(self, query_shape: Shape, value_shape: Any = None, key_shape: Any = None) -> None:
        tokens = list(range(1, len(query_shape) - 1))
        if (
            not tokens
            or [axis % len(query_shape) for axis in self.attention_axes or tokens] != tokens
        ):
            raise ValueError("it attends over all the axes between the batch and the last one.")
        widths = self.output_shape or query_shape[-1:]
        letters = "efgh"[: len(widths)]
        self.query_dense = self._dense("query", "abc,cde->abde", (self.num_heads, self.key_dim))
        self.key_dense = self._dense("key", "abc,cde->abde", (self.num_heads, self.key_dim))
        self.value_dense = self._dense("value", "abc,cde->abde", (self.num_heads, self.value_dim))
        self.dropout_layer = Dropout(self.dropout, seed=self.seed, name="dropout", dtype=self.dtype)
        self.output_dense = self._dense(
            "attention_output", f"abcd,cd{letters}->ab{letters}", widths
        )
        value_shape = value_shape or query_shape
        self.query_dense.build((None, None, query_shape[-1]))
        self.key_dense.build((None, None, (key_shape or value_shape)[-1]))
        self.value_dense.build((None, None, value_shape[-1]))
        self.output_dense.build((None, None, self.num_heads, self.value_dim))

    def _dense(self, name: str, equation: str, sizes: Shape) -> EinsumDense:
        return EinsumDense(
            equation,
            (None, *sizes),
            bias_axes=equation[-len(sizes) :] if self.use_bias else None,
            kernel_initializer=self.kernel_initializer,
            bias_initializer=self.bias_initializer,
            kernel_regularizer=self.regularizers.get("kernel"),
            bias_regularizer=self.regularizers.get("bias"),
            # The layer's own penalty is that on the last one's output.
            activity_regularizer=None if "output" in name else self.regularizers.get("activity"),
            name=name,
            trainable=self.trainable,
            dtype=self.dtype,
        )

    def call(  # type: ignore[override]
        self,
        query: Any,
        value: Any,
        key: Any = None,
        *,
        attention_mask: Any = None,
        return_attention_scores: bool = False,
        use_causal_mask: bool = False,
        training: bool | None = None,
    ) -> Any:
        """`attention_mask` is (batch, queries, keys), and true where a query may see a key."""
        key = value if key is None else key
        q = self.query_dense(_as_tokens(query))  # (batch, queries, heads, key_dim)
        k = self.key_dense(_as_tokens(key))  # (batch, keys, heads, key_dim)
        v = self.value_dense(_as_tokens(value))  # (batch, keys, heads, value_dim)

        scores = ops.einsum("bqhd,bkhd->bhqk", q, k) / math.sqrt(self.key_dim)
        allowed = _allowed(attention_mask, use_causal_mask, scores)
        if allowed is None:
            weights = ops.softmax(scores)
        else:  # a query that may see no key gets weights of zero
            weights = ops.softmax(ops.where(allowed, scores, -1e9)) * allowed
        mixed = ops.einsum("bhqk,bkhd->bqhd", self.dropout_layer(weights, training=training), v)

        y = self.output_dense(mixed)  # (batch, queries, width)
        if ops.ndim(query) > 3:
            rows, columns = ops.shape(query)[1:-1], ops.shape(key)[1:-1]
            y = ops.reshape(y, (-1, *rows, *y.shape[2:]))
            weights = ops.reshape(weights, (-1, self.num_heads, *rows, *columns))
        return (y, weights) if return_attention_scores else y


def _as_tokens(x: Any) -> Any:
    """(batch, ..., width) as (batch, tokens, width)."""
    if ops.ndim(x) == 3:
        return x
    return ops.reshape(x, (-1, math.prod(ops.shape(x)[1:-1]), x.shape[-1]))


def _allowed(mask: Any, causal: bool, scores: Any) -> Any:
    """Which query may see which key, in a shape that broadcasts to the scores'; None for all."""
    if mask is not None:
        mask = ops.cast(mask, "bool")
        mask = ops.expand_dims(mask, -3) if ops.ndim(mask) < 4 else mask  # the same for each head
    if not causal:
        return mask
    earlier = ops.tril(ops.ones(ops.shape(scores)[2:], "bool"))
    return earlier if mask is None else ops.logical_and(mask, earlier)
