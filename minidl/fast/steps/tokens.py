"""Steps for the other layers of a transformer, whose arrays are (batch, tokens, width)."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from minidl import ops
from minidl.fast.kernels import rowwise
from minidl.fast.kernels.arithmetic import ADD, combine, sum_to
from minidl.fast.kernels.channelwise import constant
from minidl.fast.kernels.moving import add_rows
from minidl.fast.steps.base import Compiled, Site
from minidl.fast.steps.convolution import Convolution
from minidl.fast.steps.operations import contract, terms_of
from minidl.layer import Array, Backward
from minidl.optimizers.clipping import gradient_of


class NormalizeRows(Compiled):
    """LayerNormalization along the last axes."""

    @staticmethod
    def fits(chain: list[Site]) -> bool:
        rank = len(chain[0].output_shape)
        axes = chain[0].layer.axes(rank)
        return axes == tuple(range(axes[0], rank))

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        norm, width = self.layer, math.prod(self.layer.sizes)
        gamma = norm.gamma.value if norm.scale else constant(1.0, width)
        beta = norm.beta.value if norm.center else constant(0.0, width)
        y, statistics = rowwise.layer_norm(x, gamma, beta, norm.epsilon)

        def backward(dy: Array) -> Array:
            dx, dgamma, dbeta = rowwise.layer_norm_backward(dy, x, gamma, statistics)
            if norm.trainable and norm.scale:
                norm.gamma.grad += dgamma
            if norm.trainable and norm.center:
                norm.beta.grad += dbeta.reshape(norm.sizes)
            return dx

        return y, backward


class Softmax(Compiled):
    """Softmax along the last axis."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        y = rowwise.softmax(x)
        return y, lambda dy: rowwise.softmax_backward(dy, y)


class Project(Convolution):
    """An EinsumDense that is a Dense layer once its axes are merged, as attention's are."""

    @staticmethod
    def fits(chain: list[Site]) -> bool:
        layer = chain[0].layer
        given, own, made = layer.letters
        summed = "".join(letter for letter in own if letter in given)
        kept, new = given.removesuffix(summed), own.removeprefix(summed)
        has_batch = len(summed) < len(chain[0].shapes[0])
        in_order = (given, own, made) == (kept + summed, summed + new, kept + new)
        return has_batch and in_order and {*(layer.bias_axes or new)} == {*new}

    def __init__(self, chain: list[Site]) -> None:
        first, (given, own, _) = chain[0], chain[0].layer.letters
        shape, summed = first.shapes[0], sum(letter in given for letter in own)
        rows = math.prod(shape[1 : len(shape) - summed])
        inputs = math.prod(shape[1:]) // rows
        merged = (None, rows, first.layer.kernel.value.size // inputs)
        self.shapes = shape[1:], first.output_shape[1:]
        super().__init__(
            [replace(site, shapes=((None, rows, inputs),), output_shape=merged) for site in chain]
        )

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        before, after = self.shapes
        y, back = super().forward(x, training)

        def backward(dy: Array) -> Array | None:
            dx = back(dy.reshape(-1, *self.output_shape))
            return None if dx is None else dx.reshape(-1, *before)

        return y.reshape(-1, *after), backward


class Contract(Compiled):
    """Any other EinsumDense, such as one that gives each channel a scale."""

    @staticmethod
    def fits(chain: list[Site]) -> bool:
        return _terms(chain[0]) is not None

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        self.terms = _terms(chain[0])

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        layer = self.layer
        y, (by_x, by_kernel) = contract(self.terms, x, layer.kernel.value)

        def backward(dy: Array) -> Array | None:
            if layer.trainable:
                layer.kernel.grad += by_kernel(dy)
                if layer.bias_axes:
                    layer.bias.grad += sum_to(layer.bias.shape, dy)
            return by_x(dy) if self.needs_dx else None

        return combine(ADD, y, layer.bias.value) if layer.bias_axes else y, backward


def _terms(site: Site) -> Any:
    return terms_of(site.layer.equation, [site.shapes[0], site.layer.kernel.shape])


class Reduce(Compiled):
    """A sum or a mean over neighbouring axes before the last, such as that of the tokens."""

    @staticmethod
    def fits(chain: list[Site]) -> bool:
        axes, shape = _reduced_axes(chain[0]), chain[0].shapes[0]
        return (
            bool(axes)
            and axes == [*range(axes[0], axes[-1] + 1)]
            and (math.prod(size or 1 for size in shape[axes[-1] + 1 :]) > 1)
        )

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        self.axes = _reduced_axes(chain[0])

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        shape, site = x.shape, self.chain[0]
        kept = tuple(1 if axis in self.axes else size for axis, size in enumerate(shape))
        count = 1 if site.kind is ops.sum else x.size // math.prod(kept)
        y = sum_to(kept, x) / count
        if len(site.output_shape) < len(kept):
            y = y.squeeze(tuple(self.axes))
        return y, lambda dy: np.broadcast_to(dy.reshape(kept) / count, shape)


def _reduced_axes(site: Site) -> list[int]:
    axis = site.layer.argument("axis") if site.is_operation else 1
    return [] if axis is None else sorted(int(one) % len(site.shapes[0]) for one in np.ravel(axis))


class LookUp(Compiled):
    """Embedding. Its own forward pass is quick enough, and checks the numbers."""

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        def backward(dy: Array) -> Array | None:
            if self.layer.trainable:
                add_rows(dy, np.rint(x).astype(np.int64), gradient_of(self.layer.embeddings))
            return np.zeros_like(x) if self.needs_dx else None

        return self.layer.forward(x, training)[0], backward
