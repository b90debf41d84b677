"""The default model: a frozen backbone, a linear head, and a memory of the training photos.

The saved model takes images in 0–255 and gives probabilities. Inside it stands one nested model
with a second output, the *familiarity*: the similarity of an image to its nearest training photo,
less a threshold. Below 0, the image is unlike them all. It is made of ordinary layers, so it
travels wherever the model does.
"""

import numpy as np

from minidl import layers
from minidl.training.model import Model
from minidl.workflow.recipes.features import CELLS, LAST_MAP, Features
from minidl.workflow.recipes.fitting import Task
from minidl.workflow.recipes.head import Head, balanced

REMEMBERED = 4000  # training photos, at most; each adds 1.5 kB to a DINOv2 model
UNFAMILIAR_SHARE = 0.04  # of new photos like the training photos, this share falls below 0
_INNER = "with_familiarity"


def classifier(features: Features, head: Head, task: Task) -> tuple[Model, np.ndarray]:
    """The model, and the rows of the photos that it remembers."""
    rows = task.train
    if len(rows) > REMEMBERED:
        chances = balanced(task.labels[rows]).astype(float)
        rng = np.random.default_rng(task.seed)
        rows = np.sort(rng.choice(rows, REMEMBERED, replace=False, p=chances / chances.sum()))
    memory = features[rows].subject
    memory -= memory.mean(axis=1, keepdims=True)
    memory /= np.linalg.norm(memory, axis=1, keepdims=True) + 1e-12

    base, parts = features.extractor.base, features.extractor.parts
    answer = layers.Dense(len(task.class_names), "softmax", name="head")
    probabilities = answer(layers.Concatenate(name="features")(parts))
    answer.set_weights([head.kernel, head.bias])

    subject = parts[0]
    direction = layers.GroupNormalization(1, center=False, scale=False, epsilon=1e-9)(subject)
    similarity = layers.Dense(len(rows), name="similarity")
    familiarity = layers.GlobalMaxPooling2D()(layers.Reshape((-1, 1, 1))(similarity(direction)))
    threshold = familiar_from(memory, task.groups[rows])
    similarity.set_weights([memory.T / memory.shape[1] ** 0.5, np.full(len(rows), -threshold)])

    inner = Model(base.inputs, [probabilities, familiarity], name=_INNER)
    inner.trainable, answer.trainable = False, True
    image = layers.Input(base.inputs[0].shape[1:], name="image")
    model = Model(image, inner(image)[0], name="features")
    model.compile("adam", "sparse_categorical_crossentropy", ["accuracy"])
    return model, rows


def familiar_from(memory: np.ndarray, groups: np.ndarray) -> float:
    """The similarity that all but a few photos reach with an unrelated one of the unit vectors."""
    cosines = memory @ memory.T
    cosines[groups[:, None] == groups] = -1
    nearest = np.sort(cosines.max(axis=1))
    # A new photo is as likely to fall into any of the n + 1 gaps that these n values leave.
    return float(nearest[max(int(UNFAMILIAR_SHARE * (len(nearest) + 1)) - 1, 0)])


def with_familiarity(model: Model) -> Model | None:
    """The model within `model` that gives [probabilities, familiarity], if there is one."""
    inner = model.layers[-1] if len(model.layers) == 2 else None
    return inner if isinstance(inner, Model) and inner.name == _INNER else None


def similarities(model: Model, images: np.ndarray) -> np.ndarray:
    """The cosine between each image and each remembered photo, of shape (images, remembered)."""
    inner = _inner(model)
    layer = inner.get_layer("similarity")
    return Model(inner.inputs, layer.output).predict(images, verbose=0) - layer.get_weights()[1]


def class_activations(model: Model, images: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The score that the head would give each image's class if the whole image were one patch.

    The backbone's last map and its summary are in the same space, so the head's weights for both
    apply to a single place of the map. Returns (N, rows, columns).
    """
    inner = _inner(model)
    maps = Model(inner.inputs, inner.get_layer(LAST_MAP).output).predict(images, verbose=0)
    kernel, channels = inner.get_layer("head").get_weights()[0], maps.shape[3]
    weights = kernel[: (1 + CELLS) * channels].reshape(1 + CELLS, channels, -1).sum(axis=0)
    return np.einsum("nhwc,cn->nhw", maps, weights[:, classes])


def _inner(model: Model) -> Model:
    if (inner := with_familiarity(model)) is None:
        raise ValueError("This is not a model that minidl train made with --model features.")
    return inner
