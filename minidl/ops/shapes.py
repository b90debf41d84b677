"""Operations that rearrange or repeat values. Going backward undoes the arrangement."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minidl.ops.operation import Array, Result, operation


@operation
def reshape(x: Array, newshape: Any) -> Result:
    """The same values in another shape, in which one size may be -1 for "the rest"."""
    return _reshaped(x, x.reshape(newshape))


@operation
def expand_dims(x: Array, axis: Any) -> Result:
    """x with a new axis of size 1."""
    return _reshaped(x, np.expand_dims(x, axis))


@operation
def squeeze(x: Array, axis: Any = None) -> Result:
    """x without an axis of size 1, or without all of them."""
    return _reshaped(x, x.squeeze(tuple(axis) if isinstance(axis, list) else axis))


@operation
def transpose(x: Array, axes: Any = None) -> Result:
    """Axis i of y is axis `axes[i]` of x. By default the axes are reversed."""
    undo = None if axes is None else np.argsort(np.mod(axes, x.ndim))
    return x.transpose(axes), lambda dy: dy.transpose(undo)


@operation
def swapaxes(x: Array, axis1: int, axis2: int) -> Result:
    """x with two axes exchanged."""
    return x.swapaxes(axis1, axis2), lambda dy: dy.swapaxes(axis1, axis2)


@operation
def moveaxis(x: Array, source: Any, destination: Any) -> Result:
    """x with axes moved, and the others in their old order."""
    return np.moveaxis(x, source, destination), lambda dy: np.moveaxis(dy, destination, source)


@operation
def flip(x: Array, axis: Any = None) -> Result:
    """x in reverse order along `axis`."""
    return np.flip(x, axis), lambda dy: np.flip(dy, axis)


@operation
def roll(x: Array, shift: Any, axis: Any = None) -> Result:
    """x shifted along `axis`; what leaves at one end comes in at the other."""
    return np.roll(x, shift, axis), lambda dy: np.roll(dy, np.negative(shift), axis)


@operation
def concatenate(xs: list[Array], axis: int = 0) -> Result:
    """The arrays laid end to end along `axis`."""
    y = np.concatenate(xs, axis)
    cuts = np.cumsum([x.shape[axis] for x in xs[:-1]], dtype=int)
    return y, lambda dy: np.split(dy, cuts, axis)


@operation
def stack(x: Array, axis: int = 0) -> Result:
    """A list of arrays of one shape, along a new axis."""
    return np.moveaxis(x, 0, axis), lambda dy: np.moveaxis(dy, axis, 0)


@operation
def broadcast_to(x: Array, shape: Any) -> Result:
    """x repeated to fill `shape`."""
    return np.broadcast_to(x, [int(size) for size in shape]), lambda dy: dy


@operation
def tile(x: Array, repeats: Any) -> Result:
    """Whole copies of x side by side, `repeats` of them along each axis."""
    return copied(x, lambda values: np.tile(values, [int(n) for n in np.ravel(repeats)]))


@operation
def repeat(x: Array, repeats: Any, axis: int | None = None) -> Result:
    """Each entry of x, `repeats` times in a row."""
    return copied(x, lambda values: np.repeat(values, repeats, axis))


@operation
def pad(x: Array, pad_width: Any, mode: Any = "constant", constant_values: Any = None) -> Result:
    """x with (before, after) more entries on each axis: a constant, or its own, mirrored."""
    if mode in ("reflect", "symmetric"):
        return copied(x, lambda values: np.pad(values, pad_width, mode))
    if mode != "constant":
        raise ValueError(f"mode must be 'constant', 'reflect' or 'symmetric'; got {mode!r}.")
    before = np.broadcast_to(pad_width, (x.ndim, 2))[:, 0]
    inside = tuple(map(slice, before, before + x.shape))
    y = np.pad(x, pad_width, constant_values=0 if constant_values is None else constant_values)
    return y, lambda dy: (dy[inside], None, None, dy.sum() - dy[inside].sum())


def copied(x: Array, arrange: Callable[[Array], Array]) -> Result:
    """y = arrange(x), for any way of picking entries. Each gets the sum of its copies' gradients.

    Arranging the entries' numbers in the same way shows where each entry of y came from.
    """
    shape, size = x.shape, x.size

    def backward(dy: Array) -> Array:
        sources = arrange(np.arange(size).reshape(shape))
        return np.bincount(np.ravel(sources), dy.ravel(), size).reshape(shape)

    return arrange(x), backward


def _reshaped(x: Array, y: Array) -> Result:
    shape = x.shape
    return y, lambda dy: dy.reshape(shape)
