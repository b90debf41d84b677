"""Steps for `minidl.ops`, whose operands may be symbols, weights or constants."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minidl import ops
from minidl.fast.kernels.arithmetic import ADD, DIVIDE, MULTIPLY, SUBTRACT, combine, sum_to
from minidl.fast.kernels.batched import matmul
from minidl.fast.kernels.einsum import einsum
from minidl.fast.steps.base import Compiled, Site
from minidl.layer import Array, Backward, Shape
from minidl.ops.operation import Traced
from minidl.ops.products import spelled_out
from minidl.support.trees import leaves

Gradients = tuple[Callable[[Array], Array], ...]  # for each operand, from dy to its gradient


def operands_of(site: Site) -> tuple[Any, ...]:
    """The two arrays that a call takes, or none if it takes more, or a list of symbols."""
    operands = site.layer.arguments[site.kind is ops.einsum :]
    whole = all(isinstance(one, Traced) or not leaves(one, Traced) for one in operands)
    return operands if whole and len(operands) == 2 else ()


def shapes_of(site: Site) -> list[Shape]:
    return [one.shape if hasattr(one, "shape") else np.shape(one) for one in operands_of(site)]


class Binary(Compiled):
    """An operation on two arrays. It works out only the gradients that something needs."""

    @staticmethod
    def fits(chain: list[Site]) -> bool:
        shapes = shapes_of(chain[0])
        return bool(shapes) and not any(0 in shape for shape in shapes)

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        self.operands = [
            one if isinstance(one, Traced) else np.asarray(one, np.float32)
            for one in operands_of(chain[0])
        ]

    def compute(self, a: Array, b: Array) -> tuple[Array, Gradients]:
        raise NotImplementedError

    def forward(self, x: Any, training: bool) -> tuple[Array, Backward]:
        given = iter(x if isinstance(x, tuple) else (x,))

        def value(one: Any) -> Array:
            if not isinstance(one, Traced):
                return one
            return np.asarray(one.value if one.is_weight else next(given), np.float32)  # type: ignore[attr-defined]

        y, gradients = self.compute(*map(value, self.operands))

        def backward(dy: Array) -> Any:
            dx, wanted = [], iter(self.chain[0].wanted)
            for one, gradient in zip(self.operands, gradients, strict=True):
                if isinstance(one, Traced) and not one.is_weight:
                    dx.append(gradient(dy) if next(wanted) else None)
                elif any(one is weight for weight in self.layer.trainable_variables):
                    one.grad += gradient(dy)  # type: ignore[union-attr]
            return dx[0] if len(dx) == 1 else tuple(dx)

        return y, backward


class Arithmetic(Binary):
    """add, subtract, multiply or divide."""

    def compute(self, a: Array, b: Array) -> tuple[Array, Gradients]:
        return _ARITHMETIC[self.chain[0].kind](a, b)


def _add(a: Array, b: Array) -> tuple[Array, Gradients]:
    left, right = a.shape, b.shape  # the closures must not keep the arrays alive
    return combine(ADD, a, b), (lambda dy: sum_to(left, dy), lambda dy: sum_to(right, dy))


def _subtract(a: Array, b: Array) -> tuple[Array, Gradients]:
    left, right = a.shape, b.shape
    return combine(SUBTRACT, a, b), (lambda dy: sum_to(left, dy), lambda dy: -sum_to(right, dy))


def _multiply(a: Array, b: Array) -> tuple[Array, Gradients]:
    gradients = lambda dy: sum_to(a.shape, dy, b), lambda dy: sum_to(b.shape, dy, a)
    return combine(MULTIPLY, a, b), gradients


def _divide(a: Array, b: Array) -> tuple[Array, Gradients]:
    y, left = combine(DIVIDE, a, b), a.shape
    return y, (
        lambda dy: sum_to(left, combine(DIVIDE, dy, b)),
        lambda dy: combine(DIVIDE, sum_to(b.shape, dy, y), -b),
    )


_ARITHMETIC = {ops.add: _add, ops.subtract: _subtract, ops.multiply: _multiply, ops.divide: _divide}


class MatrixProduct(Binary):
    """matmul of two matrices, or stacks of them."""

    @staticmethod
    def fits(chain: list[Site]) -> bool:
        return Binary.fits(chain) and min(map(len, shapes_of(chain[0]))) > 1

    def compute(self, a: Array, b: Array) -> tuple[Array, Gradients]:
        if b.ndim == 2:  # one matrix serves every row, so the stack is one tall matrix
            rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
            tall = len(rows), b.shape[1]
            return matmul(rows, b).reshape(*a.shape[:-1], b.shape[1]), (
                lambda dy: matmul(dy.reshape(tall), b.T).reshape(a.shape),
                lambda dy: matmul(rows.T, dy.reshape(tall)),
            )
        return matmul(a, b), (
            lambda dy: sum_to(a.shape, matmul(dy, b.mT)),
            lambda dy: sum_to(b.shape, matmul(a.mT, dy)),
        )


def terms_of(equation: str, shapes: list[Shape]) -> tuple[str, str, str] | None:
    """The three terms of an einsum of two arrays, unless it broadcasts, or sums one by itself."""
    (left, right), result = spelled_out(equation, [len(shape) for shape in shapes])
    sizes = set(zip(left + right, (*shapes[0], *shapes[1]), strict=True))
    letters = left + right + result
    fits = len(sizes) == len(set(letters)) and all(letters.count(one) > 1 for one in letters)
    return (left, right, result) if fits else None


def contract(terms: Any, a: Array, b: Array) -> tuple[Array, Gradients]:
    """An einsum. In an operand's gradient, that operand has changed places with the result."""
    left, right, result = terms
    return einsum(left, right, result, a, b), (
        lambda dy: einsum(result, right, left, dy, b),
        lambda dy: einsum(left, result, right, a, dy),
    )


class Einsum(Binary):
    """einsum of two arrays."""

    @staticmethod
    def fits(chain: list[Site]) -> bool:
        site = chain[0]
        return Binary.fits(chain) and bool(terms_of(site.layer.arguments[0], shapes_of(site)))

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        self.terms = terms_of(self.layer.arguments[0], shapes_of(chain[0]))

    def compute(self, a: Array, b: Array) -> tuple[Array, Gradients]:
        return contract(self.terms, a, b)
