"""Matching data to a model before the first step: shapes, labels, classes and their weights."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sized
from typing import TYPE_CHECKING, Any

import numpy as np

from minidl.losses import Crossentropy
from minidl.support import terminal
from minidl.training import batches
from minidl.training.batches import Batch, Feed, Samples

if TYPE_CHECKING:
    from minidl.training.model import Model


def source_of(
    model: Model,
    x: Any,
    y: Any = None,
    weights: Any = None,
    batch_size: int | None = None,
    seed: int | None = None,
) -> Any:
    """A dataset as it is; arrays as `Samples`, shuffled in training if there is a `seed`.

    A model that has no shapes yet takes them from the first batch.
    """
    if not batches.is_dataset(x):
        size = 32 if batch_size is None else batch_size
        x = Samples(batches.as_batch(model.inputs, x, y, weights), size, seed)
    elif y is not None or weights is not None:
        raise ValueError("A dataset brings its own labels; do not pass y or sample_weight too.")
    if not model.built:
        start = x
        # A look at a generator must not use up its first batch. One with a length starts again.
        if isinstance(x, Iterator) and not isinstance(x, Sized):
            start = list(itertools.islice(x, 1))
            x = itertools.chain(start, x)
        model.shape_after([(None, *next(Feed(start, []).batches()).inputs[0].shape[1:])])
    return x


def one_batch(model: Model, x: Any, y: Any, weights: Any = None) -> Batch:
    """Arrays, as a single batch."""
    if batches.is_dataset(x):
        raise ValueError("Expected the arrays of one batch, such as x, y = next(iter(dataset)).")
    return source_of(model, x, y, weights).whole


def training_and_validation(
    model: Model, source: Any, validation: Any, split: float, batch_size: int | None
) -> tuple[Any, Any]:
    """Both sources for `fit`, checked, and with their classes numbered as the model's are."""
    if validation is not None:
        parts = validation if isinstance(validation, tuple | list) else [validation]
        if not 1 <= len(parts) <= 3:
            raise ValueError(f"validation_data is (x, y) or a dataset; got {len(parts)} items.")
        x, y, weights = [*parts, None, None][:3]
        validation = source_of(model, x, y, weights, batch_size)
        _check_shared_files(source, validation)
    _refuse_too_many_classes(model, source)
    names = getattr(source, "class_names", None)
    if not names or set(names) <= set(model.class_names or ()):
        names = model.class_names  # which keeps its numbering for classes that it knows
    _check_class_sizes(model, source, names)
    source = checked(model, renumbered(source, names))
    if validation is not None:
        validation = checked(model, renumbered(on_scale_of(source, validation), names))
    elif split:
        source, validation = _split(model, source, split)
    model.class_names = names and list(names)
    if getattr(source, "paths", None):  # only a dataset of files knows how its images were read
        model.preprocessing = dict(getattr(source, "preprocessing", {}))
    return source, validation


def on_scale_of(leader: Any, source: Any) -> Any:
    """A dataset of deep images, read as those of `leader` were: a model or its training data."""
    wanted, own = (getattr(x, "preprocessing", {}).get("intensity_range") for x in (leader, source))
    return source.with_intensity_range(wanted) if wanted and own and wanted != own else source


def renumbered(source: Any, names: list[str] | None) -> Any:
    """A dataset with its classes numbered by their place in `names`."""
    own = getattr(source, "class_names", None)
    return source.with_class_names(names) if own and names and list(own) != list(names) else source


def checked(model: Model, source: Any) -> Any:
    """Find a wrong shape, pairing or label now, rather than an epoch from now."""
    if not isinstance(source, Sized):
        return source
    first = Feed(source, model.inputs).batches()
    inputs, labels, _ = labelled(source.whole if isinstance(source, Samples) else next(first))
    prepared = model.current_engine().prepare([one.shape for one in inputs], loss=model.loss)
    prepared.check([one[:256] for one in inputs])
    for start in range(0, len(labels), 4096):
        part = labels[start : start + 4096]
        blank = np.broadcast_to(np.float32(0), (len(part), *prepared.objective.output.shape[1:]))
        model.loss.targets(part, blank)
    return source


