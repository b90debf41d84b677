"""The arrays of many weights at once, for the loops that need them at every step."""

from collections.abc import Iterable

from minidl.graph.weight import Weight
from minidl.ops.operation import Array


def values_of(weights: Iterable[Weight]) -> list[Array]:
    """Each weight's `value`, outside any trace."""
    return [weight._value for weight in weights]


def hand_over(weights: Iterable[Weight], values: Iterable[Array]) -> None:
    """Set each weight's `value` to an array that already has its shape, dtype and order."""
    for weight, value in zip(weights, values, strict=True):
        weight._value = value
