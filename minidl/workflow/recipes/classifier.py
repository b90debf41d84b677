"""The default model: a frozen backbone, a linear head, and a memory of the training photos."""

import numpy as np

from minidl import layers
from minidl.training.model import Model
from minidl.workflow.recipes.familiarity import INNER, familiarity
from minidl.workflow.recipes.features import CELLS
from minidl.workflow.recipes.fitting import Task
from minidl.workflow.recipes.head import balanced
from minidl.workflow.recipes.second_look import Sight

REMEMBERED = 4000  # training photos, at most; each adds 1.5 kB to a DINOv2 model


def classifier(sight: Sight, task: Task) -> tuple[Model, np.ndarray]:
    """The model, from images in 0–255 to probabilities, and the rows that it remembers."""
    (head, learnt, asked), rows = sight, task.train
    if len(rows) > REMEMBERED:
        chances = balanced(task.labels[rows]).astype(float)
        rng = np.random.default_rng(task.seed)
        rows = np.sort(rng.choice(rows, REMEMBERED, replace=False, p=chances / chances.sum()))

    base, parts = asked.extractor.base, asked.extractor.parts
    answer = layers.Dense(len(task.class_names), "softmax", name="head")
    probabilities = answer(layers.Concatenate(name="features")(parts))
    answer.set_weights([head.kernel, head.bias])
    familiar = familiarity(parts[0], learnt[rows].subject, asked[rows].subject, task.groups[rows])
    inner = Model(base.inputs, [probabilities, familiar], name=INNER)
    inner.trainable = False  # its memory holds only while its features stay as they are

    image = layers.Input(base.inputs[0].shape[1:], name="image")
    model = Model(image, inner(image)[0], name="features")
    # Keras thaws attention on loading, and would then miss the state of any other optimizer.
    model.compile("sgd", "sparse_categorical_crossentropy", ["accuracy"])
    model.class_names = task.class_names
    return model, rows


def class_activations(inner: Model, maps: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The score that the head would give each image's class if the whole image were one patch.

    The backbone's last map and its summary are in the same space, so the head's weights for both
    apply to a single place of these `maps`. Returns (N, rows, columns).
    """
    kernel, channels = inner.get_layer("head").get_weights()[0], maps.shape[3]
    weights = kernel[: (1 + CELLS) * channels].reshape(1 + CELLS, channels, -1).sum(axis=0)
    scores = np.einsum("nhwc,cn->nhw", maps, weights[:, classes])
    # Attention spreads the subject over every patch, so the background's level counts as nothing.
    return scores - np.quantile(scores, 0.25, axis=(1, 2), keepdims=True)
