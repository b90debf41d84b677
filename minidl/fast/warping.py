"""The kernel for `layers.warp`, forward only."""

import math
from functools import cache

import numpy as np

from minidl.fast import buffers
from minidl.fast.threads import Doubles, Floats, Kernel, Offsets
from minidl.layer import Array
from minidl.layers.warp import fold


@cache
def _kernel(channels: int, bilinear: bool) -> Kernel:
    @Kernel
    def warp(
        image: int, x: Floats, height: int, width: int, maps: Doubles, reach: int, rows: Offsets,
        columns: Offsets, fill: float, y: Floats,
    ) -> None:  # fmt: skip
        m, middle_row, middle_column = maps[6 * image :], (height - 1) / 2, (width - 1) / 2
        base, nudge = image * height * width * channels, 0.0 if bilinear else 0.5
        for r in range(height):
            row = m[0] * (r - middle_row) + m[2] + middle_row + nudge + reach
            column = m[3] * (r - middle_row) + m[5] + middle_column + nudge + reach
            down, across = m[1], m[4]
            for c in range(width):
                u, v = row + down * (c - middle_column), column + across * (c - middle_column)
                i, j = np.uintp(np.intp(u)), np.uintp(np.intp(v))  # `reach` keeps both positive
                lower, right = np.float32(u - np.intp(u)), np.float32(v - np.intp(v))
                top, bottom = rows[i], rows[i + np.uintp(1)]
                near, far = columns[j], columns[j + np.uintp(1)]
                for k in range(channels):
                    value = fill if top | near < 0 else x[np.uintp(base + top + near + k)]
                    if bilinear:
                        b = fill if top | far < 0 else x[np.uintp(base + top + far + k)]
                        d = fill if bottom | near < 0 else x[np.uintp(base + bottom + near + k)]
                        e = fill if bottom | far < 0 else x[np.uintp(base + bottom + far + k)]
                        value += (b - value) * right
                        value += (d + (e - d) * right - value) * lower
                    y[np.uintp(base + (r * width + c) * channels + k)] = value

    return warp


def warp(x: Array, maps: Array, interpolation: str, fill_mode: str, fill_value: float) -> Array:
    batch, height, width, channels = x.shape
    # No source lies further outside than this, so tables can say what stands in for each.
    reach = math.ceil((np.abs(maps) @ [height / 2, width / 2, 1]).max()) + 2
    rows = fold(np.arange(-reach, height + reach), height, fill_mode) * (width * channels)
    columns = fold(np.arange(-reach, width + reach), width, fill_mode) * channels
    y = buffers.empty(x.shape)
    _kernel(channels, interpolation == "bilinear")(
        batch, x, height, width, maps, reach, rows, columns, fill_value, y
    )
    return y
