"""The step for a convolution with too few filters to fill half a vector."""

from dataclasses import replace

from minidl.fast.kernels import matmul
from minidl.fast.kernels.activations import Activation
from minidl.fast.kernels.moving import pad
from minidl.fast.kernels.offset_tables import Sweep
from minidl.fast.kernels.summing import accumulate, add_up, table, zeros
from minidl.fast.runtime.cpu import LANES
from minidl.fast.steps.base import Site, from_weights
from minidl.fast.steps.convolution import Convolution
from minidl.layer import Array
from minidl.optimizers.clipping import gradient_of


class Narrow(Convolution):
    """Neighbouring output pixels share a vector, as if they were one pixel with more filters.

    That pixel's kernel is wider: a copy of the layer's for each neighbour, moved along, in zeros.
    Zero times NaN is NaN, so a value that is not finite reaches all the pixels of its vector.
    """

    def __init__(self, chain: list[Site]) -> None:
        super().__init__(chain)
        window, self.together = self.sweep.window, _together(self.sweep, self.filters)
        (height, width), (down, across) = window.size, window.strides
        self.extra = (self.together - 1) * across
        size, strides = (height, width + self.extra), (down, across * self.together)
        wide = replace(window, size=size, strides=strides, padding="valid")
        self.wide = Sweep(wide, self.sweep.shape, self.sweep.margins)

    @staticmethod
    def fits(chain: list[Site]) -> bool:
        """Where that saves a third of the multiplications."""
        plain = Convolution(chain)
        together, window = _together(plain.sweep, plain.filters), plain.sweep.window
        width = window.size[1]
        return 3 * (width + (together - 1) * window.strides[1]) <= 2 * together * width

    def _widened(self) -> tuple[Array, Array, Array, Activation]:
        """The wide kernel, and the scale, shift and activation of its filters."""
        height, width, channels, filters = self.layer.kernel.shape
        cell, across = channels * filters, self.sweep.window.strides[1]
        margins = (0, 0), (self.extra, self.extra)
        padded = pad(self.layer.kernel.value.reshape(1, height, width, cell), margins)
        rows = table(
            (height, padded.shape[2] * cell),
            ((width + self.extra) * channels, filters),
            (self.together, -across * cell),
        )
        shape = len(self.wide.taps), self.together * filters
        past_zeros, copies = table((2, self.extra * cell))[1:], table((self.together, 0))
        kernel = add_up(padded, rows, past_zeros, shape)
        *numbers, activation = self.finish()
        scale, shift = (add_up(one, copies, table(), shape[1:]) for one in numbers)
        return kernel, scale, shift, activation

    def convolve(self, padded: Array, y: Array, shortcut: Array) -> None:
        starts, taps = self.wide.starts(len(y)), self.wide.taps
        matmul.convolve(padded, starts, taps, *from_weights(self._widened), y, other=shortcut)

    def add_weight_gradient(self, padded: Array, dz: Array) -> None:
        height, width, channels, filters = self.layer.kernel.shape
        starts, row = self.wide.starts(len(dz)), self.together * filters
        wide = zeros((len(self.wide.taps), row))
        matmul.add_weight_gradient(padded, starts, self.wide.taps, dz.reshape(-1, row), wide)
        rows = table((height, wide.size // height), (width * channels, row))
        copies = table((self.together, self.sweep.window.strides[1] * channels * row + filters))
        accumulate(gradient_of(self.layer.kernel), add_up(wide, rows, copies, (len(rows), filters)))


def _together(sweep: Sweep, filters: int) -> int:
    """As many pixels as fit in a vector and divide a row."""
    return max(n for n in range(1, max(LANES // filters, 1) + 1) if sweep.positions[1] % n == 0)
