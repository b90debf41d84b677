"""Inputs, labels and their weights as arrays for one model, and arrays cut into batches."""

import os
import threading
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from minidl.layer import Array, Symbol
from minidl.layers.graph import Graph, fits
from minidl.support.arguments import positive
from minidl.support.trees import leaves
from minidl.training.objective import for_each_output

_starting: dict[int, Any] = {}  # a lock for each process, since a fork may copy one that is held


class Batch(NamedTuple):
    inputs: list[Array]
    labels: Any = None  # an array, or for a model with several outputs, a list with one for each
    weights: Any = None


class Samples:
    """Arrays with one row for each sample, cut into batches."""

    def __init__(self, whole: Batch, batch_size: int, seed: int | None = None) -> None:
        self.whole, self.batch_size, self._seed = whole, positive("batch_size", batch_size), seed
        arrays = leaves(whole, Array)
        shapes = [one.shape for one in arrays]
        if len({shape[:1] for shape in shapes}) > 1 or not shapes[0]:
            raise ValueError(f"Inputs and labels need one row for each sample; got {shapes}.")
        self.count = len(arrays[0])
        if not self.count:
            raise ValueError(f"There are no samples: the shapes are {shapes}.")

    def __len__(self) -> int:
        return -(-self.count // self.batch_size)

    def rows(self, which: Any) -> Batch:
        inputs, labels, weights = self.whole
        return Batch([x[which] for x in inputs], _rows(labels, which), _rows(weights, which))

    def batches(self, epoch: int | None = None) -> Iterator[Batch]:
        order = None
        if epoch is not None and self._seed is not None:
            order = np.random.default_rng([self._seed, epoch]).permutation(self.count)
        for start in range(0, self.count, self.batch_size):
            which = slice(start, start + self.batch_size)
            yield self.rows(which if order is None else order[which])

    def split(self, share: float) -> tuple["Samples", "Samples"]:
        """Set the last `share` of the rows aside, as Keras does: before any shuffling."""
        cut = int(self.count * (1 - share))
        if not 0 < cut < self.count:
            raise ValueError(
                f"validation_split={share} of {self.count} samples leaves a side empty."
            )
        training = Samples(self.rows(slice(cut)), self.batch_size, self._seed)
        return training, Samples(self.rows(slice(cut, None)), self.batch_size)


def _rows(held: Any, which: Any) -> Any:
    """`map_leaves` would do, but this runs at every step, where that is too slow."""
    if isinstance(held, list):
        return [_rows(one, which) for one in held]
    return None if held is None else held[which]


def as_batch(model: Graph, x: Any, y: Any = None, weights: Any = None) -> Batch:
    """Arrays in the order of the model's inputs and outputs."""
    inputs = model_inputs(model, x)
    if len(model.outputs) == 1 and not isinstance(y, Mapping) and not isinstance(weights, Mapping):
        y = y[0] if _is_wrapped(y, len(inputs[0]) if inputs[0].ndim else 0) else y
        return Batch(inputs, _labels(y), _weights(weights))
    names = model.output_names
    if isinstance(y, Array):
        raise ValueError(f"The outputs {names} each need labels: pass a list or a dict of arrays.")
    labels = list(map(_labels, for_each_output(names, y, "y")))
    weights = list(map(_weights, for_each_output(names, weights, "sample_weight")))
    return Batch(inputs, labels, weights) if names[1:] else Batch(inputs, labels[0], weights[0])


def model_inputs(model: Graph, x: Any) -> list[Array]:
    """An array for each of the model's inputs. A model that has no shapes yet takes theirs."""
    if not model.inputs:
        _start(model, x)
    inputs = model.inputs
    if type(x) is Array and x.dtype.kind in "uf" and x.ndim == len(inputs[0].shape):
        return [x]  # the usual case, which one image's prediction should not wait for
    if isinstance(x, Mapping):
        x = model.in_order(dict(x))
    listed = isinstance(x, list | tuple) and (
        len(inputs) > 1 or (len(x) == 1 and getattr(x[0], "ndim", 0) == len(inputs[0].shape))
    )
    arrays = [_numbers(one) for one in (x if listed else [x])]
    return list(map(_with_channel, arrays, inputs)) if len(arrays) == len(inputs) else arrays


def _start(model: Graph, x: Any) -> None:
    """Threads that each built the model would each use weights of their own."""
    with _starting.setdefault(os.getpid(), threading.RLock()):
        if model.inputs:
            return
        several = isinstance(x, list | tuple) and model.is_subclass and _is_several(x)
        if isinstance(x, Mapping):
            model.start_from({name: _shape(one) for name, one in x.items()})
        else:
            model.start_from([_shape(one) for one in x] if several else _shape(x))


def _is_several(x: Any) -> bool:
    """A few arrays are several inputs; a long list of them is one for each sample."""
    return 0 < len(x) <= 8 and all(hasattr(one, "shape") for one in x)


def _is_wrapped(y: Any, samples: int) -> bool:
    return isinstance(y, list | tuple) and len(y) == 1 and samples > 1 and hasattr(y[0], "shape")


def _shape(x: Any) -> tuple[Any, ...]:
    return (None, *_numbers(x).shape[1:])


def _labels(y: Any) -> Array | None:
    return None if y is None else np.asarray(y)


def _weights(given: Any) -> Array | None:
    """One for each sample, or for each position of an output, such as a pixel."""
    if given is None:
        return None
    weights = _numbers(given)
    if not np.isfinite(weights).all():
        raise ValueError(
            f"sample_weight needs one finite number for each sample; got {given!r:.60}."
        )
    return weights.ravel() if weights.shape[1:] in ((), (1,)) else weights


def _numbers(x: Any) -> Array:
    try:
        array = np.asarray(x)
    except ValueError as error:
        raise ValueError(
            "The samples differ in shape. Give the images one size, as read_image(path, size) does."
        ) from error
    if array.dtype.kind not in "biuf":
        raise ValueError(
            f"Inputs must be arrays of numbers; got {x!r:.60}. To read image files, use "
            "minidl.data.read_image or minidl.utils.image_dataset_from_directory."
        )
    return array


def _with_channel(x: Array, symbol: Symbol) -> Array:
    """As in Keras, grey images fit with or without their last axis of size 1."""
    if x.ndim == len(symbol.shape) or not x.ndim:
        return x
    other = x[..., 0] if x.ndim > 1 and x.shape[-1] == 1 else x[..., None]
    declared = x.ndim > other.ndim or symbol.shape[-1] == 1
    return other if declared and fits(other.shape, symbol.shape) else x


def is_dataset(x: Any) -> bool:
    """Whether `x` yields batches, rather than holding the samples itself."""
    if isinstance(x, str) or x is None:
        raise ValueError(f"Expected arrays or a dataset; got {type(x).__name__} {x!r:.60}.")
    return hasattr(x, "batches") or not (
        isinstance(x, list | tuple | Mapping) or hasattr(x, "__array__")
    )


def class_numbers(labels: Array) -> Array:
    """Each sample's class, from labels that are class numbers or one-hot rows."""
    if labels.ndim > 2:
        raise ValueError(f"Labels of shape {labels.shape} do not give each sample one class.")
    table = labels.reshape(len(labels), -1)
    return table.argmax(axis=1) if table.shape[1] > 1 else np.round(table[:, 0]).astype(int)


def weighted(batch: Batch, class_weight: Mapping[int, float] | None) -> Batch:
    """`batch` with a weight for each sample, by its class. A class that is not listed weighs 1."""
    if not class_weight or batch.labels is None:
        return batch
    if batch.weights is not None:
        raise ValueError("Pass class_weight or sample_weight, not both. This data has weights.")
    weights = [class_weight.get(one, 1.0) for one in class_numbers(batch.labels).tolist()]
    return batch._replace(weights=np.array(weights, float))
