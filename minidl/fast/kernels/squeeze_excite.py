"""Squeeze-excite, forward only: y = x · f₂(f₁(mean(x) @ w₁ + b₁) @ w₂ + b₂).

Its layers do so little that calling them one by one takes longer than their arithmetic.
"""

from minidl.fast.kernels.activations import Activation, activate
from minidl.fast.kernels.channelwise import SPAN, partial_sums
from minidl.fast.kernels.matmul import tile_product
from minidl.fast.kernels.prefetching import fetch_ahead
from minidl.fast.kernels.summing import table
from minidl.fast.runtime import buffers
from minidl.fast.runtime.cache import linked
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import full, keep_rolled, load, store
from minidl.fast.runtime.threads import Floats, Kernel, Offsets, share, tasks_for
from minidl.layer import Array


@linked
def _dense(
    row: Floats, source: int, depth: Offsets, w: Floats, bias: Floats, kind: int, low: float,
    high: float, target: int,
) -> None:  # fmt: skip
    """row[target:] = activation(row[source:] @ w + bias)."""
    width = len(bias)
    for at in range(0, width, 4 * LANES):
        z = tile_product(row, source, depth, 0, len(w) // width, w, width, at, 1, 4)
        z = z + load(bias, 0, at, width - at, 4)
        store(row, target, at, width - at, activate(z, kind, low, high))


@Kernel
def _excite(
    task: int, parts: int, pixels: int, x: Floats, totals: Floats, depth: Offsets,
    w1: Floats, b1: Floats, kind1: int, low1: float, high1: float,
    w2: Floats, b2: Floats, kind2: int, low2: float, high2: float,
    scratch: Floats, y: Floats,
) -> None:  # fmt: skip
    # Each of an image's tasks works out the gate for itself, which is cheaper than waiting for it.
    image, channels = task // parts, len(b2)
    gate = task * (channels + len(b1))
    for at in range(0, channels, SPAN):
        total = full(1, 2, 0.0)
        for part in range(image * parts, (image + 1) * parts):
            total = total + load(totals, 2 * part * channels, at, channels - at, 2)
        store(scratch, gate, at, channels - at, total / pixels)
    _dense(scratch, gate, depth, w1, b1, kind1, low1, high1, gate + channels)
    _dense(scratch, gate + channels, depth, w2, b2, kind2, low2, high2, gate)
    start, stop = share(task % parts, parts, pixels)
    for band in range(image * pixels + start, image * pixels + stop, 8):
        for at in range(0, channels, SPAN):
            n = channels - at
            factor = load(scratch, gate, at, n, 2)
            for pixel in range(band, min(band + 8, image * pixels + stop)):
                keep_rolled()
                fetch_ahead(y, pixel * channels + at, 8 * channels)
                store(y, pixel * channels, at, n, load(x, pixel * channels, at, n, 2) * factor)


def squeeze_excite(x: Array, *dense: tuple[Array, Array, Activation]) -> Array:
    """x times its gate, for the (kernel, bias, activation) of each of the two dense layers."""
    images, pixels, room = len(x), x.shape[1] * x.shape[2], sum(len(bias) for _, bias, _ in dense)
    parts = max(-(-tasks_for(x.size, images * pixels) // images), pixels // 4096)
    arguments = [one for w, bias, activation in dense for one in (w, bias, *activation)]
    totals, y = partial_sums(x, parts), buffers.empty(x.shape)
    scratch = buffers.empty((images * parts, room))
    _excite(images * parts, parts, pixels, x, totals, table((room, 1)), *arguments, scratch, y)
    return y
