"""A model's weights in Keras's HDF5 layout: `layers/<class>_<n>/vars/<i>`."""

import io
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from minidl import initializers
from minidl.formats import optimizer_state
from minidl.formats.hdf5 import ADVICE, opened, stored_arrays, take
from minidl.formats.writer import class_name, is_graph
from minidl.graph.holding import layers_in
from minidl.layer import Array, Layer, Weight
from minidl.layers import Normalization
from minidl.layers.graph import Graph
from minidl.optimizers import Optimizer
from minidl.support.arguments import is_built_in, snake_case


@contextmanager
def blank_weights(limit: float = math.inf) -> Iterator[None]:
    """Weights made in the block start at zero, and may hold `limit` numbers in all."""

    def blank(shape: tuple[int, ...], dtype: Any) -> Array:
        nonlocal limit
        if (limit := limit - math.prod(shape)) < 0:
            raise ValueError(f"a weight of shape {shape} is more than the file has numbers for.")
        return np.zeros(shape, dtype)

    token = initializers.stand_in.set(blank)
    try:
        yield
    finally:
        initializers.stand_in.reset(token)


def write(model: Layer, optimizer: Optimizer | None = None, trained: Sequence[Weight] = ()) -> Any:
    """The bytes of an HDF5 file. The optimizer's slots for the `trained` weights go in too."""
    import h5py

    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.create_group("vars")  # the model's own, which Keras up to 3.5 insists on
        for layer, path in _paths(model).items():
            for index, weight in enumerate(layer._own_weights):
                file[f"{path}/{index}"] = weight.value
            if layer._own_weights and (settings := _settings(layer)):
                file[path].attrs["settings"] = np.bytes_(settings)
        if optimizer:
            optimizer_state.write(file, model, optimizer, trained)
    return content.getbuffer()


def read(
    content: bytes,
    model: Layer,
    optimizer: Optimizer | None = None,
    trained: Sequence[Weight] = (),
    resuming: bool = False,
) -> None:
    """Fill `model` and `optimizer`. If any weight is missing or does not fit, none is set."""
    with opened(io.BytesIO(content), "r") as file:
        arrays = stored_arrays(file)
        for weight, value in _values(arrays, model).items():
            weight.value = value
        if optimizer:
            optimizer_state.restore(arrays, model, optimizer, trained, resuming)


def holders(model: Layer) -> list[Layer]:
    """The layers that have weights of their own."""
    return [layer for layer in model.all_layers() if layer._own_weights]


def weight_paths(model: Layer) -> dict[Weight, str]:
    """Where a file has each weight."""
    return {
        weight: f"{path}/{index}"
        for layer, path in _paths(model).items()
        for index, weight in enumerate(layer._own_weights)
    }


def _paths(model: Layer) -> dict[Layer, str]:
    """The group of every layer. A shared one is where it is first met."""
    paths: dict[Layer, str] = {}

    def visit(held: Any, path: str) -> None:
        if isinstance(held, list | tuple | dict):
            used: Counter[str] = Counter()
            for layer in held.values() if isinstance(held, dict) else held:
                if not layers_in(layer):
                    continue
                key = snake_case(class_name(layer)) if isinstance(layer, Layer) else "container"
                visit(layer, f"{path}{key}_{used[key]}/" if used[key] else f"{path}{key}/")
                used[key] += 1
        elif isinstance(held, Layer) and held not in paths:
            paths[held] = f"{path}vars"
            if not held._inner_layers():
                return
            inside = {} if is_graph(held) else dict(vars(held))
            if isinstance(held, Graph):  # Keras meets a model's `layers` among its attributes
                inside |= {"layers": held.layers, "_layers": None, "_chain": None}
            for name in sorted(name for name, one in inside.items() if layers_in(one)):
                visit(inside[name], f"{path}{name}/")
            visit(held.layers, f"{path}layers/")  # those of a class that overrides `layers`

    visit(model, "")
    return paths


def _settings(layer: Layer) -> str:
    """Arguments that change what weights mean without changing their shapes."""
    found = (name for name in ("epsilon", "strides", "padding") if name in vars(layer))
    built_in = is_built_in(layer)
    return ", ".join(f"{name}={vars(layer)[name]!a}" for name in found) if built_in else ""


def _check_settings(attributes: Any, layer: Layer) -> None:
    if "settings" not in attributes or attributes.get_id("settings").dtype.kind != "S":
        return  # Keras writes none
    if (saved := attributes["settings"].decode()) != _settings(layer):
        raise ValueError(
            f"{layer!r} has {_settings(layer)}, but its weights were trained with {saved:.200}."
            + ADVICE
        )


def values_for(
    layer: Layer, arrays: dict[str, Any], paths: dict[Weight, str]
) -> dict[Weight, Array]:
    """The values of a layer's own weights, from their `paths` among the `arrays`."""
    if (first := paths[layer._own_weights[0]]) in arrays:
        _check_settings(arrays[first].parent.attrs, layer)
    return {
        weight: take(arrays, paths[weight], weight.value, f"the {weight.name} of {layer!r}")
        for weight in layer._own_weights
    }


def _values(arrays: dict[str, Any], model: Layer) -> dict[Weight, Array]:
    values, paths = dict[Weight, Array](), weight_paths(model)
    first = [array for path, array in arrays.items() if path.endswith("vars/0")]
    for layer in holders(model):
        values |= values_for(layer, arrays, paths)
    # Only minidl's own files have settings.
    if _unplaced(arrays) and any("settings" in one.parent.attrs for one in first):
        _drop_equal_statistics(arrays, model)
    if extra := _unplaced(arrays):
        raise ValueError(
            f"it holds weights that the model has no place for, such as {extra[0]}.{ADVICE}"
        )
    return values


def _unplaced(arrays: dict[str, Any]) -> list[str]:
    """The layers' arrays that are left. A nested model's own optimizer is of no use."""
    return sorted(one for one in arrays if one.startswith("layers/") and "/optimizer/" not in one)


def _drop_equal_statistics(arrays: dict[str, Any], model: Layer) -> None:
    """minidl 0.1.0 stored as weights the statistics that EfficientNetB0 now has as arguments."""
    for layer, path in _paths(model).items():
        if isinstance(layer, Normalization) and layer.mean and f"{path}/0" in arrays:
            for index, own in enumerate(map(np.array, (layer.mean, layer.variance, 0))):
                if not np.allclose(take(arrays, f"{path}/{index}", own, "a statistic"), own):
                    raise ValueError(f"it has other statistics for {layer!r}.{ADVICE}")
