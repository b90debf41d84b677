"""An optimizer in Keras's HDF5 layout: its step count, its rate, and each weight's slots."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minidl.formats.hdf5 import take
from minidl.layer import Layer, Weight
from minidl.optimizers import Nadam, Optimizer
from minidl.support import terminal


def write(file: Any, model: Layer, optimizer: Optimizer, trained: Sequence[Weight]) -> None:
    """Add the state to an open file. Keras will look for the slots of the `trained` weights."""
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


def restore(
    arrays: dict[str, Any],
    model: Layer,
    optimizer: Optimizer,
    trained: Sequence[Weight],
    resuming: bool,
) -> None:
    """Take the state from a file's `arrays`, if they hold one that is for the `trained` weights.

    `resuming` says that the optimizer is the caller's own, and not made from this file's config.
    """
    _unwrap_optimizer(arrays)
    if "optimizer/vars/0" not in arrays:
        return
    slots = _slot_paths(model, optimizer, trained)
    steps = int(take(arrays, "optimizer/vars/0", np.zeros((), np.int64), "the step count"))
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
    # A rate from a config has its full precision, which the stored float32 has lost.
    if resuming and rate is not None and rate[()] != np.float32(optimizer.learning_rate):
        optimizer.learning_rate = rate[()]
    optimizer.iterations = steps
    for weight, paths in slots.items():
        if paths and paths[0] in arrays:
            what = f"the optimizer state of a {weight.name}"
            optimizer.state[weight] = [take(arrays, path, weight.value, what) for path in paths]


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


def _unwrap_optimizer(arrays: dict[str, Any]) -> None:
    """Under mixed precision, the real optimizer is inside one that scales the loss."""
    if inner := [path for path in arrays if path.startswith("optimizer/inner_optimizer/")]:
        for path in [path for path in arrays if path.startswith("optimizer/vars/")]:
            del arrays[path]
        arrays |= {path.replace("inner_optimizer/", ""): arrays[path] for path in inner}
