"""Whatever `fit`, `evaluate` and `predict` are given, as a stream of batches."""

import contextvars
import itertools
from collections.abc import Iterator, Sized
from typing import Any

import numpy as np

from minidl.graph.calling import augmenting
from minidl.layers.graph import Graph
from minidl.support.arguments import positive
from minidl.training.batches import Batch, Samples, as_batch


class Feed:
    """Batches from a dataset or any other iterable of x, (x, y) or (x, y, weights).

    With a `seed`, the batches of a Keras `Sequence` come in a new order in each epoch of training.
    """

    def __init__(
        self, source: Any, model: Graph, steps: int | None = None, seed: int | None = None
    ) -> None:
        self.source, self._model, self._seed = source, model, seed
        self._limit = None if steps is None else positive("The number of steps", steps)
        self._length = len(source) if isinstance(source, Sized) else None
        self.steps = self._limit or self._length
        self._endless: Iterator[Any] | None = None

    def batches(self, epoch: int | None = None) -> Iterator[Batch]:
        """The batches of a training `epoch`; without one, a pass in fixed order, unaugmented."""
        count = 0
        getattr(self.source, "on_epoch_begin", bool)()
        for item in itertools.islice(self._items(epoch), self._limit):
            count += 1
            yield self._as_batch(item)
        if not count:
            raise ValueError(_NO_BATCH)
        getattr(self.source, "on_epoch_end", bool)()

    def first(self) -> Any:
        """The first item, as the source gives it. A look at it is no epoch."""
        if (item := next(self._items(None), None)) is None:
            raise ValueError(_NO_BATCH)
        return item

    def first_batch(self) -> Batch:
        return self._as_batch(self.first())

    def _as_batch(self, item: Any) -> Batch:
        if isinstance(item, Batch):
            return item
        x, *rest = item if isinstance(item, tuple | list) else (item,)
        return Samples(as_batch(self._model, x, *rest), 1).whole

    def _items(self, epoch: int | None) -> Iterator[Any]:
        if epoch is None:
            items = self._pass(None)
            return items if isinstance(self.source, Samples) else _unaugmented(items)
        if not (self._limit and self._length):
            return self._pass(epoch)
        if self._endless is None:  # each epoch of `steps` goes on from where the last one ended
            first, done = divmod(epoch * self._limit, self._length)
            passes = itertools.chain.from_iterable(map(self._pass, itertools.count(first)))
            self._endless = itertools.islice(passes, done, None)
        return self._endless

    def _pass(self, epoch: int | None) -> Iterator[Any]:
        if epoch is None and self._limit and getattr(self.source, "endless", None):
            return iter(self.source.take(self._limit).batches())  # a dataset after `repeat()`
        if hasattr(self.source, "batches"):
            return iter(self.source.batches(epoch))
        if self._length is None or not hasattr(self.source, "__getitem__"):
            return itertools.islice(self.source, self._length)
        order = np.arange(self._length)
        if epoch is not None and self._seed is not None:
            np.random.default_rng([self._seed, epoch]).shuffle(order)
        return map(self.source.__getitem__, order.tolist())


_NO_BATCH = (
    "There are no samples: the data gave no batch. A generator is used up by one pass; make it "
    "endless and give steps_per_epoch, or pass arrays or a dataset."
)


def _unaugmented(items: Iterator[Any]) -> Iterator[Any]:
    context = contextvars.copy_context()
    context.run(augmenting.set, False)
    while (item := context.run(next, items, None)) is not None:
        yield item
