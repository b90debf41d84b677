"""Checks of labels against a model's outputs, so that a mismatch never broadcasts silently."""

import numpy as np

Array = np.ndarray


def aligned(y: Array, outputs: Array) -> Array:
    """(N,) as (N, 1), or the reverse, to suit the outputs. Their difference would be (N, N)."""
    one_axis_apart = (*y.shape, 1) == outputs.shape or y.shape == (*outputs.shape, 1)
    return y.reshape(outputs.shape) if one_axis_apart else y


def like(y: Array, outputs: Array) -> Array:
    """Labels in the shape and dtype of the outputs."""
    _numeric(y)
    if (y := aligned(y, outputs)).shape != outputs.shape:
        advice = ""
        if _is_sparse(y, outputs):
            advice = ' For class numbers, use loss="sparse_categorical_crossentropy".'
        elif outputs.shape[-1] == 1 and y.ndim == outputs.ndim:
            advice = (
                f' For one-hot labels, end in Dense({y.shape[-1]}, activation="softmax") and use '
                'loss="categorical_crossentropy".'
            )
        raise ValueError(f"{_mismatch(y, outputs)}{advice}")
    return y.astype(outputs.dtype, copy=False)


def binary(y: Array, outputs: Array) -> Array:
    """Labels from 0 to 1, one for each output."""
    return _between_zero_and_one(
        like(y, outputs), "Two classes are 0 and 1; more need a softmax with one unit for each."
    )


def one_hot(y: Array, outputs: Array) -> Array:
    """Labels that give each class a share from 0 to 1."""
    return _between_zero_and_one(like(y, outputs), "One-hot labels hold zeros and a single 1.")


def indices(y: Array, outputs: Array) -> Array:
    """Class numbers from 0 to classes − 1, in the shape of the outputs less their last axis."""
    _numeric(y)
    classes = outputs.shape[-1]
    if not _is_sparse(y, outputs):
        one_hot = y.shape == outputs.shape
        advice = ' For one-hot labels, use loss="categorical_crossentropy".' if one_hot else ""
        raise ValueError(f"{_mismatch(y, outputs)}{advice}")
    good = (y >= 0) & (y < classes)
    if y.dtype.kind == "f":
        good &= y == np.floor(y)
    if not good.all():
        raise ValueError(
            f"Found the label {y[~good][0]}, but the model has {classes} outputs, so labels must "
            f"be whole numbers from 0 to {classes - 1}."
        )
    return y.reshape(outputs.shape[:-1]).astype(np.intp, copy=False)


def _is_sparse(y: Array, outputs: Array) -> bool:
    return y.shape in (outputs.shape[:-1], (*outputs.shape[:-1], 1))


def _between_zero_and_one(y: Array, advice: str) -> Array:
    good = (y >= 0) & (y <= 1)
    if not good.all():
        raise ValueError(f"Found the label {y[~good][0]:g}, outside 0 to 1. {advice}")
    return y


def _numeric(y: Array) -> None:
    if y.dtype.kind not in "biuf":
        raise ValueError(
            f"Labels must be numbers; found {str(y.flat[0])!r}. Number the classes with "
            "names, labels = np.unique(labels, return_inverse=True)."
        )


def _mismatch(y: Array, outputs: Array) -> str:
    return f"Labels of shape {y.shape} do not fit the model's outputs of shape {outputs.shape}."
