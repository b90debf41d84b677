"""Handing a kernel a NumPy view without copying it."""

from numpy.lib.stride_tricks import as_strided

from minidl.layer import Array, Shape


def underlying(x: Array) -> tuple[Array, Shape]:
    """A flat array, and steps such that x[i, j] is its entry i · steps[0] + j · steps[1].

    The step is 0 along an axis of size 1, which therefore broadcasts.
    """
    if any(stride < 0 or stride % x.itemsize for stride in x.strides):
        x = x.copy()
    axes = zip(x.shape, x.strides, strict=True)
    steps = tuple([stride // x.itemsize if size > 1 else 0 for size, stride in axes])
    if x.flags.c_contiguous:
        return x.ravel(), steps
    reach = sum((size - 1) * step for size, step in zip(x.shape, steps, strict=True))
    return as_strided(x, (reach + 1,), (x.itemsize,)), steps
