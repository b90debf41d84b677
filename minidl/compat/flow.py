"""The batches that an `ImageDataGenerator` gives: of arrays, or of files."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from minidl.compat.pixel_recipe import PixelRecipe
from minidl.compat.sequence import PyDataset
from minidl.data.dataset import Dataset
from minidl.graph.calling import augmenting
from minidl.layer import Array
from minidl.support import seeding
from minidl.support.arguments import positive
from minidl.support.files import PathLike, writable_folder
from minidl.support.terminal import note
from minidl.utils import array_to_img

CLASS_MODES = ("categorical", "binary", "sparse")
_SHUFFLE, _TRAINING, _ASKED = range(3)  # what a random generator is for


class Flow(PyDataset):
    """Batches of `images[order]`, changed by `recipe`. Like Keras's, iterating it never ends.

    `order` is shuffled once. `flow[i]`, the first pass of `next`, `evaluate` and `predict` all
    follow it, as do `classes` and `filenames`, so labels and predictions stay in step. Each epoch
    of `fit`, and each later pass of `next`, has a shuffle of its own.
    """

    def __init__(
        self,
        recipe: PixelRecipe,
        images: Array,
        targets: Any,
        weights: Array | None = None,
        other_inputs: Sequence[Array] = (),
        *,
        batch_size: int,
        shuffle: bool,
        seed: int | None,
        save_to_dir: PathLike | None,
        save_prefix: str,
        save_format: str,
    ) -> None:
        super().__init__()
        self.image_data_generator, self.images, self.other_inputs = recipe, images, other_inputs
        self.targets, self.weights = targets, weights
        self.batch_size, self.shuffle = positive("batch_size", batch_size), shuffle
        self.seed = seeding.new_seed(seed)
        self.save_to_dir = save_to_dir and writable_folder(save_to_dir)
        self.save_prefix, self.save_format = save_prefix, save_format
        self.n = self.samples = len(images)
        self.image_shape, self.target_size = images.shape[1:], images.shape[1:3]
        # Scripts index `classes` with this to undo Keras's shuffle. Here they are in step already.
        self.index_array = np.arange(self.n)
        self.order = self._shuffled(np.arange(self.n), 0)
        self._leaking = np.zeros(self.n, bool)
        self._asked = itertools.count()
        self.batch_index, self._passing = 0, self.order

    def _shuffled(self, rows: Array, *key: int) -> Array:
        rng = np.random.default_rng([self.seed, _SHUFFLE, *key])
        return rng.permutation(rows) if self.shuffle else rows

    def __len__(self) -> int:
        return -(-self.n // self.batch_size)

    def __getitem__(self, index: int) -> Any:
        if not -len(self) <= index < len(self):
            raise IndexError(f"There is no batch {index}: the generator has {len(self)}.")
        return self._batch(self.order, index % len(self), _ASKED, next(self._asked))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        batch = self._batch(self._passing, self.batch_index, _ASKED, next(self._asked))
        self.batch_index = (self.batch_index + 1) % len(self)
        if not self.batch_index:
            self._passing = self._shuffled(self.order, 1, next(self._asked))
        return batch

    next = __next__

    def reset(self) -> None:
        """Make `next` start again, in the order of `classes`."""
        self.batch_index, self._passing = 0, self.order

    def leave_out_of_fit(self, copies: Array) -> None:
        """Keep these copies of validation images from `fit`. A zipped flow needs all its rows."""
        self._leaking = copies
        if copies.any():
            note(
                f"{copies.sum()} of the {self.n} training images are copies of validation images. "
                "Given this flow itself, fit leaves them out; next(flow) still has them."
            )

    def _training_order(self, epoch: int) -> Array:
        """A new shuffle, in which other images come twice to make up for those left out."""
        order = self._shuffled(self.order, 2, epoch)
        if self._leaking.all():
            raise ValueError("Every training image is a copy of a validation image.")
        return np.resize(order[~self._leaking[order]], self.n)

    def batches(self, epoch: int | None = None) -> Iterator[Any]:
        """The batches of a training epoch; or with none, of the fixed order, unaugmented."""
        order = self.order if epoch is None else self._training_order(epoch)
        for index in range(len(self)):
            yield self._batch(order, index, *(() if epoch is None else (_TRAINING, epoch, index)))

    def _batch(self, order: Array, index: int, *key: int) -> Any:
        recipe = self.image_data_generator
        rows = order[index * self.batch_size : (index + 1) * self.batch_size]
        images, transform = self.images[rows], {}
        if key and augmenting.get():
            transform = recipe.draw(np.random.default_rng([self.seed, *key]), images.shape)
        x = recipe.standardized(recipe.transformed(images, transform))
        x = x.astype(recipe.dtype, copy=False)
        if self.save_to_dir and transform:
            self._save(x, rows)
        inputs = (x, *(one[rows] for one in self.other_inputs)) if self.other_inputs else x
        if (y := self._targets(rows, x)) is None:
            return inputs
        return (inputs, y) if self.weights is None else (inputs, y, self.weights[rows])

    def _targets(self, rows: Array, x: Array) -> Any:
        if isinstance(self.targets, list):
            return tuple(one[rows] for one in self.targets)
        return None if self.targets is None else self.targets[rows]

    def _save(self, x: Array, rows: Array) -> None:
        for image, row in zip(x, rows, strict=True):
            names = (f"{self.save_prefix}_{row}_{n}.{self.save_format}" for n in itertools.count())
            paths = (Path(self.save_to_dir or "", name) for name in names)
            array_to_img(image).save(next(path for path in paths if not path.exists()))

    @property
    def x(self) -> Array:
        return self.images[self.order]

    @property
    def y(self) -> Any:
        return self._targets(self.order, self.images[:0])


class FileFlow(Flow):
    """A flow of files, which knows their names and classes.

    `files` holds the images, and a class number for each if they have one. If they have not,
    `targets` holds what a table gave instead.
    """

    def __init__(
        self,
        recipe: PixelRecipe,
        files: Dataset,
        names: Sequence[str],
        class_indices: dict[Any, int],
        class_mode: str | None,
        directory: PathLike | None,
        targets: Any = None,
        weights: Array | None = None,
        **options: Any,
    ) -> None:
        super().__init__(recipe, files.images, targets, weights, **options)
        self.files, self.directory, self.class_mode = files, directory, class_mode
        self.class_indices, self.num_classes = class_indices, len(class_indices)
        self.filenames = [names[row] for row in self.order]
        self.filepaths = self.file_paths = [str((files.paths or ())[row]) for row in self.order]
        self.color_mode = files.preprocessing.get("color_mode", "rgb")
        self.classes: Any = None
        if files.labels is not None:
            self.classes = files.labels[self.order]
        elif class_mode == "categorical":  # several classes for each image
            self.classes = [np.flatnonzero(row).tolist() for row in targets[self.order]]
        self.labels = self.y if self.classes is None else self.classes
        # `fit` reads these, as it does a Dataset's.
        self.paths, self.preprocessing = files.paths, files.preprocessing
        self.class_names = files.class_names if class_mode in CLASS_MODES else None

    def _targets(self, rows: Array, x: Array) -> Any:
        if self.class_mode == "input":
            return x.copy()
        if self.class_mode not in CLASS_MODES or self.files.labels is None:
            return super()._targets(rows, x)
        labels = self.files.labels[rows]
        if self.class_mode == "categorical":
            labels = labels[:, None] == np.arange(len(self.files.class_names or ()))
        return labels.astype(self.image_data_generator.dtype)

    def with_intensity_range(self, intensity_range: Sequence[float]) -> "FileFlow":
        """The same batches, on the scale of a model's training images."""
        other = copy.copy(self)
        other.files = self.files.with_intensity_range(intensity_range)
        other.images, other.preprocessing = other.files.images, other.files.preprocessing
        return other

    def with_class_names(self, names: Sequence[str]) -> "FileFlow":
        """The same batches, labelled by each class's place in `names`, a model's classes."""
        other = copy.copy(self)
        other.files, other.class_names = self.files.with_class_names(names), list(names)
        return other

    def related_files(self, validation: Dataset) -> dict[str, str]:
        """As for a `Dataset`."""
        return self.files.related_files(validation)
