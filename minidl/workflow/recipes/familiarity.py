"""How the default model knows that an image is unlike all its training photos.

The saved model gives only probabilities. Inside it stands one nested model with a second output,
the *familiarity*: the cosine between the image's features and those of its nearest training photo,
less a threshold. Below 0, the image is unfamiliar. This is made of ordinary layers, so it travels
wherever the model does.
"""

import numpy as np

from minidl import layers, ops
from minidl.layer import Symbol
from minidl.training.model import Model

INNER = "with_familiarity"
UNFAMILIAR_SHARE = 0.04  # of new photos like the training photos, this share falls below 0


def familiarity(
    subject: Symbol, memory: np.ndarray, asked: np.ndarray, groups: np.ndarray
) -> Symbol:
    """(batch, 1) from `subject`. `memory` has the training photos' own, in their `groups`.

    `asked` is the same, but for the photos that had a second look at the model's larger size.
    """
    looked_again = (asked != memory).any(axis=1)
    memory, asked = ops.normalize(memory), ops.normalize(asked)
    nearest = _nearest(memory, memory, groups)
    if looked_again.any():  # a large photo is a little less like the small ones in the memory
        large = _nearest(asked, memory, groups)
        nearest = np.where(
            looked_again, large, nearest + np.median((large - nearest)[looked_again])
        )
    # A new photo is as likely to fall into any of the n + 1 gaps that these n values leave.
    threshold = np.sort(nearest)[max(int(UNFAMILIAR_SHARE * (len(nearest) + 1)) - 1, 0)]

    similarity = layers.Dense(len(memory), name="similarity")
    margins = similarity(ops.normalize(subject))
    similarity.set_weights([memory.T, np.full(len(memory), -threshold)])
    return ops.max(margins, axis=1, keepdims=True)


def _nearest(photos: np.ndarray, memory: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each photo's cosine with the nearest one of another group."""
    return np.where(groups[:, None] == groups, -1, photos @ memory.T).max(axis=1)


def with_familiarity(model: Model) -> Model | None:
    """The model within `model` that gives [probabilities, familiarity], if there is one."""
    inner = model.layers[-1] if len(model.layers) == 2 else None
    return inner if isinstance(inner, Model) and inner.name == INNER else None


def similarities(model: Model, images: np.ndarray) -> np.ndarray:
    """The cosine between each image and each remembered photo, of shape (images, remembered)."""
    if (inner := with_familiarity(model)) is None:
        raise ValueError("This model remembers no photos. Train one with --model features.")
    layer = inner.get_layer("similarity")
    return Model(inner.inputs, layer.output).predict(images, verbose=0) - layer.get_weights()[1]
