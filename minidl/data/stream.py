"""A dataset whose elements come one after another: what `zip`, `filter` and generators give."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from minidl.data.elements import (
    NumpyIterator,
    TensorSpec,
    applied,
    as_tensors,
    each_array,
    slices,
    stacked,
)
from minidl.support import seeding
from minidl.support.arguments import positive
from minidl.support.missing import Lacking
from minidl.support.tensor import Tensor

UNKNOWN_CARDINALITY = -2

Passes = Callable[[int | None], Iterable[Any]]  # an epoch, or None -> its elements


def stream(passes: Passes, length: int | None = None) -> "Stream":
    """A stream, which has a `len` if its length is known."""
    return Stream(passes) if length is None else CountedStream(passes, length)


class Streamable:
    """The methods of `tf.data.Dataset` that give a `Stream`, whatever they are called on."""

    list_files, interleave, flat_map = Lacking(), Lacking(), Lacking()

    def streamed(self) -> "Stream":
        """The same elements, as a stream."""
        raise NotImplementedError

    def filter(self, predicate: Callable[..., Any]) -> "Stream":
        """The elements for which `predicate` is true."""
        return self.streamed().then(lambda some: (one for one in some if applied(predicate, one)))

    def enumerate(self, start: int = 0) -> "Stream":
        """Pairs of a number and an element."""
        own = self.streamed()
        return own.then(
            lambda some: ((np.array(n), one) for n, one in enumerate(some, start)), own.length
        )

    def concatenate(self, dataset: "Streamable") -> "Stream":
        """These elements, and then those of `dataset`."""
        first, second = self.streamed(), dataset.streamed()
        length = None if None in (first.length, second.length) else first.length + second.length
        return stream(
            lambda epoch: itertools.chain(first.elements(epoch), second.elements(epoch)), length
        )

    @staticmethod
    def zip(*datasets: Any) -> "Stream":
        """An element of each dataset at a time, until the shortest ends."""
        nested = each_array(lambda one: one.streamed(), datasets if datasets[1:] else datasets[0])
        lengths: list[Any] = []
        each_array(lambda one: lengths.append(one.length), nested)

        def together(epoch: int | None) -> Iterator[Any]:
            running = each_array(lambda one: iter(one.elements(epoch)), nested)
            with contextlib.suppress(StopIteration):
                while True:
                    yield each_array(next, running)

        return stream(together, None if None in lengths else min(lengths))

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Any = None,
        output_signature: Any = None,
    ) -> "Stream":
        """What `generator(*args)` yields, in the dtypes of `output_signature` or `output_types`."""
        if output_signature is None:
            shapes = (
                each_array(lambda _: None, output_types) if output_shapes is None else output_shapes
            )
            output_signature = each_array(
                lambda kind, shape: TensorSpec(shape, kind), output_types, shapes
            )

        return stream(
            lambda _: (
                each_array(TensorSpec.converted, output_signature, one)
                for one in generator(*args or ())
            )
        )

    @property
    def element_spec(self) -> Any:
        """The shapes and dtypes of the first element."""
        first = next(iter(self.streamed().elements(None)))
        return each_array(lambda array: TensorSpec(array.shape, array.dtype), first)


class Stream(Streamable):
    """Like a `Dataset`, it has one fixed order, and another for each epoch of training."""

    length: Any = None

    def __init__(self, passes: Passes) -> None:
        self.elements = passes
        self._unfinished: Iterator[Any] = iter(())

    def __iter__(self) -> Iterator[Any]:
        return map(as_tensors, self.elements(None))

    def as_numpy_iterator(self) -> Iterator[Any]:
        """Iterate, yielding plain arrays."""
        return NumpyIterator(lambda element: element, self.elements(None))

    def batches(self, epoch: int | None = None) -> Iterator[Any]:
        """One pass. If an epoch left one of unknown length unfinished, the next goes on with it."""
        if epoch is None or self.length is not None:
            return iter(self.elements(epoch))
        if not (first := list(itertools.islice(self._unfinished, 1))):
            self._unfinished = iter(self.elements(epoch))
        return itertools.chain(first, self._unfinished)

    def cardinality(self) -> Tensor:
        """How many elements there are, or -2 if only a whole pass could tell."""
        return as_tensors(UNKNOWN_CARDINALITY if self.length is None else self.length)

    def then(self, change: Callable[[Any], Iterable[Any]], length: Any = None) -> "Stream":
        """The stream of `change(elements)`, for each pass."""
        return stream(lambda epoch: change(self.elements(epoch)), length)

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
    ) -> "Stream":
        """Pass each element through `map_func`, on every pass and always in order."""
        return self.then(lambda some: (applied(map_func, one) for one in some), self.length)

    def batch(
        self, batch_size: int, drop_remainder: bool = False, num_parallel_calls: int | None = None
    ) -> "Stream":
        """Gather elements into batches."""
        size = positive("batch_size", batch_size)

        def gathered(elements: Iterable[Any]) -> Iterator[Any]:
            rest = iter(elements)
            while len(some := list(itertools.islice(rest, size))) > (size - 1) * drop_remainder:
                yield stacked(some)

        spare = 0 if drop_remainder else size - 1
        return self.then(gathered, self.length and (self.length + spare) // size)

    def unbatch(self) -> "Stream":
        """The single elements of each batch."""
        return self.then(lambda some: itertools.chain.from_iterable(map(slices, some)))

    def take(self, count: int) -> "Stream":
        """The first `count` elements of the fixed order (-1: all), in every epoch."""
        return self if count < 0 else self._part(0, int(count))

    def skip(self, count: int) -> "Stream":
        """The elements that `take(count)` leaves, so that the two never overlap."""
        return self._part(0, 0) if count < 0 else self._part(int(count), None)

    def _part(self, start: int, stop: int | None) -> "Stream":
        length = self.length and len(range(self.length)[start:stop])
        return stream(lambda _: itertools.islice(self.elements(None), start, stop), length)

    def shuffle(
        self, buffer_size: int = -1, seed: int | None = None, reshuffle_each_iteration: bool = True
    ) -> "Stream":
        """Draw each element from the next `buffer_size` (-1: all), afresh in each epoch."""
        key = seeding.new_seed(seed)

        def shuffled(epoch: int | None) -> Iterator[Any]:
            again = epoch is not None and reshuffle_each_iteration
            rng, waiting = np.random.default_rng([key, 1 + (epoch or 0) if again else 0]), []
            for element in self.elements(epoch):
                waiting.append(element)
                if len(waiting) == buffer_size:
                    yield waiting.pop(rng.integers(len(waiting)))
            yield from (waiting[place] for place in rng.permutation(len(waiting)))

        return stream(shuffled, self.length)

    def repeat(self, count: int | None = None) -> "Stream":
        """The elements `count` times; with no count, for ever."""
        endless = count is None or count < 0

        def repeated(epoch: int | None) -> Iterator[Any]:
            for turn in itertools.count() if endless else range(count or 0):
                empty = True
                for element in self.elements(None if epoch is None else epoch * 1000 + turn):
                    empty = False
                    yield element
                if empty:
                    return

        return stream(repeated, None if endless else self.length and self.length * (count or 0))

    def cache(self) -> "Stream":
        """The stream itself: its elements are made again on each pass."""
        return self

    def prefetch(self, buffer_size: int = -1) -> "Stream":
        """The stream itself."""
        return self

    def streamed(self) -> "Stream":
        return self


class CountedStream(Stream):
    """A stream that knows its length."""

    def __init__(self, passes: Passes, length: int) -> None:
        super().__init__(passes)
        self.length = length

    def __len__(self) -> int:
        return self.length
