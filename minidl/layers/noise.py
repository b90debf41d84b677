"""Relatives of dropout: other ways to disturb values while training."""

from typing import Any

from minidl.layer import Array, Backward, Elementwise
from minidl.layers.dropout import Dropout
from minidl.support import seeding


class SpatialDropout2D(Dropout):
    """Drops whole channels of an image. Single pixels would hardly be missed among neighbours."""

    def __init__(self, rate: float, *, seed: int | None = None, **options: Any) -> None:
        super().__init__(rate, (None, 1, 1, None), seed, **options)

    def get_config(self) -> dict[str, Any]:
        return {key: value for key, value in super().get_config().items() if key != "noise_shape"}


class GaussianNoise(Elementwise):
    """In training, y = x + noise, drawn for each entry from N(0, stddev²)."""

    def __init__(self, stddev: float, seed: int | None = None, **options: Any) -> None:
        super().__init__(**options)
        if not 0 <= stddev <= 1:
            raise ValueError(f"stddev must be between 0 and 1; got {stddev}. Rescale pixels first.")
        self.stddev, self.seed = float(stddev), seeding.new_seed(seed)

    def forward(self, x: Array, training: bool) -> tuple[Array, Backward]:
        if training:
            x = x + self.stddev * self.rng().standard_normal(x.shape, "float32")
        return x, lambda dy: dy
