"""Dilated convolution: a window with gaps between its cells sees further with the same weights."""

from dataclasses import dataclass

from minidl.layer import Shape
from minidl.layers.window import Window

Pair = tuple[int, int]


@dataclass(frozen=True)
class DilatedWindow(Window):
    """A window of `size` that uses only every `rate`-th row and column of its cells."""

    rate: Pair

    def taps(self, shape: Shape) -> dict[tuple[int, ...], tuple[slice, ...]]:
        (height, width), (down, across) = self.positions(shape), self.rate
        return {
            (i // down, j // across): (slice(None), slice(i, i + height), slice(j, j + width))
            for i in range(0, self.size[0], down)
            for j in range(0, self.size[1], across)
        }


def window_of(size: Pair, strides: Pair, padding: str, rate: Pair) -> Window:
    """The window of a convolution whose cells are `rate` pixels apart."""
    if rate == (1, 1):
        return Window(size, strides, padding)
    if strides != (1, 1):
        raise ValueError(
            f"strides and dilation_rate cannot both be above 1; got {strides}, {rate}."
        )
    height, width = ((cells - 1) * gap + 1 for cells, gap in zip(size, rate, strict=True))
    return DilatedWindow((height, width), strides, padding, rate)
