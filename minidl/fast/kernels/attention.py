"""Scaled dot-product attention, softmax(q @ kᵀ · scale) @ v, one head at a time.

Arrays are (samples, tokens, heads, size). A strip of queries meets every key while its scores are
in cache, so the whole table of scores is never stored, and the backward pass works it out again.
Scores are kept transposed, a row for each key. Each lane of a vector then belongs to one query,
and the softmax needs no sum across lanes.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from minidl.fast.kernels.batched import multiplier
from minidl.fast.kernels.matmul import GRAIN
from minidl.fast.kernels.moving import clear, transpose_into
from minidl.fast.kernels.rowwise import exp_below
from minidl.fast.kernels.summing import table
from minidl.fast.kernels.views import underlying
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import linked
from minidl.fast.runtime.cpu import LANES, tile_for
from minidl.fast.runtime.simd import fma, full, keep_rolled, load, store, where
from minidl.fast.runtime.threads import Bytes, Floats, Kernel, Offsets, share, tasks_for
from minidl.layer import Array

ALL = np.empty(0, bool)  # stands for booleans that are all true
HIDDEN = -1e9  # the score of a key that a query may not see


class Attention(NamedTuple):
    """The inputs of one call. `mask` and `keep` are for (samples, heads, queries, keys)."""

    q: Array
    k: Array
    v: Array
    scale: float
    mask: Array = ALL  # true where a query may see a key; it may broadcast
    keep: Array = ALL  # dropout's booleans,
    boost: float = 1.0  # and what it multiplies the survivors by

    def forward(self) -> Array:
        y = buffers.empty((*self.q.shape[:3], self.v.shape[3]))
        self._launch(_forward_kernel(*tile_for(self.q.shape[1])), self.q.shape[1], y)
        return y

    def backward(self, dy: Array) -> tuple[Array, ...]:
        """The gradients of q, k and v."""
        gradients = tuple(buffers.empty(x.shape) for x in self[:3])
        kernel = _backward_kernel(*tile_for(self.q.shape[1]), tile_for(self.q.shape[3]))
        self._launch(kernel, 1, table((self.q.shape[1], 1)), dy, *gradients)
        return gradients

    def _launch(self, kernel: Kernel, parts_of_a_head: int, *arrays: Array) -> None:
        (samples, queries, heads, size), (_, keys, _, value_size) = self.q.shape, self.v.shape
        mask, steps = ALL, (0, 0, 0, 0)
        if self.mask.size:
            whole_rows = np.broadcast_to(self.mask, (*self.mask.shape[:-1], keys))
            mask, steps = underlying(np.array(whole_rows, bool, order="C", copy=None, ndmin=4))
        tasks = tasks_for(self.q.size * keys, samples * heads * parts_of_a_head, GRAIN)
        longest = max(keys, size, value_size)
        scratch = buffers.empty((tasks, 3, longest, tile_for(queries)[1] * LANES))
        kernel(
            tasks, tasks, samples, heads, self.q, self.k, self.v, self.scale, mask, *steps[:3],
            self.keep, self.boost, table((size, 1)), table((value_size, 1)),
            table((keys, heads * size)), table((keys, heads * value_size)), scratch, *arrays,
        )  # fmt: skip


@cache
def _weigher(height: int, vectors: int) -> Any:
    multiply, span = multiplier(height, vectors), vectors * LANES

    @linked
    def weigh(
        q: Floats, n: int, k: Floats, keys: int, step: int, along: Offsets, scale: float,
        mask: Bytes, mask_step: int, spare: Floats, p: Floats,
    ) -> None:  # fmt: skip
        """p[key, query] = the softmax of the scores of `n` queries."""
        if n < span:
            clear(spare, 0, len(spare))
        transpose_into(q, n, len(along), step, spare, span)
        multiply(k, keys, step, along, spare, span, span, p, span, 0)
        if len(mask):
            transpose_into(mask, n, keys, mask_step, spare, span)
        top, total = full(1, vectors, -math.inf), full(1, vectors, 0.0)
        for row in range(0, keys * span, span):
            keep_rolled()
            score = load(p, row, 0, span, vectors) * scale
            if len(mask):
                score = where(load(spare, row, 0, span, vectors) > 0.0, score, HIDDEN)
            store(p, row, 0, span, score)
            top = where(score > top, score, top)
        for row in range(0, keys * span, span):
            keep_rolled()
            e = exp_below(load(p, row, 0, span, vectors), top)
            store(p, row, 0, span, e)
            total = total + e
        total = 1.0 / total
        for row in range(0, keys * span, span):
            keep_rolled()
            store(p, row, 0, span, load(p, row, 0, span, vectors) * total)
        if len(mask):  # a query that may see no key gets weights of zero
            _drop(p, spare, keys * span, 1.0)

    return weigh


@linked
def _drop(p: Floats, kept: Floats, count: int, boost: float) -> None:
    for at in range(0, count, LANES):
        store(p, 0, at, LANES, load(p, 0, at, LANES, 1) * (load(kept, 0, at, LANES, 1) * boost))


@cache
def _forward_kernel(height: int, vectors: int) -> Kernel:
    multiply, weigh, span = multiplier(height, vectors), _weigher(height, vectors), vectors * LANES

    @Kernel
    def attend(
        task: int, tasks: int, samples: int, heads: int, q: Floats, k: Floats, v: Floats,
        scale: float, mask: Bytes, by_sample: int, by_head: int, by_query: int, keep: Bytes,
        boost: float, along_k: Offsets, along_v: Offsets, down_k: Offsets, down_v: Offsets,
        scratch: Floats, y: Floats,
    ) -> None:  # fmt: skip
        keys, size, v_size, room = len(down_k), len(along_k), len(along_v), len(scratch) // tasks
        queries = len(q) // (samples * heads * size)
        p, spare = scratch[task * room :], scratch[task * room + room // 3 :][: room // 3]
        strips = -(-queries // span)
        first, last = share(task, tasks, samples * heads * strips)
        for job in range(first, last):
            sample, head, t = job // strips // heads, job // strips % heads, job % strips * span
            query, key = (sample * queries + t) * heads + head, sample * keys * heads + head
            n = min(span, queries - t)
            weigh(
                q[query * size :], n, k[key * size :], keys, heads * size, along_k, scale,
                mask[sample * by_sample + head * by_head + t * by_query :], by_query, spare, p,
            )  # fmt: skip
            if len(keep):
                own = keep[(job // strips * queries + t) * keys :]
                transpose_into(own, n, keys, keys, spare, span)
                _drop(p, spare, keys * span, boost)
            multiply(v[key * v_size :], v_size, 1, down_v, p, span, span, spare, span, 0)
            transpose_into(spare, v_size, n, span, y[query * v_size :], heads * v_size)

    return attend


@cache
def _backward_kernel(height: int, vectors: int, tile_of_a_head: tuple[int, int]) -> Kernel:
    multiply, weigh, span = multiplier(height, vectors), _weigher(height, vectors), vectors * LANES
    gather = multiplier(*tile_of_a_head)

    @Kernel
    def attend_backward(
        task: int, tasks: int, samples: int, heads: int, q: Floats, k: Floats, v: Floats,
        scale: float, mask: Bytes, by_sample: int, by_head: int, by_query: int, keep: Bytes,
        boost: float, along_k: Offsets, along_v: Offsets, down_k: Offsets, down_v: Offsets,
        scratch: Floats, lanes: Offsets, dy: Floats, dq: Floats, dk: Floats, dv: Floats,
    ) -> None:  # fmt: skip
        keys, size, v_size, room = len(down_k), len(along_k), len(along_v), len(scratch) // tasks
        queries, step, v_step = len(lanes), heads * size, heads * v_size
        p, spare = scratch[task * room :], scratch[task * room + room // 3 :][: room // 3]
        dp = p[2 * room // 3 :]
        first, last = share(task, tasks, samples * heads)
        for job in range(first, last):
            sample, head = job // heads, job % heads
            for t in range(0, queries, span):
                query, key = (sample * queries + t) * heads + head, sample * keys * heads + head
                n, own_q, own_dy = min(span, queries - t), q[query * size :], dy[query * v_size :]
                weigh(
                    own_q, n, k[key * size :], keys, step, along_k, scale,
                    mask[sample * by_sample + head * by_head + t * by_query :], by_query, spare, p,
                )  # fmt: skip
                transpose_into(own_dy, n, v_size, v_step, spare, span)
                multiply(v[key * v_size :], keys, v_step, along_v, spare, span, span, dp, span, 0)
                if len(keep):
                    transpose_into(keep[(job * queries + t) * keys :], n, keys, keys, spare, span)
                    _drop(dp, spare, keys * span, boost)
                total = full(1, vectors, 0.0)
                for row in range(0, keys * span, span):
                    weight = load(p, row, 0, span, vectors)
                    total = fma(weight, load(dp, row, 0, span, vectors), total)
                for row in range(0, keys * span, span):  # back through the softmax and the scale
                    gap = load(dp, row, 0, span, vectors) - total
                    store(dp, row, 0, span, load(p, row, 0, span, vectors) * gap * scale)
                if len(keep):
                    _drop(p, spare, keys * span, boost)
                some = lanes[:n]
                gather(p, keys, span, some, own_dy, v_size, v_step, dv[key * v_size :], v_step, t)
                gather(dp, keys, span, some, own_q, size, step, dk[key * size :], step, t)
                multiply(k[key * size :], size, 1, down_k, dp, span, span, spare, span, 0)
                transpose_into(spare, size, n, span, dq[query * size :], step)

    return attend_backward
