"""The step for scaled dot-product attention, as MultiHeadAttention writes it with operations."""

from typing import Any

import numpy as np

from minidl import layers, ops
from minidl.fast.kernels.attention import ALL, HIDDEN, Attention
from minidl.fast.steps.base import Compiled, Site
from minidl.layer import Array, Backward
from minidl.ops.operation import Traced


class Attend(Compiled):
    """The scores, their scale, softmax within any mask, dropout, and the weighted sum of values.

    It reads q and k, then the mask if that is a symbol (twice, as the chain does), and last v.
    """

    @staticmethod
    def fits(chain: list[Site]) -> bool:
        calls = {site.kind: site.layer.arguments for site in chain if site.is_operation}
        first, last = chain[0], chain[-1]
        if (first.layer.arguments[0], last.layer.arguments[0]) != _EQUATIONS:
            return False
        if not first.floats == last.floats == (True, True):
            return False
        q, k, v = *first.shapes, last.shapes[1]
        if q[0] != k[0] or q[2:] != k[2:] or k[:3] != v[:3] or last.shapes[0] != first.output_shape:
            return False
        if not (isinstance(calls[ops.divide][1], float) and calls[ops.divide][1]):
            return False
        if ops.where not in calls or ops.multiply not in calls:
            return ops.where not in calls and ops.multiply not in calls
        mask, _, hidden = calls[ops.where]
        is_mask = getattr(mask, "dtype", None) == "bool" and not getattr(mask, "is_weight", False)
        return is_mask and calls[ops.multiply][1] is mask and _is(hidden, HIDDEN)

    def forward(self, x: tuple[Array, ...], training: bool) -> tuple[Array, Backward]:
        q, k, *masks, v = x
        masking, dropout = self.find(ops.where), self.find(layers.Dropout)
        mask = ALL if masking is None else np.asarray(masks[0] if masks else masking.arguments[0])
        if not len(q) == len(k) == len(v) or mask.shape[:-3] not in ((), (1,), (len(q),)):
            raise ValueError(f"Attention got batches of {[len(one) for one in x]} samples.")
        call = Attention(q, k, v, 1 / self.find(ops.divide).arguments[1], np.atleast_1d(mask))
        if dropout is not None:
            shape = len(q), q.shape[2], q.shape[1], k.shape[1]
            keep = np.ascontiguousarray(np.broadcast_to(dropout.draw(shape), shape))
            call = call._replace(keep=keep, boost=1 / (1 - dropout.rate))

        def backward(dy: Array) -> tuple[Array | None, ...]:
            dq, dk, dv = call.backward(dy)
            return dq, dk, *[None] * len(masks), dv

        return call.forward(), backward


_EQUATIONS = "bqhd,bkhd->bhqk", "bhqk,bkhd->bqhd"


def _is(given: Any, number: float) -> bool:
    return not isinstance(given, Traced) and np.array_equal(given, number)
