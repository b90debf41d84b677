"""A vision transformer as a PyTorch module, with the weights of one of `networks`.

It is written as a careful PyTorch user would: one product for queries, keys and values, PyTorch's
own fused attention, and sums in place.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from minidl import layers
from parity.bench.twin import filled, scaling


class Block(nn.Module):
    """Attention and a perceptron, each after a layer norm and added to its input."""

    def __init__(self, norm: Any, attention: Any, second_norm: Any, *dense: Any) -> None:
        super().__init__()
        *qkv, kernel, bias = attention.get_weights()
        self.heads, self.norms = attention.num_heads, nn.ModuleList(map(_norm, (norm, second_norm)))
        self.qkv = _linear(np.stack(qkv[::2], axis=1), np.stack(qkv[1::2]))
        self.mix = _linear(kernel, bias)
        self.expand, self.project = (_linear(*layer.get_weights()) for layer in dense)

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.norms[0](x)).unflatten(2, (3, self.heads, -1))
        mixed = functional.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4).unbind())
        x = self.mix(mixed.transpose(1, 2).flatten(2)).add_(x)
        return self.project(functional.gelu(self.expand(self.norms[1](x)))).add_(x)


class TransformerTwin(nn.Module):
    """Takes float pixels (batch, channels, height, width). For `logits`, the softmax goes."""

    def __init__(self, model: Any, logits: bool) -> None:
        super().__init__()

        def every(*kinds: type) -> list[Any]:
            return [layer for layer in model.all_layers() if isinstance(layer, kinds)]

        (patches,), (table,) = every(layers.Conv2D), every(layers.Embedding)
        self.scales = [*map(scaling, every(layers.Rescaling, layers.Normalization))]
        kernel, bias = patches.get_weights()
        convolution = nn.Conv2d(3, len(bias), patches.kernel_size, patches.strides)
        self.patches = filled(convolution, kernel.transpose(3, 2, 0, 1), bias)
        self.patches.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.positions = nn.Parameter(torch.from_numpy(table.embeddings.numpy()))
        *body, norm, head = every(
            layers.LayerNormalization, layers.MultiHeadAttention, layers.Dense
        )
        self.blocks = nn.Sequential(*(Block(*body[at : at + 5]) for at in range(0, len(body), 5)))
        self.norm, self.head = _norm(norm), _linear(*head.get_weights())
        self.averages, self.logits = bool(every(layers.GlobalAveragePooling1D)), logits

    def forward(self, x: Tensor) -> Tensor:
        for scale in self.scales:
            x = scale(x)
        x = self.patches(x).flatten(2).transpose(1, 2)
        if not self.averages:
            x = functional.pad(x, (0, 0, 1, 0))  # the class token
        x = self.norm(self.blocks(x + self.positions))
        y = self.head(x.mean(1) if self.averages else x[:, 0])
        return y if self.logits else y.softmax(1)


def _linear(kernel: np.ndarray, bias: np.ndarray) -> nn.Module:
    matrix = kernel.reshape(-1, bias.size)
    return filled(nn.Linear(*matrix.shape), matrix.T, bias.ravel())


def _norm(layer: Any) -> nn.Module:
    return filled(nn.LayerNorm(layer.sizes, layer.epsilon), *layer.get_weights())
