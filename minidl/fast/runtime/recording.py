"""Writing down the kernels that some steps launch, and which array each argument lies in.

A recording can account for three kinds of array: those that it is given, those that
`buffers.empty` makes meanwhile, and constants. Anything else was computed by NumPy, which a replay
would not do again, so it spoils the recording.
"""

import itertools
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from minidl.layer import Array


class Region:
    """The memory of one array. It does not keep the array alive."""

    def __init__(self, array: Array) -> None:
        self.array, self.start, self.size = weakref.ref(array), array.ctypes.data, array.nbytes


class Span(NamedTuple):
    """An array as a kernel sees it: `length` values, from `offset` bytes into a region."""

    region: Region
    offset: int
    length: int
    dtype: Any


class Launch(NamedTuple):
    kernel: Any
    tasks: int
    arguments: list[Any]  # numbers and spans


@dataclass
class Phase:
    """What happened in one pass, forward or backward."""

    given: list[Region]
    launches: list[Launch] = field(default_factory=list)
    draws: list[tuple[Callable[[], Array], Region]] = field(default_factory=list)
    effects: list[tuple[Callable[..., None], list[Span]]] = field(default_factory=list)

    def spans(self) -> Iterator[tuple[int, Span]]:
        """Each use of an array, with the number of its launch. The effects come after them all."""
        for at, launch in enumerate(self.launches):
            yield from ((at, one) for one in launch.arguments if isinstance(one, Span))
        for _, spans in self.effects:
            yield from ((len(self.launches), one) for one in spans)


class Recording:
    """A forward pass and perhaps a backward one, which may read what the first made.

    In a `rehearsal` the kernels and effects are only written down, so nothing changes.
    """

    def __init__(self, rehearsal: bool = False) -> None:
        self.rehearsal = rehearsal
        self.phases: list[Phase] = []
        self.scratch: set[Region] = set()
        self.constants: set[Region] = set()
        self.spoilt = False
        self._regions: dict[int, Region] = {}  # by their start

    @contextmanager
    def phase(self, given: Sequence[Array]) -> Iterator[None]:
        """Record this block. A replay of it will get other arrays in the places of those given."""
        regions = list(map(self._note, given))
        in_order = itertools.pairwise(sorted(regions, key=lambda one: one.start))
        # Of two weights that share an array, there is no telling which one a kernel was to read.
        self.spoilt |= any(a.start + a.size > b.start for a, b in in_order)
        self.phases.append(Phase(regions))
        token = current.set(self)
        try:
            yield
        finally:
            current.reset(token)

    def made(self, array: Array) -> None:
        self.scratch.add(self._note(array))

    def drew(self, draw: Callable[[], Array], array: Array) -> None:
        self.phases[-1].draws.append((draw, self._note(array)))

    def launched(self, kernel: Any, tasks: int, arguments: list[Any]) -> None:
        spans = [self.span(one) if isinstance(one, np.ndarray) else one for one in arguments]
        self.phases[-1].launches.append(Launch(kernel, tasks, spans))

    def span(self, array: Array) -> Span:
        if not array.size:
            array = _NOTHING
        start = array.ctypes.data
        region = self._holding(start, array.nbytes) or self._constant(array)
        self.spoilt |= not array.flags.c_contiguous
        return Span(region, start - region.start, array.size, array.dtype)

    def _note(self, array: Array) -> Region:
        region = Region(array)
        if region.size:
            self._regions[region.start] = region
        return region

    def _holding(self, start: int, size: int) -> Region | None:
        likely = [self._regions[start]] if start in self._regions else []
        for one in itertools.chain(likely, self._regions.values()):
            if one.start <= start <= one.start + one.size - size and one.array() is not None:
                return one
        return None

    def _constant(self, array: Array) -> Region:
        """A table of offsets, or read-only numbers. `Tape` checks that it outlives the passes."""
        owner = array.base if isinstance(array.base, np.ndarray) else array
        self.spoilt |= owner.flags.writeable and owner.dtype != np.int64
        self.constants.add(region := self._note(owner))
        return region


_NOTHING = np.empty(0, np.int64)
current: ContextVar[Recording | None] = ContextVar("recording", default=None)


def drawn(draw: Callable[[], Array]) -> Array:
    """draw(), a new array of random values in C order. Each replay calls it again, beforehand."""
    array = draw()
    if recording := current.get():
        recording.drew(draw, array)
    return array


def effect(function: Callable[..., None], *vectors: Array) -> None:
    """function(*vectors), for what it changes. Each replay calls it again, after its kernels."""
    if recording := current.get():
        recording.phases[-1].effects.append((function, list(map(recording.span, vectors))))
    if not (recording and recording.rehearsal):
        function(*vectors)
