"""What every compiled step is made from."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from minidl.fast.runtime import recording
from minidl.layer import Array, Backward, Shape
from minidl.ops.bound import BoundOperation

T = TypeVar("T")


@dataclass(frozen=True)
class Site:
    """A layer or an operation at one place in a program."""

    layer: Any
    shapes: tuple[Shape, ...]  # of its inputs
    output_shape: Shape
    training: bool
    needs_dx: bool  # whether anything upstream wants a gradient
    goes_backward: bool  # whether that, or the layer's own weights, call for a backward pass
    wanted: tuple[bool, ...] = ()  # `needs_dx`, input by input
    floats: tuple[bool, ...] = ()  # which inputs are float32

    @property
    def is_operation(self) -> bool:
        return isinstance(self.layer, BoundOperation)

    @property
    def kind(self) -> Any:
        """What a rule calls it: a layer's type, or an operation such as `ops.add`."""
        return self.layer.operation if self.is_operation else type(self.layer)


class Compiled:
    """Stands in for a chain of layers: the same `forward` contract, on the same weights.

    It reads the weights afresh on every call, and its `backward` returns None for a gradient that
    nothing needs.
    """

    def __init__(self, chain: list[Site]) -> None:
        self.chain = chain
        self.layer = chain[0].layer
        self.needs_dx = chain[0].needs_dx
        self.goes_backward = any(site.goes_backward for site in chain)
        self.output_shape = chain[-1].output_shape[1:]  # of one sample

    @staticmethod
    def fits(chain: list[Site]) -> bool:
        """Whether the step can stand in for this chain, whose links are all of the right kinds."""
        return True

    def find(self, *kinds: Any) -> Any:
        """The chain's layer of one of these kinds, or None."""
        return next((site.layer for site in self.chain if site.kind in kinds), None)

    def forward(self, x: Any, training: bool) -> tuple[Array, Backward]:
        raise NotImplementedError


_derived: ContextVar[dict[Any, Any] | None] = ContextVar("derived", default=None)


@contextmanager
def weights_unchanged() -> Iterator[None]:
    """Within this block, and no longer, `from_weights` remembers its results."""
    token = _derived.set({})
    try:
        yield
    finally:
        _derived.reset(token)


def from_weights(derive: Callable[[], T]) -> T:
    """derive(), for a step's method that depends only on its weights."""
    known = _derived.get()
    if known is None or recording.current.get():  # a replay derives it again
        return derive()
    if derive not in known:
        known[derive] = derive()
    return known[derive]


def no_gradient(dy: Array) -> None:
    """The backward pass of a step that has nothing to learn and nothing upstream that does."""
