"""Dropout."""

from typing import Any

from minidl.layer import Array, Backward, Elementwise, Shape, expect_rank
from minidl.support import seeding


class Dropout(Elementwise):
    """In training, y = x · keep / (1 − rate), where keep is 0 with probability `rate`, else 1.

    A 1 in `noise_shape` shares the draw along that axis: (None, 1, 1, 1) drops whole samples.
    """

    per_sample = True

    def __init__(
        self, rate: float, noise_shape: Shape | None = None, seed: int | None = None, **options: Any
    ) -> None:
        super().__init__(**options)
        if not 0 <= rate < 1:
            raise ValueError(f"rate must be at least 0 and below 1; got {rate}.")
        self.rate = float(rate)
        self.noise_shape = None if noise_shape is None else tuple(noise_shape)
        self.seed = seeding.new_seed(seed)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        expect_rank(input_shape, len(self.noise_shape) if self.noise_shape else None)
        return input_shape

    def draw(self, shape: Shape) -> Array:
        """`keep`, as booleans that broadcast to `shape`."""
        if self.noise_shape is not None:
            shape = tuple(own or size for own, size in zip(self.noise_shape, shape, strict=True))
        return seeding.coin_flips(self.rng(), shape, 1 - self.rate)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        if not training:
            return x, lambda dy: dy
        mask = self.draw(x.shape).astype(x.dtype) / (1 - self.rate)
        return x * mask, lambda dy: dy * mask