def labelled(batch: Batch) -> Batch:
    """`batch`, if it has labels."""
    if batch.labels is None:
        raise ValueError("There are no labels: pass y, or a dataset of (x, y) batches.")
    return batch


def check_class_weight(model: Model, class_weight: Any, sample_weight: Any) -> None:
    """Refuse weights for classes that the model does not have."""
    if class_weight is None:
        return
    if sample_weight is not None:
        raise ValueError("Pass class_weight or sample_weight, not both.")
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f"class_weight must be a dict, such as dict(enumerate(weights)); got {class_weight!r}."
        )
    classes = _class_count(model)
    for label, weight in class_weight.items():
        if label not in range(classes) or not 0 <= weight < np.inf:
            raise ValueError(
                f"class_weight maps class numbers 0 to {classes - 1} to weights of 0 or more; got "
                f"{label!r}: {weight!r}."
            )


def _class_count(model: Model) -> int:
    return max(model.outputs[0].shape[-1] or 0, 2)


def _classes_to_learn(model: Model, source: Any) -> list[str]:
    """A dataset's class names, unless a map or the loss may put its labels to another use."""
    mapped = getattr(source, "batch_maps", ()) or getattr(source, "sample_maps", ())
    classifies = isinstance(model.loss, Crossentropy) and not mapped
    return (classifies and getattr(source, "class_names", None)) or []


def _check_class_sizes(model: Model, source: Any, known: list[str] | None) -> None:
    """Refuse a single class, and mention any that has hardly an image."""
    names = _classes_to_learn(model, source)
    if len(names) == 1 == len(known or ()):
        raise ValueError(
            f"The training data has the single class {names[0]!r}, and a classifier needs two or "
            "more. Give the folder that holds a folder for each class."
        )
    if names and hasattr(source, "rows") and source.labels is not None:
        counts = np.bincount(source.labels[source.rows])
        for name, count in zip(names, counts, strict=False):
            if 0 < count <= 2:
                terminal.note(f"Class {name!r} has only {count} training image(s); add more.")


def _refuse_too_many_classes(model: Model, source: Any) -> None:
    names, shape = _classes_to_learn(model, source), model.outputs[0].shape
    if len(names) > _class_count(model):
        raise ValueError(
            f"The data has {len(names)} classes ({', '.join(names)}), but the model has "
            f'{shape[-1]} output(s). End it in Dense({len(names)}, activation="softmax").'
        )


def _check_shared_files(training: Any, validation: Any) -> None:
    """Scoring on the very training set is a choice; an overlap is a split gone wrong."""
    ours, theirs = (set(getattr(one, "file_paths", None) or ()) for one in (training, validation))
    if (shared := ours & theirs) and ours != theirs:
        raise ValueError(
            f"{len(shared)} of the {len(theirs)} validation images are training images too, such "
            f"as {min(shared)}, so the validation score would flatter the model. Give both "
            "image_dataset_from_directory calls the same seed and validation_split, or use "
            'subset="both".'
        )
    comparable = not shared and all(
        hasattr(one, "identical_files") for one in (training, validation)
    )
    if comparable and (pairs := training.identical_files(validation)):
        terminal.note(
            f"{len(pairs)} training image(s) are identical to a validation image, such as "
            f"{' and '.join(pairs[0])}, so validation may flatter the model. minidl check lists "
            "these and other copies."
        )


def _split(model: Model, source: Any, share: float) -> tuple[Samples, Samples]:
    if not isinstance(source, Samples):
        raise ValueError("validation_split needs arrays; pass validation_data instead.")
    labels = source.whole.labels
    if isinstance(model.loss, Crossentropy) and labels.ndim <= 2 and len(labels) >= 30:
        classes = batches.class_numbers(labels)
        if 0 < np.count_nonzero(np.diff(classes)) < len(np.unique(classes)):
            terminal.note(
                "The samples are ordered by class, and validation_split takes the last of them, "
                "so training and validation get different classes. Shuffle x and y together first."
            )
    return source.split(share)
