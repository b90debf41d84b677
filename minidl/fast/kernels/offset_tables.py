"""Tables of offsets that tell a kernel where a window looks.

They come from running the layers' own padding and slicing on an image of offsets, so no kernel has
shape rules of its own.
"""

import numpy as np

from minidl.fast.runtime.forking import cached_property
from minidl.layer import Array, Shape
from minidl.layers.dilation import DilatedWindow
from minidl.layers.window import Margins, Window, pad

OVERHANG = 8  # how many pixels a kernel's last tile may reach past the right edge of a grid
NO_MARGINS: Margins = ((0, 0), (0, 0))


class Sweep:
    """A window's visits to images of one shape, which may have been given a `border` first."""

    def __init__(self, window: Window, shape: Shape, border: Margins = NO_MARGINS) -> None:
        self.window, self.shape, self.channels = window, shape, shape[3]
        bordered = self._grown(border)
        self.positions = window.positions(bordered)
        self.margins: Margins = tuple(map(tuple, np.add(border, window.margins(bordered)).tolist()))
        self.padded_shape = self._grown(self.margins)
        self._slices = window.taps(bordered).values()
        self._starts = np.empty((0, 0), np.int64)

    def _grown(self, margins: Margins) -> Shape:
        return (1, self.shape[1] + sum(margins[0]), self.shape[2] + sum(margins[1]), self.channels)

    def _offsets(self, shape: Shape) -> Array:
        pixels = np.arange(shape[1] * shape[2], dtype=np.int64)
        return pixels.reshape(1, shape[1], shape[2], 1) * self.channels

    @cached_property
    def grid(self) -> Array:
        """The padded image, as each pixel's offset in the unpadded one, or −1 in the padding."""
        padded = pad(self._offsets(self.shape), self.margins, fill=-1)[0, :, :, 0]
        return np.pad(padded, ((0, 0), (0, OVERHANG * self.window.strides[1])), constant_values=-1)

    @cached_property
    def inverse_grid(self) -> Array:
        """The offsets of output pixels, laid out so that a flipped window at stride 1 finds, for
        each input pixel, the outputs that saw it."""
        spread = np.full(self.padded_shape[:3], -1, np.int64)
        spread[next(iter(self._slices))] = self._offsets((1, *self.positions))[..., 0]
        (top, _), (left, _) = self.margins
        reach = (self.window.size[0] - 1, 0), (self.window.size[1] - 1, OVERHANG)
        return np.pad(spread[0], reach, constant_values=-1)[top:, left:].copy()

    @cached_property
    def cells(self) -> Array:
        """(output pixels, window cells): the entries of `grid` that each window covers."""
        return np.stack([self.grid[None][shifted].ravel() for shifted in self._slices], axis=1)

    @cached_property
    def taps(self) -> Array:
        """The offset of each value of a patch from its first, in a padded image."""
        offsets = self._offsets(self.padded_shape)
        corners = np.array([offsets[shifted][0, 0, 0] for shifted in self._slices])
        return (corners + np.arange(self.channels)).ravel()

    @cached_property
    def run(self) -> int:
        """How many of `taps` at a time lie end to end in memory."""
        return self.channels * (
            1 if isinstance(self.window, DilatedWindow) else self.window.size[1]
        )

    def starts(self, batch: int, pool: Window | None = None) -> Array:
        """Where each patch starts in a batch of padded images; with `pool`, window by window."""
        starts = self._starts  # a smaller batch's table is the start of a larger one's
        if len(starts) < batch:
            first = self._offsets(self.padded_shape)[next(iter(self._slices))]
            if pool:
                first = np.stack([first[cell] for cell in pool.taps(first.shape).values()], axis=-1)
            images = np.arange(batch, dtype=np.int64) * np.prod(self.padded_shape)
            starts = self._starts = images[:, None] + first.ravel()
        return starts[:batch].ravel()
