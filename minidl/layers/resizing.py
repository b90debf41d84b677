"""Layers that change the height and width of images, and have no weights."""

from typing import Any

import numpy as np

from minidl.layer import Array, Backward, Layer, Shape, expect_rank
from minidl.layers.interpolation import (
    INTERPOLATIONS,
    Sparse,
    along,
    cropping_matrix,
    resizing_matrix,
)
from minidl.layers.reshaping import margins_of
from minidl.layers.window import crop, pad
from minidl.support import seeding
from minidl.support.arguments import one_of, pair, positive


class Resampling(Layer):
    """y = down @ x @ acrossᵀ for each channel, so the backward pass is the same with transposes."""

    interpolation, antialias = "bilinear", False
    fill_value = 0.0  # what is left where a pixel's shares add to less than 1

    def matrices(self, height: int, width: int) -> tuple[Sparse, Sparse]:
        """`down`, of shape (new height, height), and `across`, of (new width, width)."""
        raise NotImplementedError

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        down, across = self.matrices(x.shape[-3], x.shape[-2])
        y = np.ascontiguousarray(along(-2, across, along(-3, down, x)))
        if self.fill_value:
            y += self.fill_value * (1 - np.outer(down.sum(axis=1), across.sum(axis=1)))[..., None]
        return y, lambda dy: along(-3, down.T, along(-2, across.T, dy))


class UpSampling2D(Resampling):
    """Makes images `size` times as large: by repeating each pixel, or by interpolating."""

    per_sample = True

    def __init__(
        self, size: int | tuple[int, int] = 2, *, interpolation: str = "nearest", **options: Any
    ) -> None:
        super().__init__(**options)
        self.size = pair("size", size)
        self.interpolation = one_of("interpolation", str(interpolation).lower(), *INTERPOLATIONS)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, height, width, channels = expect_rank(input_shape, 4)
        return (batch, height and height * self.size[0], width and width * self.size[1], channels)

    def matrices(self, height: int, width: int) -> tuple[Sparse, Sparse]:
        return (
            resizing_matrix(height, height * self.size[0], self.interpolation),
            resizing_matrix(width, width * self.size[1], self.interpolation),
        )


class ToSize(Resampling):
    """Gives images one `height` and `width`. It also takes a single image, with no batch axis."""

    def __init__(self, height: int, width: int, **options: Any) -> None:
        super().__init__(**options)
        self.height, self.width = positive("height", height), positive("width", width)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        *batch, _, _, channels = expect_rank(input_shape, 3 if len(input_shape) == 3 else 4)
        return (*batch, self.height, self.width, channels)

    def _resized(self, old: int, part: int, new: int) -> Sparse:
        """The middle `part` of `old` pixels becomes `new` pixels. A larger part has a border."""
        middle = cropping_matrix(old, part, (old - part) // 2)
        return resizing_matrix(part, new, self.interpolation, self.antialias) @ middle

    def _proportionate(self, height: int, width: int) -> tuple[int, int]:
        """The height that would suit this width, and the width that would suit this height."""
        return max(width * self.height // self.width, 1), max(height * self.width // self.height, 1)

    def _largest_middle(self, height: int, width: int) -> tuple[Sparse, Sparse]:
        rows, columns = self._proportionate(height, width)
        return (
            self._resized(height, min(rows, height), self.height),
            self._resized(width, min(columns, width), self.width),
        )


class Resizing(ToSize):
    """Stretches images to a size; or first crops or pads them to its proportions."""

    per_sample = True

    def __init__(
        self,
        height: int,
        width: int,
        interpolation: str = "bilinear",
        crop_to_aspect_ratio: bool = False,
        pad_to_aspect_ratio: bool = False,
        fill_mode: str = "constant",
        fill_value: float = 0.0,
        antialias: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(height, width, **options)
        if crop_to_aspect_ratio and pad_to_aspect_ratio:
            raise ValueError("Set crop_to_aspect_ratio or pad_to_aspect_ratio, not both.")
        self.interpolation = one_of("interpolation", interpolation, *INTERPOLATIONS)
        self.crop_to_aspect_ratio = crop_to_aspect_ratio
        self.pad_to_aspect_ratio = pad_to_aspect_ratio
        self.fill_mode = one_of("fill_mode", fill_mode, "constant")
        self.fill_value, self.antialias = float(fill_value), bool(antialias)

    def matrices(self, height: int, width: int) -> tuple[Sparse, Sparse]:
        if self.crop_to_aspect_ratio:
            return self._largest_middle(height, width)
        rows, columns = self._proportionate(height, width) if self.pad_to_aspect_ratio else (0, 0)
        # Keras adds the same border on both sides, so it rounds an odd one down.
        return (
            self._resized(height, height + max(rows - height, 0) // 2 * 2, self.height),
            self._resized(width, width + max(columns - width, 0) // 2 * 2, self.width),
        )


class Crop(ToSize):
    """Cuts out a window. Where it does not, it resizes the largest middle of those proportions."""

    def cuts(self, shape: Shape, training: bool) -> bool:
        return shape[-3] >= self.height and shape[-2] >= self.width

    def corner(self, spare_rows: int, spare_columns: int) -> tuple[int, int]:
        """The window's top and left."""
        raise NotImplementedError

    def matrices(self, height: int, width: int) -> tuple[Sparse, Sparse]:
        return self._largest_middle(height, width)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        if not self.cuts(shape := x.shape, training):
            return super().forward(x, training)
        top, left = self.corner(shape[-3] - self.height, shape[-2] - self.width)
        window = np.s_[..., top : top + self.height, left : left + self.width, :]

        def backward(dy: Array) -> Array:
            dx = np.zeros(shape, dy.dtype)
            dx[window] = dy
            return dx

        return x[window].copy(), backward


class CenterCrop(Crop):
    """Cuts out the middle. If the image is too small, it enlarges the largest part that fits."""

    per_sample = True

    def corner(self, spare_rows: int, spare_columns: int) -> tuple[int, int]:
        return spare_rows // 2, spare_columns // 2


class RandomCrop(Crop):
    """Cuts at one random place for the whole batch. Outside training it resizes instead."""

    augments = True

    def __init__(self, height: int, width: int, seed: int | None = None, **options: Any) -> None:
        super().__init__(height, width, **options)
        self.seed = seeding.new_seed(seed)

    def cuts(self, shape: Shape, training: bool) -> bool:
        return training and super().cuts(shape, training)

    def corner(self, spare_rows: int, spare_columns: int) -> tuple[int, int]:
        top, left = self.rng().integers([spare_rows + 1, spare_columns + 1])
        return top, left


class Cropping2D(Layer):
    """Cuts off a border: n, (rows, columns), or ((top, bottom), (left, right)) wide."""

    per_sample = True

    def __init__(self, cropping: Any = ((0, 0), (0, 0)), **options: Any) -> None:
        super().__init__(**options)
        self.cropping = margins_of("cropping", cropping)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, *sizes, channels = expect_rank(input_shape, 4)
        left = [n and n - sum(cut) for n, cut in zip(sizes, self.cropping, strict=True)]
        if any(n is not None and n < 1 for n in left):
            raise ValueError(f"cropping={self.cropping} would leave nothing of the image.")
        return (batch, *left, channels)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return crop(x, self.cropping), lambda dy: pad(dy, self.cropping)
