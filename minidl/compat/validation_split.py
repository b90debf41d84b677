"""Checks of what `ImageDataGenerator(validation_split=...)` holds out of arrays."""

import numpy as np

from minidl.layer import Array


def copies_of(images: Array, others: Array) -> Array:
    """Whether each image has the pixels of one of the `others`, or of its mirror image."""
    pictures = (one for one in others if one.min() < one.max())  # many masks are blank
    known = {hash(view.tobytes()) for one in pictures for view in (one, one[::-1], one[:, ::-1])}
    return np.array([hash(one.tobytes()) in known for one in images], bool)


def check_both_sides(labels: Array, cut: int) -> None:
    """Refuse labels that are ordered by class, so that the cut divides the classes."""
    table = labels.reshape(len(labels), -1)
    if labels.ndim > 2 or (labels.dtype.kind == "f" and (table % 1).any()):
        return  # not classes
    first, rest = (np.unique(side, axis=0) for side in (table[:cut], table[cut:]))
    ordered = np.count_nonzero((table[1:] != table[:-1]).any(1)) < len(first) + len(rest)
    if ordered and not np.array_equal(first, rest):
        raise ValueError(
            "validation_split takes the first samples, and these are ordered by class, so training "
            "and validation would get different classes. Shuffle x and y together first."
        )
