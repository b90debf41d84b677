"""Batch normalization's arithmetic on one number for each channel. `channelwise` does the rest."""

import math

from minidl.fast.kernels.channelwise import sums
from minidl.fast.kernels.summing import add_up, table
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import add_to, load, sqrt, store, where
from minidl.fast.runtime.threads import Floats, Kernel
from minidl.layer import Array


@Kernel
def _fold(
    task: int, gamma: Floats, beta: Floats, means: Floats, variances: Floats, bias: Floats,
    epsilon: float, folded: Floats,
) -> None:  # fmt: skip
    width = len(means)
    for at in range(0, width, LANES):
        n = width - at
        mean, spread = load(means, 0, at, n, 1), load(variances, 0, at, n, 1) + epsilon
        if len(bias):
            mean = mean - load(bias, 0, at, n, 1)
        scale = load(gamma, 0, at, n, 1) / sqrt(spread)
        store(folded, 0, at, n, scale)
        store(folded, width, at, n, load(beta, 0, at, n, 1) - mean * scale)
        store(folded, 2 * width, at, n, mean)
        store(folded, 3 * width, at, n, spread)


def fold(
    gamma: Array, beta: Array, mean: Array, variance: Array, bias: Array, epsilon: float
) -> Array:
    """norm(x + bias) as x · scale + shift. The rows are scale, shift, mean, and variance + ε."""
    folded = buffers.empty((4, len(mean)))
    _fold(1, gamma, beta, mean, variance, bias, epsilon, folded)
    return folded


@Kernel
def _correct(task: int, guess: Floats, moments: Floats) -> None:
    width = len(guess)
    for at in range(0, width, LANES):
        n = width - at
        gap = load(moments, 0, at, n, 1)
        variance = load(moments, width, at, n, 1) - gap * gap
        store(moments, 0, at, n, load(guess, 0, at, n, 1) + gap)
        store(moments, width, at, n, where(variance < 0.0, 0.0, variance))


def moments(x: Array) -> Array:
    """Each channel's mean and variance in one pass. A rough mean keeps the squares small."""
    channels, count = x.shape[-1], math.prod(x.shape[:-1])
    apart = count // 16 | 1
    sample = table((-(-count // apart), apart * channels))
    guess = add_up(x, table(), sample, (channels,), len(sample))
    found = sums(x, x, centre=guess, divisor=count)
    _correct(1, guess, found)
    return found[:, 0]


@Kernel
def _backward(
    task: int, folded: Floats, totals: Floats, moments: Floats, factor: float, dgamma: Floats,
    dbeta: Floats, line: Floats,
) -> None:  # fmt: skip
    width = len(totals)
    for at in range(0, width, LANES):
        n = width - at
        total, moment = load(totals, 0, at, n, 1), load(moments, 0, at, n, 1)
        share, spread = load(folded, 0, at, n, 1) * factor, load(folded, 3 * width, at, n, 1)
        if len(dgamma):
            add_to(dgamma, 0, at, n, moment / sqrt(spread), 1)
        if len(dbeta):
            add_to(dbeta, 0, at, n, total, 1)
        slope = share * moment / spread
        store(line, 0, at, n, slope)
        store(line, width, at, n, share * total - slope * load(folded, 2 * width, at, n, 1))


def backward(
    folded: Array, total: Array, moment: Array, count: int, dgamma: Array, dbeta: Array
) -> Array:
    """Add to the two gradients, unless they are empty, from Σ dz and Σ dz · (x − mean).

    Each of a batch's `count` values also moved its mean and variance, which adds a straight line in
    x to dx. The rows of the result are that line's slope and offset.
    """
    line = buffers.empty((2, len(total)))
    _backward(1, folded, total, moment, -1 / count, dgamma, dbeta, line)
    return line
