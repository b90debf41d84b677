"""Outputs and gradients, layer by layer. Arrays pass between the libraries, so both are loaded.

Each layer is compared twice. Alone, it gets the very input that Keras's layer got, so an error
belongs to that layer. In the whole model it gets its own library's input, so errors add up, the
wiring is tested, and minidl's kernels fuse layers as they do in training.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

import minidl
from minidl.layer import Array, Backward
from minidl.support.trees import one_or_list
from parity import verdict
from parity.lockstep import Batches
from parity.twins import Architecture, leaves, precision
from parity.verdict import MEASURES, Check, relative_error, worst_error


@dataclass(frozen=True)
class Pass:
    """A forward and a backward pass."""

    output: Array
    input_gradients: list[Array]
    weight_gradients: list[Array]


class Upstream(minidl.losses.Loss):
    """A loss whose gradient is its labels: the way to hand a model a chosen dL/dy."""

    def forward(self, y_true: Array, y_pred: Array) -> tuple[Array, Backward]:
        return (y_true * y_pred).reshape(len(y_true), -1).sum(axis=1), lambda _: y_true


def keras_pass(layer: Any, inputs: Sequence[Array], dy: Array, training: bool) -> Pass:
    """Run a Keras layer or model, and differentiate it with TensorFlow."""
    given = [tf.constant(x) for x in inputs]
    with tf.GradientTape() as tape:
        tape.watch(given)
        y = layer(one_or_list(given), training=training)
    found = tape.gradient(y, [given, layer.trainable_weights], tf.constant(dy), "zero")
    return Pass(np.array(y), *([np.array(one) for one in group] for group in found))


def minidl_pass(
    layer: Any, inputs: Sequence[Array], dy: Array, training: bool, engine: str = "fast"
) -> Pass:
    """Run a minidl layer or model inside a `Model`, so that the chosen engine does the work."""
    starts = [minidl.layers.InputLayer(x.shape[1:], dtype=x.dtype) for x in inputs]
    symbols = [start.output for start in starts]
    model = minidl.Model(symbols, layer(one_or_list(symbols))).astype(dy.dtype)
    model.compile(loss=Upstream(), engine=engine)
    found = model.gradients(one_or_list(inputs), dy, at=starts, training=training)
    return Pass(model(one_or_list(inputs), training=training), found.at, found.weights)


def compare(architecture: Architecture, batches: Batches) -> list[dict[str, Any]]:
    """For each precision and phase, a table with a row of checks for each layer."""
    tables = []
    for dtype in verdict.DTYPES:
        keras.utils.set_random_seed(0)
        with precision(keras, dtype):
            theirs, ours = (architecture.build(library, dtype) for library in (keras, minidl))
            ours.model.set_weights(theirs.model.get_weights())
            for phase in architecture.phases:
                theirs.start(phase, "sgd")
                ours.start(phase, "sgd")
                title = f"{architecture.phase_name(phase)}, {dtype}"
                given = [(images.astype(dtype), labels) for images, labels in batches[:3]]
                rows = list(_rows(title, theirs.model, ours.model, given))
                control = _control(theirs.model, ours.model, given[0][0])
                tables.append({"title": title, "dtype": dtype, "rows": rows, "control": control})
    return tables


def _rows(title: str, theirs: Any, ours: Any, batches: Batches) -> Iterator[dict[str, Any]]:
    x, labels = batches[0]
    with _recorded(leaves(theirs)) as calls:
        theirs(x, training=True)
    outputs = ours.gradients(x, labels, at=leaves(ours), training=True).outputs
    outputs[-1] = ours(x, training=True)  # with nothing watched, so that every fusion is on
    # A ReLU that rounding flips spoils one batch's gradients, while a fault spoils them all.
    gaps = np.median([_weight_gradient_errors(theirs, ours, *batch) for batch in batches], axis=0)
    rng = np.random.default_rng(0)

    for their, our, output, gap in zip(leaves(theirs), leaves(ours), outputs, gaps, strict=True):
        inputs, training, y = calls[their.name]
        dy = rng.standard_normal(y.shape, x.dtype) * _clear_of_kink(their, inputs)
        a, b = minidl_pass(our, inputs, dy, training), keras_pass(their, inputs, dy, training)
        errors = {
            "output alone": relative_error(a.output, b.output),
            "input gradient alone": worst_error(a.input_gradients, b.input_gradients),
            "output in the model": relative_error(output, y),
        }
        if their.trainable_weights or our.trainable_weights:
            errors["weight gradient alone"] = worst_error(a.weight_gradients, b.weight_gradients)
            errors["weight gradient in the model"] = float(gap)
        place = f"layer {our.name} of the {title}"
        yield {
            "layer": our.name,
            "kind": type(their).__name__,
            "shape": list(y.shape[1:]),
            "checks": {
                measure: Check(place, measure, errors[measure], tolerance[x.dtype.name])
                for measure, tolerance in MEASURES.items()
                if measure in errors
            },
        }


def _control(theirs: Any, ours: Any, x: Array) -> dict[str, Any]:
    """What a real fault looks like: the first convolution's error with its kernel transposed."""
    pairs = zip(leaves(theirs), leaves(ours), strict=True)
    their, our = next(pair for pair in pairs if isinstance(pair[1], minidl.layers.Conv2D))
    kernel, *others = our.get_weights()
    our.set_weights([kernel.swapaxes(0, 1), *others])
    error = relative_error(our(x), their(x))
    our.set_weights([kernel, *others])
    return {"layer": our.name, "error": error}


def _weight_gradient_errors(theirs: Any, ours: Any, x: Array, labels: Array) -> list[float]:
    """For each layer, the error in the gradients of the model's loss by its weights."""
    with tf.GradientTape() as tape:
        loss = theirs.compute_loss(y=labels[:, None], y_pred=theirs(x, training=True))

    def by_layer(model: Any, gradients: list[Any]) -> list[list[Any]]:
        found = dict(zip(map(id, model.trainable_weights), gradients, strict=True))
        return [[found[id(one)] for one in layer.trainable_weights] for layer in leaves(model)]

    found = by_layer(ours, ours.gradients(x, labels, training=True).weights)
    expected = by_layer(theirs, tape.gradient(loss, theirs.trainable_weights))
    return list(map(worst_error, found, expected))


@contextmanager
def _recorded(layers: list[Any]) -> Iterator[dict[str, tuple[list[Array], bool, Array]]]:
    """Collect, by name, each Keras layer's inputs, mode and output while the model runs."""
    calls = {}

    def recorder(name: str, call: Any) -> Any:
        def record(x: Any, **options: Any) -> Any:
            y = call(x, **options)
            inputs = [np.asarray(one) for one in keras.tree.flatten(x)]
            calls[name] = inputs, bool(options.get("training")), np.asarray(y)
            return y

        return record

    with ExitStack() as stack:
        for layer in layers:
            stack.enter_context(mock.patch.object(layer, "call", recorder(layer.name, layer.call)))
        yield calls


def _clear_of_kink(layer: Any, inputs: list[Array]) -> Any:
    """False where a layer's own ReLU is within rounding of zero, so that either slope is right."""
    if getattr(layer, "activation", None) is not keras.activations.relu:
        return True
    with mock.patch.object(layer, "activation", keras.activations.linear):
        size = np.abs(layer(*inputs))
    return size > 100 * np.finfo(size.dtype).eps * size.mean()
