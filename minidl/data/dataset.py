"""Batches of images and labels, with the methods of `tf.data.Dataset` that image tutorials call."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data.elements import (
    NumpyIterator,
    applied,
    as_tensors,
    each_array,
    row_count,
    row_of,
    slices,
    stacked,
)
from minidl.data.loading import read_images
from minidl.data.related.overlap import Seen, overlap
from minidl.data.stream import Stream, Streamable, stream
from minidl.support import seeding
from minidl.support.arguments import positive
from minidl.support.tensor import Tensor

AUTOTUNE = -1


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Streamable):
    """A view of `images[rows]` and `labels[rows]`. Methods return new views; none copies.

    Iteration, `file_paths`, `predict` and `evaluate` all follow `rows`, so predictions and labels
    cannot fall out of step. Only `fit` asks for an epoch's order, which depends on (seed, epoch).
    """

    images: np.ndarray
    labels: np.ndarray | None
    rows: np.ndarray
    batch_size: int | None = None
    seed: int | None = None  # None: every epoch has the order of `rows`
    label_mode: str | None = "int"
    class_names: list[str] | None = None
    paths: Sequence[str] | None = None
    preprocessing: dict[str, Any] = field(default_factory=dict)  # arguments of `read_image`
    sample_maps: tuple[Callable[..., Any], ...] = ()
    batch_maps: tuple[Callable[..., Any], ...] = ()
    drop_remainder: bool = False
    as_floats: bool = True  # whether uint8 images come out as float32, as those of files do
    sizes: np.ndarray | None = None  # of each batch, where repeating left short ones in between
    endless: str | None = None  # "samples" or "batches": what `repeat()` gives again and again
    split_from: Path | None = None  # the folder that this is one split of, already searched

    @classmethod
    def from_tensor_slices(cls, tensors: Any) -> "Dataset":
        """The samples of an array, or of a tuple or dict of them. Call `batch` before training."""
        arrays = each_array(np.asarray, tensors)
        rows = np.arange(row_count(arrays))
        parts = arrays if isinstance(arrays, tuple) else (arrays,)
        if len(parts) <= 2 and all(isinstance(part, np.ndarray) for part in parts):
            return cls(parts[0], parts[1] if parts[1:] else None, rows, as_floats=False)
        return cls(rows, None, rows, sample_maps=(functools.partial(row_of, arrays),))

    @classmethod
    def range(cls, *limits: int) -> "Dataset":
        """The numbers that Python's `range` gives."""
        return cls.from_tensor_slices(np.array(range(*limits), np.int64))

    @property
    def file_paths(self) -> list[str] | None:
        """The file of each sample, in the order of iteration."""
        return None if self.paths is None else [self.paths[row] for row in self._iterated_rows()]

    def _iterated_rows(self) -> np.ndarray:
        return self.rows[: self._edges()[-1]]

    def related_files(self, validation: "Dataset") -> dict[str, str]:
        """Each file of `validation` that a quick search relates to one of these, with that one."""
        is_split = self.split_from is not None and self.split_from == validation.split_from
        if is_split or not (self.file_paths and validation.file_paths):
            return {}
        return overlap(self._seen(), validation._seen())

    def _seen(self) -> list[Seen]:
        rows, paths = np.unique(self.rows), self.paths or []
        classes = [""] * len(rows)
        if self.class_names and self.labels is not None:
            classes = [self.class_names[label] for label in self.labels[rows]]
        named = zip(rows, classes, strict=True)
        return [Seen(paths[row], name, self.images[row]) for row, name in named]

    def __len__(self) -> int:
        """The number of elements, in one pass if the dataset is endless."""
        if self.sizes is not None:
            return len(self.sizes)
        whole, spare = divmod(len(self.rows), self.batch_size or 1)
        return whole + bool(spare and not self.drop_remainder)

    def __repr__(self) -> str:
        return (
            f"<Dataset of {len(self.rows)} samples of shape {self.images.shape[1:]}, "
            f"batch_size={self.batch_size}, class_names={self.class_names}>"
        )

    def __iter__(self) -> Iterator[Any]:
        """Yield (x, y), or x without labels. Images are float32 in 0-255, as in Keras."""
        return map(as_tensors, self._passes())

    def as_numpy_iterator(self) -> Iterator[Any]:
        """Iterate, yielding plain arrays."""
        return NumpyIterator(lambda element: element, self._passes())

    def streamed(self) -> Stream:
        once = stream(lambda epoch: self._elements(epoch, as_float=True), len(self))
        return once.repeat() if self.endless else once

    def _passes(self) -> Iterator[Any]:
        rest = self
        while rest.endless and len(rest):
            yield from rest.take(len(rest))._elements(None, as_float=True)
            rest = rest.skip(len(rest))
        yield from rest._elements(None, as_float=True)

    def batches(self, epoch: int | None = None) -> Iterator[Any]:
        """The batches of a training epoch, or of the fixed order. Unmapped images stay uint8."""
        if self.batch_size is None:
            raise ValueError("This dataset yields single samples. Call .batch(32) on it first.")
        return self._elements(epoch, as_float=False)

    def _elements(self, epoch: int | None, as_float: bool) -> Iterator[Any]:
        rows = self.rows
        if epoch is not None and self.seed is not None:
            rows = np.random.default_rng([self.seed, 1, epoch]).permutation(rows)
        for index, (start, end) in enumerate(itertools.pairwise(self._edges())):
            chosen = rows[start:end]
            if epoch is None:
                arrays = self._batch(chosen, as_float)
            else:
                with seeding.moment(epoch, index):
                    arrays = self._batch(chosen, as_float)
            yield arrays if self.batch_size else row_of(arrays, 0)

    def _batch(self, rows: np.ndarray, as_float: bool) -> Any:
        x = self.images[rows]
        as_float = as_float or bool(self.sample_maps or self.batch_maps)
        if x.dtype == np.uint8 and self.as_floats and as_float:
            x = x.astype(np.float32)
        arrays = x if self.labels is None else (x, self._encoded(self.labels[rows]))
        if self.sample_maps:
            samples = slices(arrays)
            for function in self.sample_maps:
                samples = map(functools.partial(applied, function), samples)
            arrays = stacked(samples)
        for function in self.batch_maps:
            arrays = applied(function, arrays)
        return arrays

    def _encoded(self, labels: np.ndarray) -> np.ndarray:
        if self.label_mode == "binary":
            return labels.astype(np.float32)[:, None]
        if self.label_mode == "categorical":
            return (labels[:, None] == np.arange(len(self.class_names or ()))).astype(np.float32)
        return labels

    def with_intensity_range(self, intensity_range: Sequence[float]) -> "Dataset":
        """The same files, read again on the scale of a model's training images."""
        reading: dict[str, Any] = self.preprocessing | {"intensity_range": intensity_range}
        loaded = read_images(self.paths or [], self.images.shape[1:3], **reading)
        for path, reason in loaded.unreadable.items():
            raise OSError(f"{path} changed after it was first read: {reason}.")
        return replace(self, images=loaded.images, preprocessing=reading)

    def with_class_names(self, names: Sequence[str]) -> "Dataset":
        """The same samples, labelled by each class's place in `names`, a model's classes."""
        if self.labels is None or self.class_names is None:
            return self
        names = list(names)
        present = [self.class_names[label] for label in np.unique(self.labels[self.rows])]
        if unknown := [name for name in present if name not in names]:
            raise ValueError(
                f"This data has the class {', '.join(map(repr, unknown))}, which training lacks; "
                f"the model's classes are {', '.join(map(repr, names))}. Check the folder's "
                "spelling, or train on that class too."
            )
        if self.label_mode == "binary" and len(names) != 2:
            raise ValueError(
                f'label_mode="binary" cannot express the {len(names)} classes {names}. '
                'Use label_mode="int".'
            )
        places = [names.index(name) if name in names else -1 for name in self.class_names]
        return replace(self, labels=np.array(places, np.int32)[self.labels], class_names=names)

    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
    ) -> "Dataset":
        """Pass each element through `map_func(x, y)`, on every pass and always in order."""
        if self.batch_size is None:
            return replace(self, sample_maps=(*self.sample_maps, map_func))
        return replace(self, batch_maps=(*self.batch_maps, map_func))

    def take(self, count: int) -> "Dataset":
        """The first `count` elements (-1: all). They are the same samples in every epoch."""
        if count < 0:
            return self
        if self.endless == "samples" and len(self.rows):
            rows = np.resize(self.rows, int(count) * (self.batch_size or 1))
            return replace(self, rows=rows, endless=None)
        if self.endless:
            return replace(self, endless=None).repeat(count // (len(self) or 1) + 1).take(count)
        return self._between(0, min(int(count), len(self)))

    def skip(self, count: int) -> "Dataset":
        """The samples that `take(count)` leaves, so that the two never overlap."""
        if count < 0 or not (self.endless and len(self)):
            start = len(self) if count < 0 else min(int(count), len(self))
            return replace(self._between(start, len(self)), endless=None)
        if self.endless == "samples":
            return replace(self, rows=np.roll(self.rows, -int(count) * (self.batch_size or 1)))
        start, twice = int(count) % len(self), replace(self, endless=None).repeat(2)
        return replace(twice._between(start, start + len(self)), endless="batches")

    def _edges(self) -> np.ndarray:
        """Where in `rows` each element starts, and where the last one ends."""
        if self.sizes is not None:
            return np.cumsum([0, *self.sizes])
        return np.minimum(np.arange(len(self) + 1) * (self.batch_size or 1), len(self.rows))

    def _between(self, start: int, stop: int) -> "Dataset":
        edges, sizes = self._edges(), None if self.sizes is None else self.sizes[start:stop]
        return replace(self, rows=self.rows[edges[start] : edges[stop]], sizes=sizes)

    def shuffle(
        self, buffer_size: int = -1, seed: int | None = None, reshuffle_each_iteration: bool = True
    ) -> "Dataset":
        """Shuffle all samples now, and again for each training epoch: whatever the buffer size."""
        seed = seeding.new_seed(seed)
        rows = np.random.default_rng([seed, 0]).permutation(self.rows)
        return replace(self, rows=rows, seed=seed if reshuffle_each_iteration else self.seed)

    def batch(
        self, batch_size: int, drop_remainder: bool = False, num_parallel_calls: int | None = None
    ) -> "Dataset":
        """Gather single samples into batches. Each shuffled epoch drops another remainder."""
        if self.batch_size is not None:
            raise ValueError(
                f"This dataset already has batches of {self.batch_size}. Call .unbatch() first."
            )
        size = positive("batch_size", batch_size)
        return replace(self, batch_size=size, drop_remainder=drop_remainder)

    def unbatch(self) -> "Dataset":
        """Yield single samples. A function that was mapped over batches now sees batches of one."""
        maps = itertools.chain(self.sample_maps, map(_on_one_sample, self.batch_maps))
        rows = self._iterated_rows()
        return replace(
            self,
            rows=rows,
            batch_size=None,
            sample_maps=tuple(maps),
            batch_maps=(),
            sizes=None,
            endless=self.endless and "samples",
        )

    def repeat(self, count: int | None = None) -> "Dataset":
        """The elements `count` times, or without end. An epoch of `fit` is then still one pass."""
        if self.endless and count != 0:
            return self
        if count is None or count == -1:
            return replace(self, endless="batches" if self.batch_size else "samples")
        sizes = np.tile(np.diff(self._edges()), count) if self.batch_size else None
        return replace(self, rows=np.tile(self._iterated_rows(), count), sizes=sizes, endless=None)

    def cache(self) -> "Dataset":
        """The dataset itself: its images were decoded once, when it was made."""
        return self

    def prefetch(self, buffer_size: int = AUTOTUNE) -> "Dataset":
        """The dataset itself: a batch is one copy away, so there is nothing to wait for."""
        return self

    def cardinality(self) -> Tensor:
        """`len(dataset)`, or -1 if it is endless."""
        return np.array(-1 if self.endless else len(self)).view(Tensor)


def _on_one_sample(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*sample: Any) -> Any:
        return row_of(applied(function, stacked([sample])), 0)

    return apply
