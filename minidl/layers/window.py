"""The geometry of a window sliding over images, shared by convolution and pooling."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minidl.layer import Array, Shape, expect_rank

Margins = tuple[tuple[int, int], ...]  # ((top, bottom), (left, right))


@dataclass(frozen=True)
class Window:
    """A window of `size` that moves by `strides`, with "valid" or "same" padding."""

    size: tuple[int, int]
    strides: tuple[int, int]
    padding: str

    def positions(self, shape: Shape) -> tuple[Any, ...]:
        """How many places the window takes, down and across images of `shape`."""
        counts = []
        for n, k, s in zip(expect_rank(shape, 4)[1:3], self.size, self.strides, strict=True):
            reach = k if self.padding == "valid" else 1
            if n is not None and n < reach:
                raise ValueError(
                    f"its {self.size[0]}x{self.size[1]} window is larger than the image. Images "
                    'are (batch, height, width, channels); use larger ones, or padding="same".'
                )
            counts.append(None if n is None else (n - reach) // s + 1)
        return tuple(counts)

    def margins(self, shape: Shape) -> Margins:
        """The padding around each image. An odd amount puts the extra at the bottom and right."""
        sides = zip(shape[1:3], self.positions(shape), self.size, self.strides, strict=True)
        totals = [max((count - 1) * s + k - n, 0) for n, count, k, s in sides]
        return tuple((total // 2, total - total // 2) for total in totals)

    def taps(self, shape: Shape) -> dict[tuple[int, ...], tuple[slice, ...]]:
        """For each cell (i, j) of the window, the slice of the padded images that it visits."""
        (height, width), (down, across) = self.positions(shape), self.strides
        return {
            (i, j): np.s_[:, i : i + height * down : down, j : j + width * across : across]
            for i, j in np.ndindex(self.size)
        }


def pad(x: Array, margins: Margins, fill: float = 0) -> Array:
    """Surround each image with `fill`."""
    return np.pad(x, ((0, 0), *margins, (0, 0)), constant_values=fill)


def crop(x: Array, margins: Margins) -> Array:
    """Cut the margins off again: the backward pass of `pad`."""
    (top, bottom), (left, right) = margins
    return x[:, top : x.shape[1] - bottom, left : x.shape[2] - right]
