"""An einsum of two arrays, as whichever of the other kernels it amounts to."""

import math

from minidl.fast.kernels.arithmetic import MULTIPLY, combine, sum_to
from minidl.fast.kernels.batched import matmul
from minidl.layer import Array


def einsum(left: str, right: str, result: str, a: Array, b: Array) -> Array:
    """The einsum "left,right->result". Each letter is in at least two terms, with one size."""
    sizes = dict(zip(left + right, a.shape + b.shape, strict=True))
    summed = "".join(letter for letter in left if letter not in result)
    rows = "".join(letter for letter in result if letter not in right)
    columns = "".join(letter for letter in result if letter not in left)
    stack = "".join(letter for letter in result if letter not in rows + columns)

    def grouped(x: Array, term: str, *groups: str) -> Array:
        """x with one axis for each group of letters; a letter that x lacks has size 1."""
        x = x.transpose([term.index(letter) for letter in "".join(groups) if letter in term])
        return x.reshape([math.prod(sizes[one] for one in some if one in term) for some in groups])

    if not summed:
        return combine(MULTIPLY, grouped(a, left, *result), grouped(b, right, *result))
    if not rows + columns:
        kept = tuple(1 if letter in summed else sizes[letter] for letter in left)
        y, order = sum_to(kept, a, grouped(b, right, *left)), "".join(filter(result.count, left))
    else:
        y = matmul(
            grouped(a, left, *stack, rows, summed), grouped(b, right, *stack, summed, columns)
        )
        order = stack + rows + columns
    return grouped(y.reshape([sizes[letter] for letter in order]), order, *result)
