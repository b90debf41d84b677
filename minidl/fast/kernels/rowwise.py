"""Layer norm and softmax: kernels in which each row, along the last axis, is treated as a whole.

A few rows go together, so that none waits for its own sum. Loading from `ones` gives 1 in the
lanes that lie within the row, and 0 in those past its end.
"""

import math
from typing import Any

import numpy as np

from minidl.fast.kernels.activations import LOG2_E, exp2
from minidl.fast.kernels.channelwise import constant
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import formula, inlined
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import (
    add_to,
    broadcast,
    fma,
    full,
    load,
    row_maxima,
    row_sums,
    spaced,
    sqrt,
    store,
    where,
)
from minidl.fast.runtime.threads import Floats, Kernel, share, tasks_for
from minidl.layer import Array

ROWS = 4
FLOOR = -80.0  # smaller weights would lead to denormal numbers, which are slow


@Kernel
def _layer_norm(
    task: int, tasks: int, x: Floats, ones: Floats, gamma: Floats, beta: Floats, epsilon: float,
    means: Floats, scales: Floats, y: Floats,
) -> None:  # fmt: skip
    width = len(ones)
    start, stop = share(task, tasks, len(means))
    for i in range(start, stop, ROWS):
        rows, each = spaced(i, stop, width, ROWS), spaced(i, stop, 1, ROWS)
        total = squares = full(ROWS, 1, 0.0)
        for at in range(0, width, LANES):
            total = total + load(x, rows, at, width - at, 1)
        mean = row_sums(total) / width
        for at in range(0, width, LANES):
            gap = (load(x, rows, at, width - at, 1) - mean) * load(ones, 0, at, width - at, 1)
            squares = fma(gap, gap, squares)
        scale = 1.0 / sqrt(row_sums(squares) / width + epsilon)
        store(means, each, 0, 1, mean)
        store(scales, each, 0, 1, scale)
        for at in range(0, width, LANES):
            n = width - at
            z = (load(x, rows, at, n, 1) - mean) * scale
            store(y, rows, at, n, fma(z, load(gamma, 0, at, n, 1), load(beta, 0, at, n, 1)))


