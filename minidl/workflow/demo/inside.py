"""A model's own maps for one image, a layer at a time: feature maps, or attention."""

import math
from typing import NamedTuple

import numpy as np

from minidl import layers
from minidl.layer import Layer
from minidl.training.model import Model

MOST_MAPS = 12  # of one layer's channels


class Maps(NamedTuple):
    """`values` are (maps, rows, columns), each from 0 to 1. `numbers` say which of `total`."""

    layer: str
    is_attention: bool
    values: np.ndarray
    numbers: list[int]
    total: int


class Inside:
    """`layers` are those worth showing, from the first to the last."""

    def __init__(self, model: Model) -> None:
        # A pretrained base is a model within the model, and takes the image as it comes.
        self.body = next((one for one in model.layers if isinstance(one, Model)), model)
        attention = [one for one in self.body.layers if isinstance(one, layers.MultiHeadAttention)]
        self.layers: list[Layer] = [*attention] or list(filter(_gives_maps, self.body.layers))
        self._probes: dict[int, Model] = {}

    def maps(self, image: np.ndarray, index: int) -> Maps:
        """What the layer at `index` makes of a uint8 image."""
        layer = self.layers[index]
        is_attention = isinstance(layer, layers.MultiHeadAttention)
        if index not in self._probes:
            wanted = layer.input[0] if is_attention else layer.output
            self._probes[index] = Model(self.body.inputs, wanted)
        x = self._probes[index].predict_on_batch(image[None])
        if is_attention:
            weights = layer(x, x, return_attention_scores=True)[1][0]  # (heads, queries, keys)
            side = math.isqrt(weights.shape[2] - 1)
            values = weights[:, 0, 1:].reshape(-1, side, side)  # the class token's, for each patch
            chosen = np.arange(len(values))
        else:
            values = np.moveaxis(x[0], 2, 0)
            chosen = np.argsort(-values.std(axis=(1, 2)), kind="stable")[:MOST_MAPS]
        shown = values[chosen] - values[chosen].min(axis=(1, 2), keepdims=True)
        shown /= np.maximum(shown.max(axis=(1, 2), keepdims=True), 1e-30)
        return Maps(layer.name, is_attention, shown, (chosen + 1).tolist(), len(values))


def _gives_maps(layer: Layer) -> bool:
    """Whether it ends in an activation, and its output still has rows and columns."""
    activation = getattr(layer, "activation", None) or "linear"
    activates = isinstance(layer, layers.ReLU) or activation != "linear"
    return activates and len(layer.output.shape) == 4 and 1 not in layer.output.shape[1:3]
