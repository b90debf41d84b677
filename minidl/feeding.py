"""Whatever `fit`, `evaluate` and `predict` are given, as a stream of batches."""

import itertools
from collections.abc import Iterator, Mapping, Sized
from typing import Any, NamedTuple

import numpy as np

from minidl.arguments import positive
from minidl.layer import Array


class Batch(NamedTuple):
    inputs: list[Array]
    labels: Any = None
    weights: Any = None


class Feed:
    """Batches from a dataset or any other iterable of x, (x, y) or (x, y, weights)."""

    def __init__(self, source: Any, input_count: int, steps: int | None = None) -> None:
        self.source, self._input_count = source, input_count
        self._limit = steps and positive("The number of steps", steps)
        known = [len(source)] if isinstance(source, Sized) else []
        self.steps = min([*known, steps] if steps else known, default=None)

    def batches(self, epoch: int | None = None) -> Iterator[Batch]:
        """One pass: shuffled for a training `epoch`, and in one fixed order without."""
        items = self.source.batches(epoch) if hasattr(self.source, "batches") else self.source
        for item in itertools.islice(items, self._limit):
            if not isinstance(item, Batch):
                x, *rest = item if isinstance(item, tuple | list) else (item,)
                item = Batch(as_inputs(x, self._input_count), *map(np.asarray, rest))
            yield item


class Samples:
    """Arrays with one row for each sample, cut into batches."""

    def __init__(self, whole: Batch, batch_size: int, seed: int | None = None) -> None:
        self.whole, self.batch_size, self._seed = whole, positive("batch_size", batch_size), seed
        arrays = [*whole.inputs, *(one for one in whole[1:] if one is not None)]
        shapes = ", ".join(str(one.shape) for one in arrays)
        if len({one.shape[:1] for one in arrays}) > 1 or not arrays[0].ndim:
            raise ValueError(f"Inputs and labels need one row for each sample; got {shapes}.")
        self.count = len(arrays[0])
        if not self.count:
            raise ValueError(f"There are no samples: the shapes are {shapes}.")

    def __len__(self) -> int:
        return -(-self.count // self.batch_size)

    def rows(self, which: Any) -> Batch:
        rest = (one if one is None else one[which] for one in self.whole[1:])
        return Batch([one[which] for one in self.whole.inputs], *rest)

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


def as_inputs(x: Any, count: int) -> list[Array]:
    """One array of numbers for each of a model's inputs."""
    arrays = [np.asarray(one) for one in (x if count > 1 and isinstance(x, list | tuple) else [x])]
    for array in arrays:
        if array.dtype.kind not in "biuf":
            raise ValueError(f"Inputs must be arrays of numbers; got dtype {array.dtype}.")
    return arrays


def is_dataset(x: Any) -> bool:
    """Whether `x` yields batches, rather than holding the samples itself."""
    if isinstance(x, str | Mapping) or x is None:
        raise ValueError(f"Expected arrays or a dataset; got {type(x).__name__} {x!r:.60}.")
    return hasattr(x, "batches") or not (isinstance(x, list | tuple) or hasattr(x, "__array__"))


def source_of(
    x: Any, y: Any, weights: Any, input_count: int, batch_size: int, seed: int | None = None
) -> Any:
    """A dataset as it is; arrays as `Samples`, shuffled in training if there is a `seed`."""
    if is_dataset(x):
        if y is not None or weights is not None:
            raise ValueError("A dataset brings its own labels; do not pass y or sample_weight too.")
        return x
    rest = (one if one is None else np.asarray(one) for one in (y, weights))
    return Samples(Batch(as_inputs(x, input_count), *rest), batch_size, seed)


def class_weights(labels: Array, class_weight: Mapping[int, float]) -> Array:
    """Each sample's weight, by its class. A class that is not listed weighs 1."""
    table = labels.reshape(len(labels), -1)
    classes = table.argmax(axis=1) if table.shape[1] > 1 else np.round(table[:, 0])
    return np.array([class_weight.get(int(one), 1.0) for one in classes])
