"""Kernels for the optimizers' `update`. They also clear the gradient, while it is in cache."""

from typing import Any

from minidl.fast.kernels.channelwise import NOTHING
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import inlined
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import fma, full, load, sqrt, store, where
from minidl.fast.runtime.threads import Floats, Kernel, share, tasks_for
from minidl.layer import Array
from minidl.optimizers import SGD, Adam, Nadam, RMSprop


@inlined
def _flushed(average: Any) -> Any:
    """An average of zero gradients decays into denormal numbers, on which processors crawl."""
    return where((average < 1e-35) & (average > -1e-35), 0.0, average)


@Kernel
def _adaptive(
    task: int, tasks: int, w: Floats, g: Floats, m: Floats, v: Floats, rate: float,
    m_share: float, v_share: float, inner: float, outer: float, ahead: float, new: Floats,
) -> None:  # fmt: skip
    start, stop = share(task, tasks, -(-len(w) // LANES))
    for at in range(start * LANES, stop * LANES, LANES):
        n = len(w) - at
        mean = gradient = load(g, 0, at, n, 1)
        if len(m):
            mean = load(m, 0, at, n, 1)
            mean = _flushed(fma(gradient - mean, m_share, mean))
            store(m, 0, at, n, mean)
            if ahead:
                mean = fma(gradient - mean, ahead, mean)
        square = load(v, 0, at, n, 1)
        square = _flushed(fma(gradient * gradient - square, v_share, square))
        store(g, 0, at, n, full(1, 1, 0.0))
        store(v, 0, at, n, square)
        store(new, 0, at, n, load(w, 0, at, n, 1) - rate * mean / (sqrt(square + inner) + outer))


def adam(optimizer: Adam, w: Array, g: Array, m: Array, v: Array) -> Array:
    new, tasks = buffers.empty(w.shape), tasks_for(w.size, w.size, 1 << 12)
    shares = 1 - optimizer.beta_1, 1 - optimizer.beta_2
    rate = optimizer.corrected_rate()
    _adaptive(tasks, tasks, w, g, m, v, rate, *shares, 0.0, optimizer.epsilon, 0.0, new)
    return new


def nadam(optimizer: Nadam, w: Array, g: Array, m: Array, v: Array) -> Array:
    new, tasks = buffers.empty(w.shape), tasks_for(w.size, w.size, 1 << 12)
    shares, (of_m, of_g) = (1 - optimizer.beta_1, 1 - optimizer.beta_2), optimizer.blend()
    root = (1 - optimizer.beta_2**optimizer.iterations) ** 0.5
    rate, ahead = optimizer.learning_rate * root * (of_m + of_g), of_g / (of_m + of_g)
    _adaptive(tasks, tasks, w, g, m, v, rate, *shares, 0.0, optimizer.epsilon * root, ahead, new)
    return new


def rmsprop(optimizer: RMSprop, w: Array, g: Array, v: Array) -> Array:
    new, tasks = buffers.empty(w.shape), tasks_for(w.size, w.size, 1 << 12)
    rate, v_share = optimizer.learning_rate, 1 - optimizer.rho
    _adaptive(tasks, tasks, w, g, NOTHING, v, rate, 1.0, v_share, optimizer.epsilon, 0.0, 0.0, new)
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
        store(g, 0, at, n, full(1, 1, 0.0))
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
