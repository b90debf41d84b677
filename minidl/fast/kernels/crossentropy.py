"""Cross-entropy from logits, for a model that gives every pixel a class.

NumPy is slow along a short last axis, and such an output has a great many of those.
"""

import math

import numpy as np

from minidl.fast.kernels.channelwise import constant
from minidl.fast.kernels.rowwise import ROWS, exp_below, row_scores
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import fma, full, load, row_maxima, row_sums, spaced, store, where
from minidl.fast.runtime.threads import Floats, Kernel, share, tasks_for
from minidl.layer import Array, Backward
from minidl.losses import per_sample


@Kernel
def _crossentropy(
    task: int, tasks: int, y: Floats, z: Floats, ones: Floats, gaps: Floats, masses: Floats,
    totals: Floats, slopes: Floats,
) -> None:  # fmt: skip
    width = len(ones)
    start, stop = share(task, tasks, len(totals))
    for i in range(start, stop, ROWS):
        rows, each = spaced(i, stop, width, ROWS), spaced(i, stop, 1, ROWS)
        top = full(ROWS, 1, -math.inf)
        for at in range(0, width, LANES):
            scores = row_scores(z, ones, rows, at)
            top = where(scores > top, scores, top)
        top = row_maxima(top)
        gap = mass = total = full(ROWS, 1, 0.0)
        for at in range(0, width, LANES):
            truth = load(y, rows, at, width - at, 1)
            gap, mass = fma(truth, top - load(z, rows, at, width - at, 1), gap), mass + truth
            total = total + exp_below(row_scores(z, ones, rows, at), top)
        mass, total = row_sums(mass), row_sums(total)
        store(gaps, each, 0, 1, row_sums(gap))
        store(masses, each, 0, 1, mass)
        store(totals, each, 0, 1, total)
        for at in range(0, width, LANES):
            p = exp_below(row_scores(z, ones, rows, at), top) * (mass / total)
            store(slopes, rows, at, width - at, p - load(y, rows, at, width - at, 1))


def categorical_of_logits(y: Array, z: Array) -> tuple[Array, Backward]:
    """L = Σ y · (top − z) + Σ y · log Σ exp(z − top), where `top` is the largest logit."""
    (gaps, masses, totals), slopes = buffers.empty((3, *z.shape[:-1], 1)), buffers.empty(z.shape)
    tasks, ones = tasks_for(z.size, gaps.size, 1 << 12), constant(1.0, z.shape[-1])
    _crossentropy(tasks, tasks, y, z, ones, gaps, masses, totals, slopes)
    return per_sample(gaps + masses * np.log(totals), slopes)
