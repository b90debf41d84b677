"""Finding the patches that hold only zeros, as on a black background.

Their sums must be exactly zero. With a new layer's bias of zero, the rounding error of the rest of
the tile would otherwise decide whether ReLU passes a gradient there.
"""

from functools import cache
from typing import Any

import numpy as np

from minidl.fast.kernels.winograd.transforms import Scheme, by_windows
from minidl.fast.runtime.cache import formula
from minidl.fast.runtime.cpu import LANES
from minidl.fast.runtime.simd import anywhere, keep_rolled, load_or_zeros
from minidl.fast.runtime.threads import Floats, Offsets

MARKS = 17  # for each tile: one for each output, by windows, and then whether those were written


@cache
def blank_marker(scheme: Scheme) -> Any:
    """For a scheme that makes 4×4 outputs."""
    side, stride = scheme.side, scheme.step // 4
    patches = np.zeros((side, side), np.int64)  # for each pixel, a bit for each patch that holds it
    for bit, output in enumerate(by_windows(np.arange(16))):
        top, left = stride * (output // 4), stride * (output % 4)
        patches[top : top + 3, left : left + 3] |= 1 << bit
    holders, near, far = patches.ravel(), 2, side - 3

    @formula
    def mark_blanks(
        x: Floats, image: int, inputs: Offsets, tile: int, channels: int, marks: Floats, mark: int
    ) -> None:
        """Mark each of a tile's outputs with 1 if its patch is blank, and otherwise 0."""
        first, lit = tile * side * side, True
        for i in range(4):  # every patch holds one of these four pixels, which rules out most tiles
            cell = first + (far if i >> 1 else near) * side + (far if i & 1 else near)
            lit &= anywhere(load_or_zeros(x, inputs[np.uintp(cell)], image, LANES, 1) != 0.0)
        marks[mark + 16] = not lit
        if lit:
            return
        filled = 0
        for cell in range(side * side):
            for c in range(0, channels, LANES):
                keep_rolled()
                at = image + min(c, channels - LANES)
                values = load_or_zeros(x, inputs[np.uintp(first + cell)], at, LANES, 1)
                filled |= anywhere(values != 0.0) * holders[cell]
        for i in range(16):
            keep_rolled()
            marks[mark + i] = filled >> i & 1 == 0

    return mark_blanks
