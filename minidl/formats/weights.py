"""Arrays in Keras's HDF5 layout: `layers/<class>_<n>/vars/<i>`, and `optimizer/vars/<i>`."""

import io
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from minidl import initializers
from minidl.formats.writer import class_name, is_graph
from minidl.graph.holding import layers_in
from minidl.layer import Array, Layer, Weight
from minidl.layers import Normalization
from minidl.layers.graph import Graph
from minidl.optimizers import Nadam, Optimizer
from minidl.support import terminal
from minidl.support.arguments import snake_case

MAX_OBJECTS, MAX_DEPTH = 200_000, 64  # of groups and arrays
ADVICE = (
    " Build the model as it was when it was saved, or use load_model. A model of "
    'minidl.applications has Keras\'s layers with weights=None, and others with "imagenet".'
)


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
    """The bytes of an HDF5 file. Keras will look for optimizer slots of the `trained` weights."""
    import h5py

    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.create_group("vars")  # the model's own, which Keras up to 3.5 insists on
        for path, layer in holders(model).items():
            for index, weight in enumerate(layer._own_weights):
                file[f"{path}/{index}"] = weight.value
            if settings := _settings(layer):
                file[path].attrs["settings"] = np.bytes_(settings)
        if optimizer:
            file["optimizer/vars/0"] = np.int64(optimizer.iterations)
            if not optimizer.schedule:
                file["optimizer/vars/1"] = np.float32(optimizer.learning_rate)
            for weight, paths in _slot_paths(model, optimizer, trained).items():
                for index, path in enumerate(paths):
                    if weight in optimizer.state or path.startswith("optimizer/"):
                        file[path] = optimizer.slots(weight)[index]
            if isinstance(optimizer, Nadam):
                last = len(file["optimizer/vars"])
                file[f"optimizer/vars/{last}"] = np.float32(optimizer.momentum_product())
    return content.getbuffer()


def read(
    content: bytes,
    model: Layer,
    optimizer: Optimizer | None = None,
    trained: Sequence[Weight] = (),
    resuming: bool = False,
) -> None:
    """Fill `model` and `optimizer`. If any weight is missing or does not fit, none is set.

    `resuming` says that the optimizer is the caller's own, and not made from this file's config.
    """
    import h5py

    try:
        with h5py.File(io.BytesIO(content), "r") as file:
            arrays = stored_arrays(file)
            for weight, value in _values(arrays, model).items():
                weight.value = value
            _unwrap_optimizer(arrays)
            if optimizer and "optimizer/vars/0" in arrays:
                _restore(optimizer, arrays, _slot_paths(model, optimizer, trained), resuming)
    except (OSError, KeyError, RuntimeError) as error:
        raise ValueError(f"its weights are not a whole HDF5 file ({error}).") from error


def holders(model: Layer) -> dict[str, Layer]:
    """Each layer with weights of its own, by its group."""
    return {path: layer for layer, path in _paths(model).items() if layer._own_weights}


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
    built_in = type(layer).__module__.startswith("minidl.")
    return ", ".join(f"{name}={vars(layer)[name]!a}" for name in found) if built_in else ""


def _first_slot(optimizer: Optimizer) -> int:
    """The step count comes before the slots, and so does the rate, unless it is a schedule."""
    return 1 if optimizer.schedule else 2


def _slot_paths(
    model: Layer, optimizer: Optimizer, trained: Sequence[Weight]
) -> dict[Weight, list[str]]:
    """Where slots go. Those that Keras does not expect, as of a frozen weight, are kept apart."""
    count = optimizer.slot_count
    apart = {
        weight: [f"minidl/slots/{at}/{index}" for index in range(count)]
        for at, weight in enumerate(model.weights)
    }
    return apart | {
        weight: [
            f"optimizer/vars/{_first_slot(optimizer) + at * count + index}"
            for index in range(count)
        ]
        for at, weight in enumerate(trained)
    }


def stored_arrays(file: Any) -> dict[str, Any]:
    """Every array by its path, unread. Links, and storage in other files, are refused."""
    import h5py

    arrays, groups, count = {}, [("", file)], 0
    while groups:
        path, group = groups.pop()
        if (count := count + len(group)) > MAX_OBJECTS or path.count("/") > MAX_DEPTH:
            raise ValueError(
                f"its weights pass the limit of {MAX_OBJECTS:,} entries, {MAX_DEPTH} deep."
            )
        for name in group:
            if group.id.links.get_info(name.encode()).type != h5py.h5l.TYPE_HARD:
                raise ValueError(f"its weights hold a link, {path}{name}, which is not followed.")
            if isinstance(item := group[name], h5py.Group):
                groups.append((f"{path}{name}/", item))
            elif isinstance(item, h5py.Dataset):
                storage = item.id.get_create_plist()
                plain = storage.get_layout() in (h5py.h5d.CONTIGUOUS, h5py.h5d.COMPACT)
                if storage.get_external_count() or not plain:
                    raise ValueError(f"{path}{name} is not stored plainly inside the file.")
                arrays[path + name] = item
    return arrays