def layer_norm(x: Array, gamma: Array, beta: Array, epsilon: float) -> tuple[Array, Array]:
    """y = (x − mean) · scale · gamma + beta, and each row's mean and scale, as (2, rows)."""
    y, statistics = buffers.empty(x.shape), buffers.empty((2, x.size // gamma.size))
    tasks = tasks_for(x.size, x.size // gamma.size)
    _layer_norm(tasks, tasks, x, constant(1.0, gamma.size), gamma, beta, epsilon, *statistics, y)
    return y, statistics


@Kernel
def _layer_norm_backward(
    task: int, tasks: int, x: Floats, gamma: Floats, means: Floats, scales: Floats, dy: Floats,
    dx: Floats, totals: Floats,
) -> None:  # fmt: skip
    width = len(gamma)
    start, stop = share(task, tasks, len(means))
    dgamma, dbeta = spaced(0, 1, 0, ROWS), 2 * task * width + width
    for i in range(start, stop, ROWS):
        rows, each = spaced(i, stop, width, ROWS), spaced(i, stop, 1, ROWS)
        mean, scale = broadcast(means, each, 0), broadcast(scales, each, 0)
        total = moment = full(ROWS, 1, 0.0)
        for at in range(0, width, LANES):
            n = width - at
            z, slope = (load(x, rows, at, n, 1) - mean) * scale, load(dy, rows, at, n, 1)
            add_to(totals, dgamma, dbeta - width + at, n, slope * z, stop - i)
            add_to(totals, dgamma, dbeta + at, n, slope, stop - i)
            dz = slope * load(gamma, 0, at, n, 1)
            total, moment = total + dz, fma(dz, z, moment)
        total, moment = row_sums(total) / width, row_sums(moment) / width
        for at in range(0, width, LANES):
            n = width - at
            z = (load(x, rows, at, n, 1) - mean) * scale
            dz = load(dy, rows, at, n, 1) * load(gamma, 0, at, n, 1)
            store(dx, rows, at, n, (dz - fma(z, moment, total)) * scale)


def layer_norm_backward(
    dy: Array, x: Array, gamma: Array, statistics: Array
) -> tuple[Array, Array, Array]:
    """The gradients of x, gamma and beta."""
    rows = x.size // gamma.size
    tasks = max(tasks_for(x.size, rows), rows // 4096)  # a long float32 sum drifts
    dx, totals = buffers.empty(x.shape), np.zeros((tasks, 2, *gamma.shape), np.float32)
    _layer_norm_backward(tasks, tasks, x, gamma, *statistics, dy, dx, totals)
    dgamma, dbeta = np.add.reduce(totals)
    return dx, dgamma, dbeta


@formula
def exp_below(x: Any, top: Any, floor: float = FLOOR) -> Any:
    """exp(x − top) for x ≤ top, or 0 if that is below 2 to the power of `floor`."""
    power = (x - top) * LOG2_E
    return where(power < floor, 0.0, exp2(power))


@inlined
def row_scores(x: Floats, ones: Floats, rows: Any, at: int) -> Any:
    n = len(ones) - at
    return where(load(ones, 0, at, n, 1) > 0.0, load(x, rows, at, n, 1), -math.inf)


@inlined
def top_scores(x: Floats, ones: Floats, rows: Any) -> Any:
    """The largest value of each of `rows`, which are as wide as `ones`."""
    top = full(ROWS, 1, -math.inf)
    for at in range(0, len(ones), LANES):
        scores = row_scores(x, ones, rows, at)
        top = where(scores > top, scores, top)
    return row_maxima(top)


@Kernel
def _softmax(task: int, tasks: int, x: Floats, ones: Floats, floor: float, y: Floats) -> None:
    width = len(ones)
    start, stop = share(task, tasks, len(x) // width)
    for i in range(start, stop, ROWS):
        rows = spaced(i, stop, width, ROWS)
        top, total = top_scores(x, ones, rows), full(ROWS, 1, 0.0)
        for at in range(0, width, LANES):
            e = exp_below(row_scores(x, ones, rows, at), top, floor)
            store(y, rows, at, width - at, e)
            total = total + e
        scale = 1.0 / row_sums(total)
        for at in range(0, width, LANES):
            store(y, rows, at, width - at, load(y, rows, at, width - at, 1) * scale)


def softmax(x: Array) -> Array:
    """Over the last axis. A classifier's probabilities go as low as float32's normal numbers."""
    y, tasks = buffers.empty(x.shape), tasks_for(x.size, x.size // x.shape[-1], 1 << 12)
    _softmax(tasks, tasks, x, constant(1.0, x.shape[-1]), FLOOR if x.ndim > 2 else -126.0, y)
    return y


@Kernel
def _softmax_backward(task: int, tasks: int, width: int, y: Floats, dy: Floats, dx: Floats) -> None:
    start, stop = share(task, tasks, len(y) // width)
    for i in range(start, stop, ROWS):
        rows, total = spaced(i, stop, width, ROWS), full(ROWS, 1, 0.0)
        for at in range(0, width, LANES):
            total = fma(load(y, rows, at, width - at, 1), load(dy, rows, at, width - at, 1), total)
        total = row_sums(total)
        for at in range(0, width, LANES):
            n = width - at
            store(dx, rows, at, n, load(y, rows, at, n, 1) * (load(dy, rows, at, n, 1) - total))


def softmax_backward(dy: Array, y: Array) -> Array:
    """y · (dy − Σ dy · y)."""
    dx, tasks = buffers.empty(y.shape), tasks_for(y.size, y.size // y.shape[-1])
    _softmax_backward(tasks, tasks, y.shape[-1], y, dy, dx)
    return dx
