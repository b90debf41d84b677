"""Heat maps: which part of an image spoke for the model's answer."""

import numpy as np

from minidl import layers
from minidl.layer import Layer
from minidl.training.model import Model
from minidl.workflow.recipes.classifier import class_activations
from minidl.workflow.recipes.familiarity import with_familiarity
from minidl.workflow.recipes.features import LAST_MAP, Extractor

_COLOURS = np.array([(0, 0, 5), (85, 15, 110), (190, 55, 85), (250, 140, 10), (250, 255, 165)])


def heat_maps(
    model: Model, images: np.ndarray, classes: np.ndarray, extractor: Extractor | None = None
) -> np.ndarray | None:
    """For any model of `minidl train`, where each image speaks for its class.

    Returns (N, rows, columns) from 0 to 1, or None if the model has no feature map. The
    `extractor` that a default model was built on may have the images' maps in its cache.
    """
    if inner := with_familiarity(model):
        if extractor:
            maps = extractor.last_maps(images)
        else:
            maps = Model(inner.inputs, inner.get_layer(LAST_MAP).output).predict(images, verbose=0)
        return _scaled(class_activations(inner, maps, classes))
    layer = last_feature_map(model)
    return grad_cam(model, images, classes, layer) if layer else None


def last_feature_map(model: Model) -> Layer | None:
    """The last activation layer that still has rows and columns, or None if the model has none."""
    maps = [
        layer
        for layer in model.all_layers()
        if isinstance(layer, layers.Activation | layers.ReLU) and len(layer.output.shape) == 4
    ]
    return maps[-1] if maps else None


def grad_cam(model: Model, images: np.ndarray, classes: np.ndarray, layer: Layer) -> np.ndarray:
    """heat = relu(Σₖ weightₖ · Aₖ), with weightₖ the mean over the map of ∂ log p(class) / ∂Aₖ.

    A is the output of `layer`, and `model` ends in a softmax. Returns (N, rows, columns), with each
    image's map scaled to reach 1.
    """
    flags = [(one, one.trainable) for one in model.all_layers()]
    model.trainable = False  # or the backward pass would go on below `layer`, for nothing
    try:
        found = model.gradients(images, classes, [layer], loss="sparse_categorical_crossentropy")
    finally:
        for one, trainable in flags:  # outer layers come first, and inner ones then correct them
            one.trainable = trainable
    weights = -found.at[0].mean(axis=(1, 2), keepdims=True, dtype=float)  # the loss is −log p
    return _scaled((weights * found.outputs[0]).sum(axis=3))


def _scaled(evidence: np.ndarray) -> np.ndarray:
    heat = np.maximum(evidence, 0, dtype=float)
    return heat / np.maximum(heat.max(axis=(1, 2), keepdims=True), 1e-300)


def with_heat(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """A grey copy of the uint8 `image`, coloured from dark (cold) to yellow (hot) by its map."""
    from PIL import Image

    size = image.shape[1::-1]
    smooth = Image.fromarray(heat.astype(np.float32)).resize(size, Image.Resampling.BICUBIC)
    stops = np.linspace(0, 1, len(_COLOURS))
    colours = np.dstack([np.interp(np.asarray(smooth), stops, one) for one in _COLOURS.T])
    return (0.55 * colours + 0.45 * image.mean(axis=2, keepdims=True)).astype(np.uint8)
