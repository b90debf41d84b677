"""Filling only some layers from a file: `load_weights` with `by_name` or `skip_mismatch`."""

import io
import re
from collections import ChainMap
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from minidl.formats import h5_pairing, weights
from minidl.formats.hdf5 import ADVICE, opened, stored_arrays
from minidl.formats.writer import keras_name
from minidl.layer import Array, Layer, Weight
from minidl.layers import Normalization
from minidl.support import terminal
from minidl.support.words import counted

Fill = Callable[[], dict[Weight, Array]]  # reads one layer's values, or refuses them


def read(content: bytes, model: Layer, by_name: bool, skip_mismatch: bool) -> None:
    """Fill the layers that the file has weights for, and name the others. A refusal sets none."""
    values: dict[Weight, Array] = {}
    with opened(io.BytesIO(content), "r") as file:
        arrays = stored_arrays(file)
        if h5_pairing.is_older(file) != by_name:
            raise ValueError(
                "by_name=True needs an older .h5 file, since only those name their layers."
                if by_name
                else "an older .h5 file takes skip_mismatch=True only with by_name=True."
            )
        for fill in _by_name(file, arrays, model) if by_name else _by_place(arrays, model):
            try:
                values |= fill()
            except ValueError:
                if not skip_mismatch:
                    raise
        _refuse_other_layout(model, values, arrays)
    _note_the_rest(model, values)
    for weight, value in values.items():
        weight.value = value


def _by_place(arrays: dict[str, Any], model: Layer) -> Iterator[Fill]:
    paths = weights.weight_paths(model)
    for layer in weights.holders(model):
        yield partial(weights.values_for, layer, arrays, paths)


def _by_name(file: Any, arrays: dict[str, Any], model: Layer) -> Iterator[Fill]:
    """As in Keras, only the names of the top-level layers count."""
    root = file.get("model_weights", file)
    names = h5_pairing.listed_names(root, "layer_names")

    def fill(layer: Layer) -> dict[Weight, Array]:
        stored = h5_pairing.listed_arrays(root[keras_name(layer)])
        paths = dict(h5_pairing.within(layer, stored, h5_pairing.from_keras_2(root)))
        found = (weights.values_for(one, arrays, paths) for one in weights.holders(layer))
        return dict(ChainMap(*found))

    return (partial(fill, layer) for layer in model.layers if keras_name(layer) in names)


def _refuse_other_layout(model: Layer, values: dict[Weight, Array], unread: dict[str, Any]) -> None:
    """Keras's weights for a pretrained model fit timm's layers too, and give wrong answers there.

    Those layers have an adapter that the file lacks, or fixed statistics where it has arrays.
    """
    filled = {one: one._own_weights[0] in values for one in weights.holders(model)}
    adapted = any(
        before.name == "input_adapter" and filled[after] and not filled[before]
        for before, after in pairwise(filled)
    )
    fixed = any(isinstance(one, Normalization) and one.mean for one in model.all_layers())
    if adapted or (fixed and any(re.search(r"/normalization(_\d+)?/", f"/{at}") for at in unread)):
        raise ValueError(f"its weights were trained on other pixels.{ADVICE}")


def _note_the_rest(model: Layer, values: dict[Weight, Array]) -> None:
    """Name the layers that stay as they were. If that is all of them, the file is a mistake."""
    layers = weights.holders(model)
    left = [layer for layer in layers if layer._own_weights[0] not in values]
    if len(left) == len(layers):
        raise ValueError(f"it has weights for none of the layers of {model!r}.{ADVICE}")
    if left:
        names = ", ".join(layer.name for layer in left[:5]) + ", ..." * (len(left) > 5)
        terminal.note(f"The file has no fitting weights for {counted(len(left), 'layer')}: {names}")
