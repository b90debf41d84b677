"""Matrix products."""

import string
from typing import Any

import numpy as np

from minidl.ops.operation import Array, Result, operation


@operation
def matmul(x1: Array, x2: Array) -> Result:
    """y = x₁ @ x₂, over the last two axes. The axes before them broadcast."""
    # A vector counts as one row on the left, and as one column on the right.
    a, b = x1[None] if x1.ndim == 1 else x1, x2[:, None] if x2.ndim == 1 else x2

    def backward(dy: Array) -> tuple[Array, Array]:
        dy = dy.reshape(*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
        if b.ndim == 2:  # one matrix served every row, so one product sums over them all
            db = a.reshape(-1, a.shape[-1]).T @ dy.reshape(-1, dy.shape[-1])
        else:
            db = a.mT @ dy
        return dy @ b.mT, db[..., 0] if x2.ndim == 1 else db

    return x1 @ x2, backward


@operation
def einsum(subscripts: str, *operands: Array) -> Result:
    """A sum of products, with a letter for each axis: "ij,jk->ik" is the matrix product.

    An operand's gradient is another einsum, in which it has changed places with the result.
    """
    terms, result = spelled_out(subscripts, [one.ndim for one in operands])

    def gradient(at: int, dy: Array) -> Array:
        others, own = [*terms[:at], result, *terms[at + 1 :]], terms[at]
        ones = np.broadcast_to(dy.dtype.type(1), operands[at].shape)
        factors = [*operands[:at], dy, *operands[at + 1 :]]
        kept = "".join(letter for letter in own if letter in "".join(others))
        d = np.einsum(f"{','.join(others)}->{kept}", *factors, optimize=True)
        return ones * np.expand_dims(d, [i for i, one in enumerate(own) if one not in kept])

    y = np.einsum(f"{','.join(terms)}->{result}", *operands, optimize=True)
    return y, lambda dy: (None, *(gradient(at, dy) for at in range(len(terms))))


@operation
def tensordot(x1: Array, x2: Array, axes: Any = 2) -> Result:
    """The sum of products over pairs of axes: (those of x₁, those of x₂), or the middle `axes`."""
    pairs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(np.ravel, axes)
    left = list(string.ascii_lowercase[: x1.ndim])
    right = list(string.ascii_uppercase[: x2.ndim])
    for first, second in zip(*pairs, strict=True):
        if x1.shape[first] != x2.shape[second]:
            raise ValueError(f"sizes {x1.shape[first]} and {x2.shape[second]} do not match.")
        right[second] = left[first]
    result = "".join(letter for letter in left + right if (letter in left) != (letter in right))
    y, back = einsum.formula(f"{''.join(left)},{''.join(right)}->{result}", x1, x2)
    return y, lambda dy: back(dy)[1:]


@operation
def dot(x1: Array, x2: Array) -> Result:
    """The sum of products over the last axis of x₁ and the last but one of x₂."""
    return tensordot.formula(x1, x2, ([-1], [max(x2.ndim - 2, 0)]) if x1.ndim and x2.ndim else 0)


def spelled_out(subscripts: str, ranks: list[int]) -> tuple[list[str], str]:
    """The letters of each operand and of the result, with letters in the place of "..."."""
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    if given.count(",") + 1 != len(ranks):
        raise ValueError(f"{subscripts!r} does not name {len(ranks)} operand(s).")
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    terms, widest = [], 0
    for term, rank in zip(given.split(","), ranks, strict=True):
        hidden = rank - len(term) + 3 if "..." in term else 0
        terms.append(term.replace("...", spare[:hidden][::-1]))
        widest = max(widest, hidden)
    if any(len(set(term)) < len(term) for term in terms):
        raise ValueError(f"{subscripts!r} takes a diagonal, which is not supported.")
    if not arrow:
        result = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    return terms, result.replace("...", spare[:widest][::-1])
