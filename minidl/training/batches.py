"""Whatever `fit`, `evaluate` and `predict` are given, as a stream of batches."""

import contextvars
import itertools
from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from minidl.layer import Array, Symbol, augmenting
from minidl.layers.graph import fits
from minidl.support.arguments import positive


class Batch(NamedTuple):
    inputs: list[Array]
    labels: Any = None
    weights: Any = None


class Feed:
    """Batches from a dataset or any other iterable of x, (x, y) or (x, y, weights)."""

    def __init__(self, source: Any, inputs: Sequence[Symbol], steps: int | None = None) -> None:
        self.source, self._inputs = source, inputs
        self._limit = None if steps is None else positive("The number of steps", steps)
        self._length = len(source) if isinstance(source, Sized) else None
        self.steps = self._limit or self._length
        self._endless: Iterator[Any] | None = None

    def batches(self, epoch: int | None = None) -> Iterator[Batch]:
        """The batches of a training `epoch`; without one, a pass in fixed order, unaugmented."""
        count = 0
        for item in itertools.islice(self._items(epoch), self._limit):
            if not isinstance(item, Batch):
                x, *rest = item if isinstance(item, tuple | list) else (item,)
                item = Samples(as_batch(self._inputs, x, *rest), 1).whole
            count += 1
            yield item
        if not count:
            raise ValueError(
                "There are no samples: the data gave no batch. A generator is used up by one pass; "
                "make it endless and give steps_per_epoch, or pass arrays or a dataset."
            )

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
        if hasattr(self.source, "batches"):
            return iter(self.source.batches(epoch))
        return itertools.islice(self.source, self._length)  # Keras's sequences end only by `len`


def _unaugmented(items: Iterator[Any]) -> Iterator[Any]:
    context = contextvars.copy_context()
    context.run(augmenting.set, False)
    while (item := context.run(next, items, None)) is not None:
        yield item


class Samples:
    """Arrays with one row for each sample, cut into batches."""

    def __init__(self, whole: Batch, batch_size: int, seed: int | None = None) -> None:
        self.whole, self.batch_size, self._seed = whole, positive("batch_size", batch_size), seed
        arrays = [*whole.inputs, *(one for one in whole[1:] if one is not None)]
        shapes = [one.shape for one in arrays]
        if len({shape[:1] for shape in shapes}) > 1 or not shapes[0]:
            raise ValueError(f"Inputs and labels need one row for each sample; got {shapes}.")
        self.count = len(arrays[0])
        if not self.count:
            raise ValueError(f"There are no samples: the shapes are {shapes}.")

    def __len__(self) -> int:
        return -(-self.count // self.batch_size)

    def rows(self, which: Any) -> Batch:
        inputs, labels, weights = self.whole
        return Batch(
            [one[which] for one in inputs],
            None if labels is None else labels[which],
            None if weights is None else weights[which],
        )

    def batches(self, epoch: int | None = None) -> Iterator[Batch]:
        order = None
        if epoch is not None and self._seed is not None:
            order = np.random.default_rng([self._seed, epoch]).permutation(self.count)
        for start in range(0, self.count, self.batch_size):
            which = slice(start, start + self.batch_size)
            yield self.rows(which if order is None else order[which])

    def split(self, share: float) -> tuple["Samples", "Samples"]:
        """Set the last `share` of the rows aside, as Keras does: before any shuffling."""
        cut = int(self.count * (1 - share))
        if not 0 < cut < self.count:
            raise ValueError(
                f"validation_split={share} of {self.count} samples leaves a side empty."
            )
        training = Samples(self.rows(slice(cut)), self.batch_size, self._seed)
        return training, Samples(self.rows(slice(cut, None)), self.batch_size)


def as_batch(inputs: Sequence[Symbol], x: Any, y: Any = None, weights: Any = None) -> Batch:
    """Arrays for a model that starts from `inputs`, which are none while it has no shapes."""
    if not inputs:
        arrays = [_numbers(x)]
    else:
        listed = isinstance(x, list | tuple) and (
            len(inputs) > 1 or (len(x) == 1 and getattr(x[0], "ndim", 0) == len(inputs[0].shape))
        )
        arrays = [_numbers(one) for one in (x if listed else [x])]
        if len(arrays) == len(inputs):
            arrays = list(map(_with_channel, arrays, inputs))
    if weights is not None:
        weights = _numbers(weights)
        if weights.shape[1:] not in ((), (1,)) or not np.isfinite(weights).all():
            raise ValueError(
                f"sample_weight needs one finite number for each sample; got {weights!r:.60}."
            )
        weights = weights.ravel()
    return Batch(arrays, None if y is None else np.asarray(y), weights)


def _numbers(x: Any) -> Array:
    try:
        array = np.asarray(x)
    except ValueError as error:
        raise ValueError(
            "The samples differ in shape. Give the images one size, as read_image(path, size) does."
        ) from error
    if array.dtype.kind not in "biuf":
        raise ValueError(
            f"Inputs must be arrays of numbers; got {x!r:.60}. To read image files, use "
            "minidl.data.read_image or minidl.utils.image_dataset_from_directory."
        )
    return array


def _with_channel(x: Array, symbol: Symbol) -> Array:
    """As in Keras, grey images fit with or without their last axis of size 1."""
    if x.ndim == len(symbol.shape) or not x.ndim:
        return x
    other = x[..., 0] if x.ndim > 1 and x.shape[-1] == 1 else x[..., None]
    declared = x.ndim > other.ndim or symbol.shape[-1] == 1
    return other if declared and fits(other.shape, symbol.shape) else x


def is_dataset(x: Any) -> bool:
    """Whether `x` yields batches, rather than holding the samples itself."""
    if isinstance(x, str | Mapping) or x is None:
        raise ValueError(f"Expected arrays or a dataset; got {type(x).__name__} {x!r:.60}.")
    return hasattr(x, "batches") or not (isinstance(x, list | tuple) or hasattr(x, "__array__"))


def class_numbers(labels: Array) -> Array:
    """Each sample's class, from labels that are class numbers or one-hot rows."""
    if labels.ndim > 2:
        raise ValueError(f"Labels of shape {labels.shape} do not give each sample one class.")
    table = labels.reshape(len(labels), -1)
    return table.argmax(axis=1) if table.shape[1] > 1 else np.round(table[:, 0]).astype(int)


def class_weights(labels: Array, class_weight: Mapping[int, float]) -> Array:
    """Each sample's weight, by its class. A class that is not listed weighs 1."""
    return np.array([class_weight.get(one, 1.0) for one in class_numbers(labels).tolist()], float)