def _array(arrays: dict[str, Any], path: str, like: Array, what: str) -> Array:
    if path not in arrays:
        raise ValueError(f"it lacks {path}, {what}.{ADVICE}")
    stored = arrays.pop(path)
    if stored.shape != like.shape or stored.dtype.kind not in "fiu":
        raise ValueError(
            f"{what} needs numbers of shape {like.shape}, but {path} holds {stored.dtype} of "
            f"shape {stored.shape}.{ADVICE}"
        )
    return np.asarray(stored[()], like.dtype)


def _check_settings(attributes: Any, layer: Layer) -> None:
    if "settings" not in attributes or attributes.get_id("settings").dtype.kind != "S":
        return  # Keras writes none
    if (saved := attributes["settings"].decode()) != _settings(layer):
        raise ValueError(
            f"{layer!r} has {_settings(layer)}, but its weights were trained with {saved:.200}."
            + ADVICE
        )


def _values(arrays: dict[str, Any], model: Layer) -> dict[Weight, Array]:
    values = {}
    first = [array for path, array in arrays.items() if path.endswith("vars/0")]
    for path, layer in holders(model).items():
        if f"{path}/0" in arrays:
            _check_settings(arrays[f"{path}/0"].parent.attrs, layer)
        for index, weight in enumerate(layer._own_weights):
            what = f"the {weight.name} of {layer!r}"
            values[weight] = _array(arrays, f"{path}/{index}", weight.value, what)
    if any("settings" in one.parent.attrs for one in first):  # so minidl wrote it
        _drop_equal_statistics(arrays, model)
    # A nested model that was once compiled brings its own optimizer, which is of no use.
    if extra := sorted(p for p in arrays if p.startswith("layers/") and "/optimizer/" not in p):
        raise ValueError(
            f"it holds weights that the model has no place for, such as {extra[0]}.{ADVICE}"
        )
    return values


def _drop_equal_statistics(arrays: dict[str, Any], model: Layer) -> None:
    """minidl 0.1.0 stored as weights the statistics that EfficientNetB0 now has as arguments."""
    for layer, path in _paths(model).items():
        if isinstance(layer, Normalization) and layer.mean and f"{path}/0" in arrays:
            for index, own in enumerate(map(np.array, (layer.mean, layer.variance, 0))):
                if not np.allclose(_array(arrays, f"{path}/{index}", own, "a statistic"), own):
                    raise ValueError(f"it has other statistics for {layer!r}.{ADVICE}")


def _unwrap_optimizer(arrays: dict[str, Any]) -> None:
    """Under mixed precision, the real optimizer is inside one that scales the loss."""
    if inner := [path for path in arrays if path.startswith("optimizer/inner_optimizer/")]:
        for path in [path for path in arrays if path.startswith("optimizer/vars/")]:
            del arrays[path]
        arrays |= {path.replace("inner_optimizer/", ""): arrays[path] for path in inner}


def _restore(
    optimizer: Optimizer, arrays: dict[str, Any], slots: dict[Weight, list[str]], resuming: bool
) -> None:
    steps = int(_array(arrays, "optimizer/vars/0", np.zeros((), np.int64), "the step count"))
    rate = None if optimizer.schedule else arrays.pop("optimizer/vars/1", None)
    found = {path: one.shape for path, one in arrays.items() if path.startswith("optimizer/vars/")}
    needed = {p: w.shape for w, paths in slots.items() for p in paths if p.startswith("optimizer/")}
    if isinstance(optimizer, Nadam):  # its last number follows from the step count
        found.pop(f"optimizer/vars/{_first_slot(optimizer) + len(needed)}", None)
    if found != needed or steps < 0:
        if steps:  # Keras writes such a file when layers were frozen without compiling again
            terminal.note("The saved optimizer state is for other weights, so it starts afresh.")
        return
    if resuming and needed and not optimizer.state:
        if steps:
            terminal.note(
                "The optimizer starts afresh. To restore its state too, call "
                "model.optimizer.build(model.trainable_variables) before load_weights."
            )
        return
    if (
        resuming
        and rate is not None
        and not optimizer.schedule
        and rate[()] != np.float32(optimizer.learning_rate)
    ):
        optimizer.learning_rate = rate[()]  # otherwise a config has it, to full precision
    optimizer.iterations = steps
    for weight, paths in slots.items():
        if paths and paths[0] in arrays:
            what = f"the optimizer state of a {weight.name}"
            optimizer.state[weight] = [_array(arrays, path, weight.value, what) for path in paths]
