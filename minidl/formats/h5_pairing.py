"""Which array of an older `.h5` file belongs to which weight of a model."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from minidl.formats import versions
from minidl.formats.hdf5 import ADVICE
from minidl.formats.writer import is_input, keras_name
from minidl.layer import Layer, Weight

OWN_GROUP = "top_level_model_weights"  # the group for weights that belong to no layer
_BATCH_NORM = {"gamma", "beta", "moving_mean", "moving_variance"}

Stored = list[tuple[str, str]]  # of each array: its name, and its path in the file


def is_older(file: Any) -> bool:
    """Whether a file has a group for each layer by name. It follows no link to find out."""
    return "model_weights" in list(file) or bool(listed_names(file, "layer_names"))


def from_keras_2(root: Any) -> bool:
    return versions.release(as_text(root.attrs.get("keras_version", "2.0"))) < (3, 0)


def matched(root: Any, model: Layer) -> Iterator[tuple[Weight, str]]:
    """Each weight with its array. Layers pair up by name if all the names agree, or by order."""
    groups = {name: listed_arrays(root[name]) for name in listed_names(root, "layer_names")}
    groups = {name: stored for name, stored in groups.items() if stored}
    layers = [layer for layer in model.layers if layer.weights and not is_input(layer)]
    if len(groups) != len(layers):
        raise ValueError(
            f"it has {len(groups)} layers with weights, and the model has {len(layers)}." + ADVICE
        )
    names = [keras_name(layer) for layer in layers]
    for layer, name in zip(layers, names if set(names) == set(groups) else groups, strict=True):
        yield from within(layer, groups[name], from_keras_2(root))
    own = listed_arrays(root[OWN_GROUP]) if OWN_GROUP in root else []
    yield from _paired(model, trainable_first(model._own_weights, model.trainable_variables), own)


def within(layer: Layer, stored: Stored, keras_2: bool) -> Iterator[tuple[Weight, str]]:
    """Each weight of one top-level layer, with its array among those `stored` for that layer.

    A nested model's arrays are in one list, whose order depends on what was frozen at the time. So
    their names, which end in layer/weight, are the safer guide.
    """
    by_layer = defaultdict(list)
    for name, path in stored:
        by_layer[_owner(name)].append((name, path))
    holders = [one for one in layer.all_layers() if one._own_weights]
    counts = sorted((keras_name(one), len(one._own_weights)) for one in holders)
    if counts != sorted((name, len(some)) for name, some in by_layer.items()):
        trained = layer.trainable_variables
        order = trainable_first(layer.weights, trained if keras_2 or layer.trainable else ())
        yield from _paired(layer, order, stored)
        return
    for one in holders:
        some = {_role(name): (name, path) for name, path in by_layer[keras_name(one)]}
        roles = [plain_name(weight.name) for weight in one._own_weights]
        if sorted(roles) == sorted(some):
            yield from _paired(one, one._own_weights, [some[role] for role in roles])
        else:
            order = trainable_first(one._own_weights, one.trainable_variables)
            yield from _paired(one, order, by_layer[keras_name(one)])


def _paired(layer: Layer, order: list[Weight], stored: Stored) -> Iterator[tuple[Weight, str]]:
    if len(order) != len(stored):
        raise ValueError(
            f"{layer!r} has {len(order)} weights, and the file has {len(stored)} for it." + ADVICE
        )
    holder, owners = holder_of(layer), dict[Layer, str]()
    for weight, (name, path) in zip(order, stored, strict=True):
        owner = owners.setdefault(holder[weight], _owner(name))
        # Batch norm's arrays all have one shape, so only their names can show a wrong order.
        if _role(name) in _BATCH_NORM and (_role(name), _owner(name)) != (weight.name, owner):
            raise ValueError(
                f"it has {name!r:.80} where {layer!r} has a {weight.name}. Freeze the same layers "
                "as when it was saved, and load it again."
            )
        yield weight, path


def trainable_first(held: list[Weight], trained: Collection[Weight]) -> list[Weight]:
    chosen = set(trained)
    return sorted(held, key=lambda weight: weight not in chosen)


def holder_of(model: Layer) -> dict[Weight, Layer]:
    """The innermost layer that each weight belongs to."""
    return {weight: layer for layer in model.all_layers() for weight in layer._own_weights}


def listed_arrays(group: Any) -> Stored:
    """A group's arrays in order, but for the states of Keras 2's random generators."""
    names = [name for name in listed_names(group, "weight_names") if _role(name) != "StateVar"]
    return [(name, f"{group.name}/{name}".lstrip("/")) for name in names]


def listed_names(group: Any, attribute: str) -> list[str]:
    """A list of names. Keras cuts a long one into numbered attributes."""
    numbered = (f"{attribute}{number}" for number in itertools.count())
    parts = [attribute] if attribute in group.attrs else []
    parts += itertools.takewhile(group.attrs.__contains__, numbered)
    return [as_text(name) for part in parts for name in group.attrs[part]]


def _owner(name: str) -> str:
    """The layer's name: dense, in dense/kernel:0."""
    return ["", *name.split("/")][-2]


def _role(name: str) -> str:
    """The weight's own name: kernel, in dense/kernel:0."""
    return name.rpartition("/")[2].partition(":")[0]


def plain_name(name: str) -> str:
    return "".join(letter if letter.isalnum() else "_" for letter in name) or "weight"


def as_text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
