"""Holding a learner's loss to its shapes, where a slip would broadcast silently."""

from typing import Any

import numpy as np

from minidl.layer import Array
from minidl.support.tagged import Deferred


def check_losses(loss: object, each: Any, outputs: Array) -> None:
    if np.shape(each) != outputs.shape[:1]:
        raise ValueError(
            f"{type(loss).__name__} must give one loss for each sample, of shape "
            f"{outputs.shape[:1]}; got {np.shape(each)}."
        )


def check_gradient(loss: object, gradient: Any, outputs: Array) -> Any:
    """`gradient`, if it has the shape of the `outputs`."""
    if not isinstance(gradient, Deferred) and np.shape(gradient) != outputs.shape:
        raise ValueError(
            f"The backward pass of {type(loss).__name__} gave shape {np.shape(gradient)}, not "
            f"{outputs.shape}."
        )
    return gradient
