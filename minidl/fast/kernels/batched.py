"""Products of stacks of matrices, read in place even if they are transposed or broadcast views."""

import math
from functools import cache, lru_cache
from typing import Any

import numpy as np

from minidl.fast.kernels.matmul import BAND, GRAIN, tile_product
from minidl.fast.kernels.moving import transpose
from minidl.fast.kernels.summing import table
from minidl.fast.kernels.views import underlying
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import linked
from minidl.fast.runtime.cpu import LANES, tile_for
from minidl.fast.runtime.simd import add_to, spaced, store
from minidl.fast.runtime.threads import Floats, Kernel, Offsets, share, tasks_for
from minidl.layer import Array, Shape


@cache
def multiplier(height: int, vectors: int) -> Any:
    """A function for kernels to call, which multiplies two matrices on tiles of this size."""

    @linked
    def multiply(
        a: Floats, count: int, a_step: int, depth: Offsets, b: Floats, width: int, b_step: int,
        y: Floats, y_step: int, adding: int,
    ) -> None:  # fmt: skip
        """y[i · y_step + j] = Σₖ a[i · a_step + depth[k]] · b[k · b_step + j], or else +=."""
        for column in range(0, width, vectors * LANES):
            for i in range(0, count, height):
                rows, out = spaced(i, count, a_step, height), spaced(i, count, y_step, height)
                total = tile_product(
                    a, rows, depth, 0, len(depth), b, b_step, column, height, vectors
                )
                if adding:
                    add_to(y, out, column, width - column, total, count - i)
                else:
                    store(y, out, column, width - column, total)

    return multiply


@cache
def _kernel(height: int, vectors: int) -> Kernel:
    multiply = multiplier(height, vectors)

    @Kernel
    def batched(
        task: int, tasks: int, band: int, a: Floats, a_starts: Offsets, count: int, a_step: int,
        depth: Offsets, b: Floats, b_starts: Offsets, width: int, b_step: int, y: Floats,
    ) -> None:  # fmt: skip
        bands = -(-count // band)
        first, last = share(task, tasks, len(a_starts) * bands)
        for job in range(first, last):
            matrix, top = job // bands, job % bands * band
            for k in range(0, len(depth), 512):  # a stretch of both sides that stays in cache
                multiply(
                    a[a_starts[matrix] + top * a_step :], min(band, count - top), a_step,
                    depth[k : k + 512], b[b_starts[matrix] + k * b_step :], width, b_step,
                    y[(matrix * count + top) * width :], width, k,
                )  # fmt: skip

    return batched


def matmul(a: Array, b: Array) -> Array:
    """a @ b, for a (..., rows, depth) and b (..., depth, columns) whose stacks broadcast."""
    if a.shape[-1] != b.shape[-2] or not (a.size and b.size):
        return a @ b  # NumPy refuses the first, and has nothing to compute for the second
    if b.strides[-1] != 4 or b.strides[-2] < 4 * b.shape[-1]:  # vectors lie along b's rows
        b = transpose(b.swapaxes(-1, -2)) if b.strides[-2] == 4 else b.copy()
    (count, depth), width = a.shape[-2:], b.shape[-1]
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    (a_values, a_steps), (b_values, b_steps) = underlying(a), underlying(b)
    y, (height, vectors) = buffers.empty((*stack, count, width)), tile_for(width)
    tasks = tasks_for(y.size * depth, math.prod(stack) * -(-count // height), GRAIN)
    band = min(BAND, -(-count * math.prod(stack) // (tasks * height)) * height)
    _kernel(height, vectors)(
        tasks, tasks, band, a_values, _starts(stack, a_steps[:-2]), count, a_steps[-2],
        table((depth, a_steps[-1])), b_values, _starts(stack, b_steps[:-2]), width,
        b_steps[-2] or width, y,
    )  # fmt: skip
    return y


@lru_cache(maxsize=256)
def _starts(stack: Shape, steps: Shape) -> Array:
    """Where each matrix starts. `steps` are those of the stack's last axes."""
    starts = np.zeros(stack, np.int64)
    for axis in range(-len(steps), 0):
        starts += np.indices(stack, sparse=True)[axis] * steps[axis]
    return starts.ravel()
