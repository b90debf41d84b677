"""The augmentation that slants a picture."""

from typing import Any

import numpy as np

from minidl.layer import Array
from minidl.layers.augmentation import Factor, Geometric


class RandomShear(Geometric):
    """Slants about the top left corner: (x, y) comes from (x + a·y, y + b·x). Draws (a, b).

    A pair of factors gives the range of the slant's size; one coin gives both their direction.
    """

    def __init__(
        self,
        x_factor: Factor = 0.0,
        y_factor: Factor = 0.0,
        interpolation: str = "bilinear",
        fill_mode: str = "reflect",
        fill_value: float = 0.0,
        *,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(seed, **options)
        self._set_filling(fill_mode, interpolation, fill_value)
        self.x_factor, self.y_factor = x_factor, y_factor
        for factor in (x_factor, y_factor):
            if np.shape(factor) not in ((), (2,)) or not 0 <= np.min(factor) <= np.max(factor) <= 1:
                raise ValueError(f"A shear factor is one or two numbers in 0 to 1; got {factor!r}.")

    def draw(self, count: int) -> Array:
        factors = self.x_factor, self.y_factor
        low, high = np.transpose(
            [np.sort(f if np.ndim(f) else np.multiply(f, [-1, 1])) for f in factors]
        )
        rng = self.rng()
        return rng.uniform(low, high, (count, 2)) * rng.choice([-1, 1], (count, 1))

    def matrix(self, drawn: Array, height: int, width: int) -> list[list[float]]:
        a, b = drawn
        return [[1, b, b * (width - 1) / 2], [a, 1, a * (height - 1) / 2]]
