"""Keras's `image_dataset_from_directory`, on our scanner and reader."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data.dataset import Dataset
from minidl.data.folders import ImageFolder, image_files, scan_folder
from minidl.data.images import Size
from minidl.data.loading import read_images, report_unreadable, shared_scale
from minidl.data.paired_splits import paired_split
from minidl.data.related.dividing import Divided, divide_images, leave_out_leaks
from minidl.data.related.search import Related, find_related
from minidl.support import seeding
from minidl.support.arguments import one_of
from minidl.support.files import PathLike
from minidl.support.terminal import note, say

_SUBSETS = {"training": "train", "validation": "validation"}


def image_dataset_from_directory(
    directory: PathLike,
    labels: str | Sequence[float] | None = "inferred",
    label_mode: str | None = "int",
    class_names: Sequence[str] | None = None,
    color_mode: str = "rgb",
    batch_size: int | None = 32,
    image_size: Size = (256, 256),
    shuffle: bool = True,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    interpolation: str = "bilinear",
    follow_links: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    data_format: str | None = None,
    format: str = "tf",
    verbose: bool = True,
) -> Any:
    """A `Dataset` of a folder or zip with a folder for each class; two, for `subset="both"`.

    The arguments are Keras's. Every image is decoded now, once; unreadable files are listed and
    left out. `validation_split` depends on `seed` alone, so two calls that differ in `shuffle`,
    or that give no seed, still do not overlap. Without it, `subset` picks from split folders.
    """
    one_of("label_mode", label_mode, "int", "categorical", "binary", None)
    one_of("subset", subset, *_SUBSETS, "both", None)
    one_of("data_format", data_format, "channels_last", None)
    one_of("format", format, "tf")
    preprocessing = reading_options(
        color_mode, interpolation, crop_to_aspect_ratio, pad_to_aspect_ratio
    )
    label_mode = None if labels is None else label_mode
    found = _listing(directory, labels if label_mode else None, class_names, follow_links)
    names = found.class_names
    preprocessing |= found.reading
    if label_mode == "binary" and len(names) != 2:
        raise ValueError(
            f'label_mode="binary" needs two classes, and {directory} has {len(names)}: {names}. '
            'Use label_mode="int", or pick two with class_names.'
        )
    for remark in found.surprises():
        note(remark)
    if verbose:
        classes = f" belonging to {len(names)} classes" if names else ""
        say(f"Found {len(found.paths)} files{classes}.")

    mixed = np.random.RandomState(seed or 0).permutation(len(found.paths))
    splits = _splits(found, validation_split, subset, seed or 0, labelled=bool(label_mode))
    datasets = []
    for part in _SUBSETS if subset == "both" else [subset]:
        shuffled = shuffle and not (subset == "both" and part == "validation")
        order = mixed if shuffle else np.arange(len(mixed))
        chosen = order[splits[order] == _SUBSETS[part or "training"]]
        if verbose and part:
            say(f"Using {len(chosen)} files for {part}.")
        loaded = read_images([found.paths[i] for i in chosen], image_size, **preprocessing)
        report_unreadable(loaded.unreadable)
        kept = chosen[loaded.kept]
        if validation_split and not len(chosen):
            raise ValueError(
                f"validation_split={validation_split} of the {len(mixed)} files in {directory} "
                f"leaves none for {part}. Add images, or change the share."
            )
        if not len(kept):
            raise ValueError(f"{directory} has no readable images for {part or 'a dataset'}.")
        if names and isinstance(labels, str):
            _check_counts(found, chosen, kept, part, named=class_names is not None)
        dataset = Dataset(
            loaded.images,
            found.labels[kept] if label_mode else None,
            np.arange(len(kept)),
            seed=seeding.new_seed(seed) if shuffled else None,
            label_mode=label_mode,
            class_names=names or None,
            paths=[str(found.paths[i]) for i in kept],
            preprocessing=preprocessing,
            split_from=found.root if part else None,
        )
        datasets.append(dataset if batch_size is None else dataset.batch(batch_size))
    return datasets if subset == "both" else datasets[0]


def reading_options(color_mode: str, interpolation: str, crop: bool, pad: bool) -> dict[str, Any]:
    """The arguments of `read_image` that differ from its defaults."""
    if crop and pad:
        raise ValueError("Set crop_to_aspect_ratio or pad_to_aspect_ratio, not both.")
    aspect = "crop" if crop else "pad" if pad else "stretch"
    options = {"color_mode": color_mode, "interpolation": interpolation.lower(), "aspect": aspect}
    return {k: v for k, v in options.items() if v not in ("rgb", "bilinear", "stretch")}


def held_for_validation(found: ImageFolder, fraction: float, labelled: bool) -> np.ndarray:
    """Whether `validation_split=fraction`, with no seed, gives each file to validation."""
    return _splits(found, fraction, "both", 0, labelled) == "validation"


def _listing(
    directory: PathLike,
    labels: str | Sequence[float] | None,
    class_names: Sequence[str] | None,
    follow_links: bool,
) -> ImageFolder:
    """The files, with labels from their folders, from a list in the files' order, or with none."""
    from minidl.data.zips import as_folder

    if isinstance(labels, str):
        one_of("labels", labels, "inferred", None)
        return scan_folder(
            directory, class_names, follow_links=follow_links, strict=False, clips=False
        )
    if class_names is not None:
        raise ValueError(
            'class_names picks folders, so it needs labels="inferred" and a label_mode.'
        )
    root = as_folder(directory)
    paths = image_files(root, follow_links=follow_links)
    found = ImageFolder(
        root, paths, np.zeros(len(paths), np.int32), [], None, [], reading=shared_scale(paths)
    )
    if labels is None:
        return found
    values = np.asarray(labels)
    if values.shape != (len(paths),) or values.dtype.kind not in "iub" or (values < 0).any():
        raise ValueError(
            f"labels must hold one class number, from 0 up, for each of the {len(paths)} images in "
            f"{directory}; got {values.size} values that start with {values.ravel()[:5].tolist()}."
        )
    names = [str(label) for label in range(int(values.max()) + 1)]
    return replace(found, labels=values.astype(np.int32), class_names=names)


