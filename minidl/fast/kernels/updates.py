"""Kernels for the optimizers' `update`. They also clear the gradient, while it is in cache.

What may change from step to step, such as the rate, comes in the array `numbers`, so that a
recorded launch stays right. numbers[0] is the share of a weight that decay takes away.
"""

from typing import Any

from minidl.fast.runtime.cache import inlined
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import fma, full, load, sqrt, store, where
from minidl.fast.runtime.threads import Floats, Kernel, share
from minidl.optimizers import SGD, Adam, Nadam, RMSprop

Update = tuple[Kernel, tuple[float, ...]]  # a kernel, and its numbers after the first


@inlined
def _flushed(average: Any) -> Any:
    """An average of zero gradients decays into denormal numbers, on which processors crawl."""
    return where((average < 1e-35) & (average > -1e-35), 0.0, average)


@Kernel
def _adaptive(
    task: int, tasks: int, w: Floats, g: Floats, m: Floats, v: Floats, numbers: Floats,
    decays: int, new: Floats,
) -> None:  # fmt: skip
    decay, rate, m_share, v_share = numbers[0], numbers[1], numbers[2], numbers[3]
    inner, outer, ahead = numbers[4], numbers[5], numbers[6]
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
        value = load(w, 0, at, n, 1)
        if decays:
            value = value - value * decay
        store(new, 0, at, n, value - rate * mean / (sqrt(square + inner) + outer))


def adam(optimizer: Adam) -> Update:
    shares = 1 - optimizer.beta_1, 1 - optimizer.beta_2
    return _adaptive, (optimizer.corrected_rate(), *shares, 0.0, optimizer.epsilon, 0.0)


def nadam(optimizer: Nadam) -> Update:
    shares, (of_m, of_g) = (1 - optimizer.beta_1, 1 - optimizer.beta_2), optimizer.blend()
    root = (1 - optimizer.beta_2**optimizer.iterations) ** 0.5
    rate, ahead = optimizer.learning_rate * root * (of_m + of_g), of_g / (of_m + of_g)
    return _adaptive, (rate, *shares, 0.0, optimizer.epsilon * root, ahead)


def rmsprop(optimizer: RMSprop) -> Update:
    return _adaptive, (optimizer.learning_rate, 1.0, 1 - optimizer.rho, optimizer.epsilon, 0.0, 0.0)


@Kernel
def _sgd(
    task: int, tasks: int, w: Floats, g: Floats, unused: Floats, u: Floats, numbers: Floats,
    decays: int, new: Floats,
) -> None:  # fmt: skip
    decay, rate, momentum, nesterov = numbers[0], numbers[1], numbers[2], numbers[3]
    start, stop = share(task, tasks, -(-len(w) // LANES))
    for at in range(start * LANES, stop * LANES, LANES):
        n = len(w) - at
        change = load(g, 0, at, n, 1) * -rate
        store(g, 0, at, n, full(1, 1, 0.0))
        if len(u):
            velocity = _flushed(fma(load(u, 0, at, n, 1), momentum, change))
            store(u, 0, at, n, velocity)
            change = fma(velocity, momentum, change) if nesterov else velocity
        value = load(w, 0, at, n, 1)
        if decays:
            value = value - value * decay
        store(new, 0, at, n, value + change)


def sgd(optimizer: SGD) -> Update:
    return _sgd, (optimizer.learning_rate, optimizer.momentum, bool(optimizer.nesterov))
