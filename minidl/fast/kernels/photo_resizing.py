"""Pillow's bilinear resize of 8-bit pixels, vectorised, with the same result bit for bit.

Pillow resizes one axis and then the other, with whole-number weights, and rounds to bytes after
each. Here both passes blend whole rows, which suits vectors: for one, the picture is transposed.
"""

from functools import cache, lru_cache

import cv2
import numpy as np
from PIL import Image

from minidl.fast.runtime.threads import Bytes, Integers, Kernel

_BITS = 22  # of a weight, as in Pillow
_MOST_PIXELS = 2**21  # past this, the copies leave the processor's cache and nothing is gained


def resize_into(out: np.ndarray, image: Image.Image, width: float, height: float) -> bool:
    """Fill the contiguous `out` from the top left `width` × `height` of an RGB `image`.

    Returns False, with nothing done, if this image is better left to Pillow.
    """
    down_first = image.height - len(out) > max(2 * (image.width - out.shape[1]), 0)
    if image.width * image.height > _MOST_PIXELS or not _pillow_agrees(down_first):
        return False
    _two_passes(out, image, width, height, down_first)
    return True


@cache
def _pillow_agrees(down_first: bool) -> bool:
    """Tried on a small picture, since older releases of Pillow begin across whatever the shape."""
    shape = (41, 19, 3) if down_first else (19, 41, 3)
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    ours = np.empty((16, 16, 3), np.uint8)
    _two_passes(ours, image, *image.size, down_first)
    return np.array_equal(ours, np.asarray(image.resize((16, 16), Image.Resampling.BILINEAR)))


def _two_passes(
    out: np.ndarray, image: Image.Image, width: float, height: float, down_first: bool
) -> None:
    # Pillow keeps four bytes a pixel, and so they are also quicker to transpose.
    pixels = np.frombuffer(image.tobytes("raw", "RGBX"), np.uint8)
    x: np.ndarray = pixels.reshape(image.height, -1, 4)
    if down_first:
        x = _with_rows(x, height, len(out))
    x = cv2.transpose(_with_rows(cv2.transpose(x), width, out.shape[1]))
    if not down_first:
        x = _with_rows(x, height, len(out))
    cv2.cvtColor(x, cv2.COLOR_RGBA2RGB, out)


def _with_rows(x: np.ndarray, extent: float, rows: int) -> np.ndarray:
    """The first `extent` rows of x, as that many `rows`."""
    y, totals = np.empty((rows, *x.shape[1:]), np.uint8), np.empty(x[0].size, np.int32)
    _blend(1, x, *_weights(len(x), extent, rows), totals, y)
    return y


@lru_cache(256)
def _weights(old: int, extent: float, new: int) -> tuple[np.ndarray, np.ndarray]:
    """The first old row of each new one (new,), and the weights from that row on (new, taps)."""
    step = float(np.float32(extent)) / new
    reach = max(step, 1)
    centres = (np.arange(new)[:, None] + 0.5) * step
    firsts = np.maximum(centres - reach + 0.5, 0).astype(np.int32)
    rows = firsts + np.arange(int(2 * reach) + 2)
    shares = np.maximum(1 - np.abs((rows - centres + 0.5) * (1 / reach)), 0) * (rows < old)
    shares /= shares.cumsum(axis=1)[:, -1:]  # added up in Pillow's order
    return firsts, (shares * (1 << _BITS) + 0.5).astype(np.int32)


@Kernel
def _blend(
    task: int, x: Bytes, firsts: Integers, weights: Integers, totals: Integers, y: Bytes
) -> None:
    length, taps = len(totals), len(weights) // len(firsts)
    for row in range(len(firsts)):
        for at in range(length):
            totals[at] = 1 << (_BITS - 1)
        for tap in range(taps):
            weight, start = weights[row * taps + tap], (firsts[row] + tap) * length
            if weight:  # a tap past the last row has none
                old = x[start : start + length]
                for at in range(length):
                    totals[at] = totals[at] + old[at] * weight
        new = y[row * length : (row + 1) * length]
        for at in range(length):
            new[at] = totals[at] >> _BITS