def _splits(
    found: ImageFolder, fraction: float | None, subset: str | None, seed: int, labelled: bool
) -> np.ndarray:
    """The split of each file: that of its split folder, or a new one that related files share."""
    if found.splits is not None:
        if fraction or not subset:
            raise ValueError(
                f"{found.root} is already split into {', '.join(sorted(set(found.splits)))}. Give "
                'one of those folders, or subset="both" without validation_split.'
            )
        splits, caveats = leave_out_leaks(
            _related(found), found.labels, _class_names(found), found.splits
        )
    elif bool(fraction) != bool(subset) or not 0 <= (fraction or 0) < 1:
        raise ValueError(
            'validation_split, between 0 and 1, goes together with subset="training", '
            f'"validation" or "both"; got validation_split={fraction!r} and subset={subset!r}.'
        )
    elif not fraction:
        return np.full(len(found.paths), "train")
    else:
        divide = partial(_divided, found, fraction, seed)
        splits, _, caveats = paired_split(found, (fraction, seed), labelled, divide)
    for caveat in caveats["validation"]:
        note(f"Validation: {caveat}")
    return splits


def _divided(found: ImageFolder, fraction: float, seed: int) -> Divided:
    return divide_images(
        _related(found),
        found.labels,
        _class_names(found),
        shares=(1 - fraction, fraction),
        sessions=found.session_names(),
        seed=seed,
        as_keras=True,
    )


def _class_names(found: ImageFolder) -> list[str]:
    return found.class_names or [found.root.name]


def _related(found: ImageFolder) -> Related:
    files = tuple((path, _version(path)) for path in found.paths)
    return _search(files, tuple(found.labels.tolist()), tuple(found.class_names))


@lru_cache(maxsize=1)  # a script asks twice: for its training set, and for its validation set
def _search(
    files: tuple[tuple[Path, Hashable], ...], labels: tuple[int, ...], class_names: tuple[str, ...]
) -> Related:
    return find_related([path for path, _ in files], np.array(labels), class_names)


def _version(path: Path) -> Hashable:
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None


def _check_counts(
    found: ImageFolder, chosen: np.ndarray, kept: np.ndarray, subset: str | None, named: bool
) -> None:
    """Refuse a class that cannot be learned; mention one that may be absent on purpose."""
    names = found.class_names
    total, given, readable = (
        np.bincount(found.labels[rows], minlength=len(names)) for rows in (..., chosen, kept)
    )
    if len(names) == 1 and not named:
        note(f"{found.root} has the single class {names[0]!r}; training needs two or more.")
    for label in np.flatnonzero(readable == 0):
        lack = f"Class {names[label]!r} has no readable images in {found.root}"
        if total[label] and not given[label]:
            lack = f"Class {names[label]!r} has {total[label]} file(s), and none is for {subset}"
        elif total[label] > given[label]:
            lack += f" for {subset}"
        if subset == "training" or not (subset or named):
            raise ValueError(f"{lack}. Add images, remove its folder, or pass class_names.")
        note(f"{lack}.")
