"""Checks of a dataset's classes against the model, and of training against validation."""

from typing import Any

import numpy as np

from minidl.losses import Crossentropy
from minidl.support import terminal
from minidl.training.batches import class_numbers


def class_count(model: Any) -> int:
    return max(model.outputs[0].shape[-1] or 0, 2)


def _classes_to_learn(model: Any, source: Any) -> list[str]:
    """A dataset's class names, unless a map or the loss may put its labels to another use."""
    mapped = getattr(source, "batch_maps", ()) or getattr(source, "sample_maps", ())
    classifies = isinstance(model.loss, Crossentropy) and not mapped
    return (classifies and getattr(source, "class_names", None)) or []


def check_class_sizes(model: Any, source: Any, known: list[str] | None) -> None:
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


def refuse_too_many_classes(model: Any, source: Any) -> None:
    names, shape = _classes_to_learn(model, source), model.outputs[0].shape
    if len(names) > class_count(model):
        raise ValueError(
            f"The data has {len(names)} classes ({', '.join(names)}), but the model has "
            f'{shape[-1]} output(s). End it in Dense({len(names)}, activation="softmax").'
        )


def check_shared_files(training: Any, validation: Any) -> None:
    """Scoring on the very training set is a choice; an overlap is a split gone wrong."""
    ours, theirs = (set(getattr(one, "file_paths", None) or ()) for one in (training, validation))
    if (shared := ours & theirs) and ours != theirs:
        raise ValueError(
            f"{len(shared)} of the {len(theirs)} validation images are training images too, such "
            f"as {min(shared)}, so the validation score would flatter the model. Give both "
            "image_dataset_from_directory calls the same seed and validation_split, or use "
            'subset="both".'
        )
    comparable = not shared and all(hasattr(one, "related_files") for one in (training, validation))
    if comparable and (pairs := training.related_files(getattr(validation, "files", validation))):
        copy, original = min(pairs.items())
        terminal.note(
            f"At least {len(pairs)} of the {len(theirs)} validation images have a copy or another "
            f"frame of their video in training, such as {copy} and {original}, so the validation "
            "score may be too high. To leave them out, read the folder that holds both with "
            'subset="both".'
        )


def note_ordered_classes(model: Any, labels: Any) -> None:
    if isinstance(model.loss, Crossentropy) and labels.ndim <= 2 and len(labels) >= 30:
        classes = class_numbers(labels)
        if 0 < np.count_nonzero(np.diff(classes)) < len(np.unique(classes)):
            terminal.note(
                "The samples are ordered by class, and validation_split takes the last of them, "
                "so training and validation get different classes. Shuffle x and y together first."
            )
