"""Random changes to training images. Outside training these layers pass their input through.

`draw` picks each image's random values and `apply` uses them, so either can be checked alone.
"""

from typing import Any

import numpy as np

from minidl.layer import Array, Backward, Layer, Shape, expect_rank
from minidl.layers.warp import FILL_MODES, warp
from minidl.support import seeding
from minidl.support.arguments import one_of

Factor = float | tuple[float, float]


class Augmentation(Layer):
    """A random change to (batch, height, width, channels), drawn afresh for each image."""

    augments = True

    def __init__(self, seed: int | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.seed = seeding.new_seed(seed)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return expect_rank(input_shape, 4)

    def draw(self, count: int) -> Array:
        """The random values for `count` images, one row each."""
        raise NotImplementedError

    def apply(self, x: Array, drawn: Array) -> tuple[Array, Backward]:
        """The changed images, and the backward pass."""
        raise NotImplementedError

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        return self.apply(x, self.draw(len(x))) if training else (x, lambda dy: dy)


class Geometric(Augmentation):
    """Moves pixels. `maps` says where each output pixel comes from; see `warp`."""

    fill_mode, interpolation, fill_value = "nearest", "nearest", 0.0

    def _set_filling(self, fill_mode: str, interpolation: str, fill_value: float) -> None:
        self.fill_mode = one_of("fill_mode", fill_mode, *FILL_MODES)
        self.interpolation = one_of("interpolation", interpolation, "bilinear", "nearest")
        self.fill_value = float(fill_value)

    def matrix(self, drawn: Array, height: int, width: int) -> list[list[float]]:
        """One image's 2×3 map from (row, column, 1) to its source, measured from the centre."""
        raise NotImplementedError

    def maps(self, drawn: Array, shape: Shape) -> Array:
        """Every image's matrix, as (batch, 2, 3)."""
        return np.array([self.matrix(one, shape[1], shape[2]) for one in drawn], float)

    def apply(self, x: Array, drawn: Array) -> tuple[Array, Backward]:
        maps = self.maps(drawn, x.shape)
        return warp(x, maps, self.interpolation, self.fill_mode, self.fill_value)


class RandomFlip(Geometric):
    """Mirrors half of the images. Draws (upside down, left to right), each by its own coin."""

    def __init__(
        self, mode: str = "horizontal_and_vertical", seed: int | None = None, **options: Any
    ) -> None:
        super().__init__(seed, **options)
        self.mode = one_of("mode", mode, "horizontal", "vertical", "horizontal_and_vertical")

    def draw(self, count: int) -> Array:
        allowed = np.array(["vertical" in self.mode, "horizontal" in self.mode])
        return (self.rng().random((count, 2)) < 0.5) & allowed

    def matrix(self, drawn: Array, height: int, width: int) -> list[list[float]]:
        return [[-1 if drawn[0] else 1, 0, 0], [0, -1 if drawn[1] else 1, 0]]


class RandomRotation(Geometric):
    """Turns anticlockwise by up to ±`factor` of a full turn. Draws that share of a turn."""

    def __init__(
        self,
        factor: Factor,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        seed: int | None = None,
        fill_value: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(seed, **options)
        self._set_filling(fill_mode, interpolation, fill_value)
        self.factor = _bounds("factor", factor)

    def draw(self, count: int) -> Array:
        return self.rng().uniform(*self.factor, count)

    def matrix(self, drawn: Array, height: int, width: int) -> list[list[float]]:
        cos, sin = float(np.cos(2 * np.pi * drawn)), float(np.sin(2 * np.pi * drawn))
        return [[cos, sin, 0], [-sin, cos, 0]]


class RandomZoom(Geometric):
    """Shows 1 + z times as much, so that z > 0 zooms out. Draws z for (height, width)."""

    def __init__(
        self,
        height_factor: Factor,
        width_factor: Factor | None = None,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        seed: int | None = None,
        fill_value: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(seed, **options)
        self._set_filling(fill_mode, interpolation, fill_value)
        self.height_factor = _bounds("height_factor", height_factor)
        self.width_factor = None if width_factor is None else _bounds("width_factor", width_factor)

    def draw(self, count: int) -> Array:
        rng = self.rng()
        down = rng.uniform(*self.height_factor, count)
        across = down if self.width_factor is None else rng.uniform(*self.width_factor, count)
        return np.column_stack([down, across])

    def matrix(self, drawn: Array, height: int, width: int) -> list[list[float]]:
        return [[1 + drawn[0], 0, 0], [0, 1 + drawn[1], 0]]


class RandomTranslation(Geometric):
    """Shifts the picture. Draws (down, right), as shares of the height and the width."""

    def __init__(
        self,
        height_factor: Factor,
        width_factor: Factor,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        seed: int | None = None,
        fill_value: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(seed, **options)
        self._set_filling(fill_mode, interpolation, fill_value)
        self.height_factor = _bounds("height_factor", height_factor)
        self.width_factor = _bounds("width_factor", width_factor)

    def draw(self, count: int) -> Array:
        low, high = np.transpose([self.height_factor, self.width_factor])
        return self.rng().uniform(low, high, (count, 2))

    def matrix(self, drawn: Array, height: int, width: int) -> list[list[float]]:
        return [[1, 0, -drawn[0] * height], [0, 1, -drawn[1] * width]]


class Photometric(Augmentation):
    """Changes pixel values, and clips them to `value_range`."""

    value_range: tuple[float, float]

    def _set_range(self, value_range: tuple[float, float]) -> None:
        low, high = sorted(map(float, value_range))
        self.value_range = (low, high)

    def _clip(self, x: Array) -> tuple[Array, Backward]:
        y = np.clip(x, *self.value_range)
        return y, lambda dy: dy * (x == y)


class RandomBrightness(Photometric):
    """y = x + d · (high − low). Draws d, up to ±`factor`."""

    def __init__(
        self,
        factor: Factor,
        value_range: tuple[float, float] = (0, 255),
        seed: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(seed, **options)
        self._set_range(value_range)
        self.factor = _bounds("factor", factor)

    def draw(self, count: int) -> Array:
        return self.rng().uniform(*self.factor, count)

    def apply(self, x: Array, drawn: Array) -> tuple[Array, Backward]:
        return self._clip(x + _per_image(drawn * np.ptp(self.value_range), x))


class RandomContrast(Photometric):
    """y = (x − mean) · k + mean, for each image and channel. Draws k, within 1 ± `factor`.

    A pair of factors gives how far k may fall and how far it may rise.
    """

    def __init__(
        self,
        factor: Factor,
        value_range: tuple[float, float] = (0, 255),
        seed: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(seed, **options)
        self._set_range(value_range)
        fall, rise = factor if isinstance(factor, tuple | list) else (factor, factor)
        if not (0 <= fall <= 1 and rise >= 0):
            raise ValueError(f"factor must be between 0 and 1; got {factor!r}.")
        self.factor = (float(fall), float(rise))

    def draw(self, count: int) -> Array:
        return self.rng().uniform(1 - self.factor[0], 1 + self.factor[1], count)

    def apply(self, x: Array, drawn: Array) -> tuple[Array, Backward]:
        def stretch(v: Array) -> Array:
            mean = v.mean(axis=(1, 2), keepdims=True, dtype=np.float64).astype(v.dtype)
            return (v - mean) * _per_image(drawn, v) + mean

        y, unclip = self._clip(stretch(x))
        # The stretch is linear and symmetric, so it is its own backward pass.
        return y, lambda dy: stretch(unclip(dy))


def _per_image(values: Array, x: Array) -> Array:
    return np.asarray(values, x.dtype).reshape(-1, 1, 1, 1)


def _bounds(name: str, factor: Factor) -> tuple[float, float]:
    low, high = sorted(factor if isinstance(factor, tuple | list) else (-factor, factor))
    if not -1 <= low <= high <= 1:
        raise ValueError(f"{name} must be a share between -1 and 1; got {factor!r}.")
    return float(low), float(high)
