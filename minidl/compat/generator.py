"""Keras's `ImageDataGenerator`, on minidl's reader, splitter and warp."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minidl.compat import listings
from minidl.compat.flow import CLASS_MODES, FileFlow, Flow
from minidl.compat.pixel_recipe import PixelRecipe, four_axes
from minidl.compat.validation_split import check_both_sides, copies_of
from minidl.data.dataset import Dataset
from minidl.data.directory import held_for_validation, reading_options
from minidl.data.images import Size
from minidl.data.loading import read_images, report_unreadable, shared_scale
from minidl.support.arguments import one_of
from minidl.support.files import PathLike
from minidl.support.terminal import say


class ImageDataGenerator(PixelRecipe):
    """Augments and scales the images of arrays, a folder or a table, a batch at a time."""

    def flow(
        self,
        x: Any,
        y: Any = None,
        batch_size: int = 32,
        shuffle: bool = True,
        sample_weight: Any = None,
        seed: int | None = None,
        save_to_dir: PathLike | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        ignore_class_split: bool = False,
        subset: str | None = None,
    ) -> Flow:
        """Batches of arrays. `x` may be (images, other inputs). Validation is the first share."""
        others: list[Any] = []
        if isinstance(x, list | tuple) and len(x) == 2 and np.ndim(x[0]) == 4:
            x, others = x[0], x[1] if isinstance(x[1], list) else [x[1]]
        images = four_axes(x)
        beside: list[Any] = [
            None if one is None else np.asarray(one) for one in (y, sample_weight, *others)
        ]
        if shapes := [one.shape for one in beside if one is not None and len(one) != len(images)]:
            raise ValueError(f"There are {len(images)} images, but an array of shape {shapes[0]}.")
        rows = slice(None)
        if self._subset(subset):
            cut = int(len(images) * self.validation_split)
            rows = slice(cut) if subset == "validation" else slice(cut, None)
            if beside[0] is not None and not ignore_class_split:
                check_both_sides(beside[0], cut)
        y, weights, *others = (None if one is None else one[rows] for one in beside)
        flow = Flow(
            self, four_axes(images[rows]), y, weights, others,
            batch_size=batch_size, shuffle=shuffle, seed=seed,
            save_to_dir=save_to_dir, save_prefix=save_prefix, save_format=save_format,
        )  # fmt: skip
        if subset == "training" and self.validation_split and not others:
            flow.leave_out_of_fit(copies_of(flow.images, images[:cut]))
        return flow

    def flow_from_directory(
        self,
        directory: PathLike,
        target_size: Size = (256, 256),
        color_mode: str = "rgb",
        classes: Sequence[str] | None = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        save_to_dir: PathLike | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        follow_links: bool = False,
        subset: str | None = None,
        interpolation: str = "nearest",
        keep_aspect_ratio: bool = False,
    ) -> FileFlow:
        """Batches of a folder with a folder for each class. Every image is decoded now, once."""
        one_of("class_mode", class_mode, *CLASS_MODES, "input", None)
        reading = reading_options(color_mode, interpolation, keep_aspect_ratio, False)
        return self._files(
            listings.of_directory(directory, classes, follow_links),
            directory, target_size, reading, class_mode, subset,
            batch_size=batch_size, shuffle=shuffle, seed=seed,
            save_to_dir=save_to_dir, save_prefix=save_prefix, save_format=save_format,
        )  # fmt: skip

    def flow_from_dataframe(
        self,
        dataframe: Any,
        directory: PathLike | None = None,
        x_col: Any = "filename",
        y_col: Any = "class",
        weight_col: Any = None,
        target_size: Size = (256, 256),
        color_mode: str = "rgb",
        classes: Sequence[Any] | None = None,
        class_mode: str | None = "categorical",
        batch_size: int = 32,
        shuffle: bool = True,
        seed: int | None = None,
        save_to_dir: PathLike | None = None,
        save_prefix: str = "",
        save_format: str = "png",
        subset: str | None = None,
        interpolation: str = "nearest",
        validate_filenames: bool = True,
    ) -> FileFlow:
        """Batches of the files that a table names. One that cannot be read is listed and left out.

        With `validate_filenames=False` it is an error instead, so that no row goes missing.
        """
        class_mode = "raw" if class_mode == "other" else class_mode
        one_of("class_mode", class_mode, *CLASS_MODES, "raw", "multi_output", "input", None)
        reading = reading_options(color_mode, interpolation, False, False)
        return self._files(
            listings.of_table(dataframe, directory, x_col, y_col, weight_col, classes, class_mode),
            directory, target_size, reading, class_mode, subset, skip=validate_filenames,
            batch_size=batch_size, shuffle=shuffle, seed=seed,
            save_to_dir=save_to_dir, save_prefix=save_prefix, save_format=save_format,
        )  # fmt: skip

    def _subset(self, subset: str | None) -> bool:
        """Whether a part is to be cut from the data."""
        one_of("subset", subset, "training", "validation", None)
        if subset == "validation" and not self.validation_split:
            raise ValueError(
                'subset="validation" needs ImageDataGenerator(validation_split=...), such as 0.2.'
            )
        return bool(subset and self.validation_split)

    def _files(
        self,
        listing: listings.Listing,
        directory: PathLike | None,
        size: Size,
        reading: dict[str, Any],
        class_mode: str | None,
        subset: str | None,
        skip: bool = True,
        **options: Any,
    ) -> FileFlow:
        found = listing.found
        rows = np.arange(len(found.paths))
        if self._subset(subset) and len(rows):
            held = held_for_validation(found, self.validation_split, class_mode is not None)
            rows = rows[held == (subset == "validation")]
        size = size[:2] if isinstance(size, tuple | list) and len(size) == 3 else size
        reading = reading | (found.reading or shared_scale(found.paths))
        loaded = read_images([found.paths[row] for row in rows], size, **reading)
        if loaded.unreadable and not (skip and len(loaded.kept)):
            path, reason = next(iter(loaded.unreadable.items()))
            raise ValueError(
                f"{len(loaded.unreadable)} of the {len(rows)} files cannot be read, such as "
                f"{path}: {reason}. A table's names need their endings, and start from directory=."
            )
        report_unreadable(loaded.unreadable)
        if not len(rows := rows[loaded.kept]):
            part = f" for {subset}, with validation_split={self.validation_split}" if subset else ""
            raise ValueError(f"Found no images in {directory or 'the table'}{part}.")
        classes = f" belonging to {len(listing.classes)} classes" if listing.classes else ""
        say(f"Found {len(rows)} images{classes}.")
        files = Dataset(
            loaded.images,
            found.labels[rows] if listing.labelled else None,
            np.arange(len(rows)),
            class_names=found.class_names if listing.labelled else None,
            paths=[str(found.paths[row]) for row in rows],
            preprocessing=reading,
            split_from=found.root if subset else None,
        )
        return FileFlow(
            self,
            files,
            [listing.names[row] for row in rows],
            {name: place for place, name in enumerate(listing.classes)},
            class_mode,
            directory,
            _rows_of(listing.targets, rows),
            _rows_of(listing.weights, rows),
            **options,
        )


def _rows_of(values: Any, rows: np.ndarray) -> Any:
    if isinstance(values, list):
        return [one[rows] for one in values]
    return None if values is None else values[rows]
