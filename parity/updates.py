"""Optimizers on supplied gradients, where no ReLU can flip and hide or fake a difference."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

import minidl
from minidl.layer import Array
from parity import lockstep, verdict
from parity.layerwise import Upstream
from parity.lockstep import OPTIMIZERS, make_optimizer
from parity.twins import precision
from parity.verdict import Check, worst_error

SIZES = (1, 1e-3, 1e-6, 1e-9)  # Adam's ε, 1e-7, decides the step only when gradients are tiny
SHAPE = (13, 19)


def gradients_of_size(size: float) -> Array:
    """A kernel's gradient for each step. They are exact in float32, and so are their sums."""
    whole = np.random.default_rng(0).integers(-1024, 1025, (lockstep.STEPS, *SHAPE))
    return whole * 2.0 ** (np.round(np.log2(size)) - 10)


def keras_weights(optimizer: Any, start: Sequence[Array], gradients: Array) -> list[Array]:
    """A kernel and a bias after the steps. The bias's gradient is the sum of the kernel's rows."""
    variables = [keras.Variable(value, dtype=value.dtype.name) for value in start]
    for gradient in gradients.astype(start[0].dtype):
        optimizer.apply(
            list(map(keras.ops.convert_to_tensor, [gradient, gradient.sum(0)])), variables
        )
    return [variable.numpy() for variable in variables]


def minidl_weights(
    optimizer: Any, start: Sequence[Array], gradients: Array, engine: str = "fast"
) -> list[Array]:
    """The same through `train_on_batch`: fed the identity, a Dense layer's gradient is dL/dy."""
    inputs, units = start[0].shape
    model = minidl.Sequential([minidl.Input((inputs,)), minidl.layers.Dense(units)])
    model.astype(start[0].dtype).set_weights(start)
    model.compile(optimizer, Upstream(), engine=engine)
    for gradient in gradients:
        model.train_on_batch(np.eye(inputs), gradient)
    return model.get_weights()


def compare() -> list[dict[str, Any]]:
    """For each optimizer and precision, a check at each size of gradient.

    The weights start at zero, so that the error is a share of the steps themselves. Keras runs in
    float64 for both rows: in float32 its own Adam step is off by more than the tolerance.
    """
    rows = []
    for name in OPTIMIZERS:
        for dtype in verdict.DTYPES:
            start, checks = [np.zeros(SHAPE), np.zeros(SHAPE[1])], []
            for size in SIZES:
                gradients = gradients_of_size(size)
                with precision(keras, "float64"):
                    theirs = keras_weights(make_optimizer(keras, name, "float64"), start, gradients)
                ours = minidl_weights(
                    make_optimizer(minidl, name, dtype), [w.astype(dtype) for w in start], gradients
                )
                measure, error = f"gradients of {size:g}", worst_error(ours, theirs)
                checks.append(Check(f"{name}, {dtype}", measure, error, verdict.OPTIMIZER[dtype]))
            rows.append({"title": f"{name}, {dtype}", "checks": checks})
    return rows
