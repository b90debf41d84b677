"""Kernels for the optimizers' `update`."""

from typing import Any

from minidl.fast import buffers
from minidl.fast.channelwise import NOTHING
from minidl.fast.compiling import inlined
from minidl.fast.cpu import LANES
from minidl.fast.simd import fma, load, sqrt, store, where
from minidl.fast.threads import Floats, Kernel, share, tasks_for
from minidl.layer import Array
from minidl.optimizers import SGD, Adam


@inlined
def _flushed(average: Any) -> Any:
    """An average of zero gradients decays into denormal numbers, on which processors crawl."""
    return where((average < 1e-35) & (average > -1e-35), 0.0, average)


@Kernel
def _adam(
    task: int, tasks: int, w: Floats, g: Floats, m: Floats, v: Floats, rate: float,
    m_share: float, v_share: float, epsilon: float, new: Floats,
) -> None:  # fmt: skip
    start, stop = share(task, tasks, -(-len(w) // LANES))
    for at in range(start * LANES, stop * LANES, LANES):
        n = len(w) - at
        gradient, mean, square = load(g, 0, at, n, 1), load(m, 0, at, n, 1), load(v, 0, at, n, 1)
        mean = _flushed(fma(gradient - mean, m_share, mean))
        square = _flushed(fma(gradient * gradient - square, v_share, square))
        store(m, 0, at, n, mean)
        store(v, 0, at, n, square)
        store(new, 0, at, n, load(w, 0, at, n, 1) - rate * mean / (sqrt(square) + epsilon))


def adam(optimizer: Adam, w: Array, g: Array, m: Array, v: Array) -> Array:
    new, tasks = buffers.empty(w.shape), tasks_for(w.size, w.size, 1 << 12)
    shares = 1 - optimizer.beta_1, 1 - optimizer.beta_2
    _adam(tasks, tasks, w, g, m, v, optimizer.corrected_rate(), *shares, optimizer.epsilon, new)
    return new


@Kernel
def _sgd(
    task: int, tasks: int, w: Floats, g: Floats, u: Floats, rate: float, momentum: float,
    nesterov: int, new: Floats,
) -> None:  # fmt: skip
    start, stop = share(task, tasks, -(-len(w) // LANES))
    for at in range(start * LANES, stop * LANES, LANES):
        n = len(w) - at
        change = load(g, 0, at, n, 1) * -rate
        if len(u):
            velocity = _flushed(fma(load(u, 0, at, n, 1), momentum, change))
            store(u, 0, at, n, velocity)
            change = fma(velocity, momentum, change) if nesterov else velocity
        store(new, 0, at, n, load(w, 0, at, n, 1) + change)


def sgd(optimizer: SGD, w: Array, g: Array, velocity: Array = NOTHING) -> Array:
    new, tasks = buffers.empty(w.shape), tasks_for(w.size, w.size, 1 << 12)
    rate, nesterov = optimizer.learning_rate, int(optimizer.nesterov)
    _sgd(tasks, tasks, w, g, velocity, rate, optimizer.momentum, nesterov, new)
    return new
