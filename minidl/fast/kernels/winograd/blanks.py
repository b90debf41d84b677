"""Finding the patches that hold only zeros, as on a black background.

Their sums must be exactly zero. With a new layer's bias of zero, the rounding error of the rest of
the tile would otherwise decide whether ReLU passes a gradient there.
"""

import numpy as np

from minidl.fast.kernels.winograd.transforms import POINTS, by_windows
from minidl.fast.runtime.cache import linked
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import anywhere, keep_rolled, load_or_zeros
from minidl.fast.runtime.threads import Floats, Offsets

MARKS = 17  # for each tile: one for each output, by windows, and then whether those were written
_CORNERS = by_windows(np.add.outer(8 * np.arange(4), np.arange(4)))


@linked
def mark_blanks(x: Floats, image: int, pixels: Offsets, channels: int, marks: Floats) -> None:
    """Mark each of a tile's outputs with 1 if its patch is blank, and otherwise 0."""
    lit = True
    for cell in range(4):  # every patch holds one of the middle pixels, which rules out most tiles
        pixel = pixels[np.uintp(14 + cell // 2 * 6 + cell % 2)]
        lit &= anywhere(load_or_zeros(x, pixel, image, LANES, 1) != 0.0)
    marks[16] = not lit
    if lit:
        return
    filled = 0  # a bit for each pixel, and a byte for each row
    for cell in range(POINTS):
        for c in range(0, channels, LANES):
            keep_rolled()
            values = load_or_zeros(x, pixels[cell], image + min(c, channels - LANES), LANES, 1)
            filled |= anywhere(values != 0.0) << (cell // 6 * 8 + cell % 6)
    for i in range(16):
        keep_rolled()
        marks[i] = (filled >> _CORNERS[i]) & 0x070707 == 0
