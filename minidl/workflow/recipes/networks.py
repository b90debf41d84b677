"""The `transfer`, `cnn` and `prototype` models of `minidl train`."""

import math

import numpy as np

from minidl import layers, losses, optimizers
from minidl.layer import Layer, Symbol
from minidl.training.model import Model
from minidl.training.sequential import Sequential
from minidl.workflow.prototype import PrototypeClassifier
from minidl.workflow.recipes.features import Features
from minidl.workflow.recipes.fitting import Schedule, Task

HEAD = Schedule(epochs=6, peak_rate=3e-3)


def _compiled(model: Model) -> Model:
    # Smoothed labels keep a gradient alive once the few training images are all answered right.
    loss = losses.CategoricalCrossentropy(label_smoothing=0.1)
    model.compile(optimizers.Adam(), loss, ["accuracy"])
    return model


def augmentation(model: str, strength: str, flip: bool) -> list[Layer]:
    """The layers that vary the training images. A cnn's images are small, so they vary less."""
    chain: list[Layer] = [layers.RandomFlip("horizontal")] if flip else []
    match model, strength:
        case "transfer", "light":
            zoom = layers.RandomZoom((-0.38, 0.02), (-0.38, 0.02))
            chain += [zoom, layers.RandomRotation(0.05), layers.RandomContrast(0.2)]
        case "cnn", "light":
            chain += [layers.RandomZoom(0.1), layers.RandomTranslation(0.06, 0.06)]
        case _, "strong":
            closest = -0.5 if model == "transfer" else -0.25
            chain += [
                layers.RandomZoom((closest, 0.15), (closest, 0.15)),
                layers.RandomRotation(0.08),
                layers.RandomTranslation(0.1, 0.1),
                layers.RandomContrast(0.3),
                layers.RandomBrightness(0.15),
            ]
    return chain


def transfer_model(
    features: Features, task: Task, varying: list[Layer]
) -> tuple[Model, dict[str, list[float]]]:
    """Train a head on the cached `features`, and put it on their base, ready for fine-tuning.

    Returns the model and the head's history. A head that is already good sends small, useful
    gradients into the base, where a random one would wreck what the base knows.
    """
    classes, subject, extractor = len(task.class_names), features.subject, features.extractor
    base = extractor.backbone.base(extractor.side, extractor.weights)  # anew, with the run's seed
    head = [layers.Dropout(0.3), layers.Dense(classes, "softmax", kernel_initializer="zeros")]
    alone = _compiled(Sequential([layers.Input(subject.shape[1:]), *head]))
    history = task.fit(alone, subject, HEAD, verbose=0)

    first = base.layers.index(base.get_layer(extractor.backbone.tuned_from))
    for index, layer in enumerate(base.layers):
        layer.trainable = index >= first and not isinstance(layer, layers.BatchNormalization)
    x = inputs = layers.Input(base.inputs[0].shape[1:])
    for layer in varying:
        x = layer(x)
    x = base(x, training=False)
    for layer in head:
        x = layer(x)
    return _compiled(Model(inputs, x, name="transfer")), history


def cnn_model(size: int, task: Task, varying: list[Layer]) -> Model:
    """Blocks of convolution, batch norm, ReLU and pooling, until the maps are under 8 wide."""
    # Batch norm's averages must catch up within an epoch, however few steps that is.
    momentum = min(0.9, math.exp(-5 * task.batch_size / len(task.epoch_rows)))
    chain: list[Layer | Symbol] = [
        layers.Input((size, size, 3)),
        *varying,
        layers.Rescaling(1 / 255),
    ]
    for block in range(max(2, int(math.log2(size)) - 2)):
        chain += [
            layers.Conv2D(min(32 << block, 128), 3, padding="same", use_bias=False),
            layers.BatchNormalization(momentum=momentum),
            layers.ReLU(),
            layers.MaxPooling2D(),
        ]
    head = layers.Dense(len(task.class_names), "softmax", kernel_initializer="zeros")
    return _compiled(Sequential([*chain, layers.Flatten(), layers.Dropout(0.3), head], name="cnn"))


def prototype_model(images: np.ndarray, labels: np.ndarray) -> Model:
    """The prototype classifier as standard layers, so that it saves and exports like any model.

    |x − p| = relu(x − p) + relu(p − x). A depthwise layer makes both differences for each pixel and
    class, pooling averages them over the pixels, and softmax(−distance / temperature) ranks them.
    """
    from scipy.special import log_softmax

    nearest = PrototypeClassifier(images, labels)
    classes, pixels = len(nearest.prototypes), images[0].size
    distances = nearest.distances(images) / pixels / 255
    temperature = max(
        np.geomspace(1e-3, 1, 30),
        key=lambda t: log_softmax(-distances / t, axis=1)[np.arange(len(labels)), labels].mean(),
    )
    differences = layers.DepthwiseConv2D(1, depth_multiplier=2 * classes, activation="relu")
    answer = layers.Dense(classes, "softmax", use_bias=False)
    chain: list[Layer | Symbol] = [
        layers.Input(images.shape[1:]),
        layers.Rescaling(1 / 255),
        layers.Reshape((1, 1, pixels)),
        differences,
        layers.Reshape((pixels, 1, 2 * classes)),
        layers.GlobalAveragePooling2D(),
    ]
    model = Sequential([*chain, answer], name="prototype")
    p = nearest.prototypes.reshape(classes, pixels).T / 255
    signs = np.hstack([np.ones_like(p), -np.ones_like(p)])
    differences.set_weights([signs[None, None], np.hstack([-p, p]).ravel()])
    answer.set_weights([-np.vstack([np.eye(classes)] * 2) / temperature])
    return model


def for_use(model: Model) -> Model:
    """The same layers without augmentation and optimizer state: the model that a run hands over."""
    x = inputs = layers.Input(model.inputs[0].shape[1:], name="image")
    for layer in model.layers:
        if not layer.augments and not isinstance(layer, layers.InputLayer):
            x = layer(x, training=False) if isinstance(layer, Model) else layer(x)
    plain = Model(inputs, x, name=model.name)
    plain.compile("adam", "sparse_categorical_crossentropy", ["accuracy"])
    return plain
