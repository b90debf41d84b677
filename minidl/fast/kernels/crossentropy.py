"""Cross-entropy from logits z and targets y, with its slope by z.

Each kernel writes the terms of the loss, and the slopes. With `shares`, one for each term, it
multiplies the slopes by them, which makes them the gradient of a training step. It then also stops
at a term that is not finite, so that a replayed step ends before it moves any weight.
"""

import math
from collections.abc import Callable
from typing import Any

from minidl.fast.kernels.channelwise import NOTHING, constant
from minidl.fast.kernels.rowwise import ROWS, exp_below, row_scores, top_scores
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import formula
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import (
    absolute,
    anywhere,
    fma,
    full,
    load,
    row_sums,
    spaced,
    store,
    where,
)
from minidl.fast.runtime.threads import Floats, Kernel, share, tasks_for
from minidl.layer import Array

Terms = Callable[..., tuple[Array, Array]]


@Kernel
def _categorical(
    task: int, tasks: int, y: Floats, z: Floats, ones: Floats, shares: Floats, masses: Floats,
    totals: Floats, terms: Floats, slopes: Floats,
) -> None:  # fmt: skip
    width = len(ones)
    start, stop = share(task, tasks, len(terms))
    for i in range(start, stop, ROWS):
        rows, each = spaced(i, stop, width, ROWS), spaced(i, stop, 1, ROWS)
        top = top_scores(z, ones, rows)
        gap = mass = total = full(ROWS, 1, 0.0)
        for at in range(0, width, LANES):
            truth = load(y, rows, at, width - at, 1)
            gap, mass = fma(truth, top - load(z, rows, at, width - at, 1), gap), mass + truth
            total = total + exp_below(row_scores(z, ones, rows, at), top)
        mass, total = row_sums(mass), row_sums(total)
        store(terms, each, 0, 1, row_sums(gap))
        store(masses, each, 0, 1, mass)
        store(totals, each, 0, 1, total)
        for at in range(0, width, LANES):
            p = exp_below(row_scores(z, ones, rows, at), top) * (mass / total)
            store(slopes, rows, at, width - at, p - load(y, rows, at, width - at, 1))
    for i in range(start, stop):
        terms[i] += masses[i] * math.log(totals[i])
        if len(shares) and not abs(terms[i]) < math.inf:
            raise FloatingPointError
        for at in range(0, width if len(shares) else 0, LANES):
            slope = load(slopes, i * width, at, width - at, 1)
            store(slopes, i * width, at, width - at, slope * shares[i])


def categorical(y: Array, z: Array, shares: Array = NOTHING) -> tuple[Array, Array]:
    """Σ y · (top − z) + Σ y · log Σ exp(z − top) along the last axis; top is the largest z."""
    terms, slopes = buffers.empty((*z.shape[:-1], 1)), buffers.empty(z.shape)
    tasks, ones = tasks_for(z.size, terms.size, 1 << 12), constant(1.0, z.shape[-1])
    _categorical(tasks, tasks, y, z, ones, shares, *buffers.empty((2, terms.size)), terms, slopes)
    return terms, slopes


@formula
def _log1p(x: Any) -> Any:
    """For 0 ≤ x ≤ 1: log(1 + x) = 2 · (s + s³/3 + s⁵/5 + ...), where s = x / (2 + x)."""
    s = x / (2.0 + x)
    square = s * s
    series = fma(fma(fma(square, 2 / 13, 2 / 11), square, 2 / 9), square, 2 / 7)
    return s * fma(fma(fma(series, square, 2 / 5), square, 2 / 3), square, 2.0)


@Kernel
def _binary(
    task: int, tasks: int, y: Floats, z: Floats, shares: Floats, terms: Floats, slopes: Floats
) -> None:
    start, stop = share(task, tasks, -(-len(z) // LANES))
    for at in range(start * LANES, stop * LANES, LANES):
        n = len(z) - at
        logit, truth = load(z, 0, at, n, 1), load(y, 0, at, n, 1)
        small = exp_below(0.0, absolute(logit), -126.0)
        gap, other = where(logit > 0.0, 1.0, 0.0) - truth, small / (1.0 + small)
        term = fma(logit, gap, _log1p(small))
        if len(shares) and anywhere(term - term != 0.0):
            raise FloatingPointError
        slope = where(logit > 0.0, gap - other, gap + other)
        store(terms, 0, at, n, term)
        store(slopes, 0, at, n, slope * load(shares, 0, at, n, 1) if len(shares) else slope)


def binary(y: Array, z: Array, shares: Array = NOTHING) -> tuple[Array, Array]:
    """max(z, 0) − z · y + log(1 + exp(−|z|)), for each entry."""
    terms, slopes = buffers.empty(z.shape), buffers.empty(z.shape)
    tasks = tasks_for(z.size, z.size, 1 << 12)
    _binary(tasks, tasks, y, z, shares, terms, slopes)
    return terms, slopes
