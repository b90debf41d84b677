"""Taking in what `fit`, `evaluate` and `predict` are given, as sources of batches for one model."""

import itertools
from collections.abc import Iterator, Sized
from typing import Any

from minidl.support.arguments import positive
from minidl.training import batches
from minidl.training.batches import Batch, Samples
from minidl.training.checks import classes
from minidl.training.checks.first_look import checked
from minidl.training.feed import Feed
from minidl.training.step import Runnable


def source_of(
    model: Runnable,
    x: Any,
    y: Any = None,
    weights: Any = None,
    batch_size: int | None = None,
    seed: int | None = None,
    steps: int | None = None,
) -> Any:
    """A dataset as it is; arrays as `Samples`, shuffled in training if there is a `seed`.

    A model that has no shapes yet takes them from the first batch.
    """
    if not batches.is_dataset(x):
        return _samples(batches.as_batch(model, x, y, weights), batch_size, seed, steps)
    if y is not None or weights is not None:
        raise ValueError("A dataset brings its own labels; do not pass y or sample_weight too.")
    if not model.inputs:
        start = x
        # A look at a generator must not use up its first batch. One with a length starts again.
        if isinstance(x, Iterator) and not isinstance(x, Sized):
            start = list(itertools.islice(x, 1))
            x = itertools.chain(start, x)
        Feed(start, model).first_batch()
    return x


def _samples(whole: Batch, batch_size: int | None, seed: int | None, steps: int | None) -> Samples:
    """As in Keras, `steps` without a batch size divides all the samples among that many batches."""
    samples = Samples(whole, 32 if batch_size is None else batch_size, seed)
    if batch_size is None and steps is not None:
        samples.batch_size = -(-samples.count // positive("The number of steps", steps))
    return samples


def one_batch(model: Runnable, x: Any, y: Any, weights: Any = None) -> Batch:
    """Arrays, as a single batch."""
    if batches.is_dataset(x):
        raise ValueError("Expected the arrays of one batch, such as x, y = next(iter(dataset)).")
    return source_of(model, x, y, weights).whole


def training_and_validation(
    model: Runnable,
    source: Any,
    validation: Any,
    split: float,
    batch_size: int | None,
    steps: int | None,
) -> tuple[Any, Any]:
    """Both sources for `fit`, checked, and with their classes numbered as the model's are."""
    if validation is not None:
        parts = validation if isinstance(validation, tuple | list) else [validation]
        if not 1 <= len(parts) <= 3:
            raise ValueError(f"validation_data is (x, y) or a dataset; got {len(parts)} items.")
        x, y, weights = [*parts, None, None][:3]
        validation = source_of(model, x, y, weights, batch_size, steps=steps)
        classes.check_shared_files(source, validation)
    classes.refuse_too_many_classes(model, source)
    names = getattr(source, "class_names", None)
    if not names or set(names) <= set(model.class_names or ()):
        names = model.class_names  # which keeps its numbering for classes that it knows
    classes.check_class_sizes(model, source, names)
    source = checked(model, renumbered(source, names))
    if validation is not None:
        validation = checked(model, renumbered(on_scale_of(source, validation), names))
    elif split:
        source, held_out = _split(model, source, split)
        validation = _samples(held_out.whole, batch_size, None, steps)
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


def _split(model: Runnable, source: Any, share: float) -> tuple[Samples, Samples]:
    if not isinstance(source, Samples):
        raise ValueError("validation_split needs arrays; pass validation_data instead.")
    classes.note_ordered_classes(model, source.whole.labels)
    return source.split(share)
