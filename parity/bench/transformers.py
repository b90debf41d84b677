"""The vision transformers that are timed."""

from pathlib import Path
from typing import Any


def small(keras: Any) -> Any:
    """Four blocks of width 64 with four heads, on the 64 patches of a 32×32 image."""
    layers = keras.layers

    class Positions(layers.Layer):  # type: ignore[name-defined]
        def build(self, shape: Any) -> None:
            self.table = layers.Embedding(*shape[1:])
            self.table.build()

        def call(self, x: Any) -> Any:
            return x + self.table(keras.ops.arange(x.shape[1]))

    images = keras.Input((32, 32, 3))
    x = layers.Conv2D(64, 4, strides=4)(layers.Rescaling(1 / 255)(images))
    x = Positions()(layers.Reshape((64, 64))(x))
    for _ in range(4):
        y = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(4, 16)(y, y)
        y = layers.Dense(128, activation="gelu")(layers.LayerNormalization()(x))
        x = x + layers.Dense(64)(y)
    x = layers.GlobalAveragePooling1D()(layers.LayerNormalization()(x))
    return keras.Model(images, layers.Dense(10, activation="softmax")(x))


def write_dinov2(folder: Path, target: str, side: int) -> None:
    """Save DINOv2Small under a head, for both minidl and Keras to load."""
    import minidl

    base = minidl.applications.DINOv2Small(
        weights=None, input_shape=(side, side, 3), pooling="token"
    )
    minidl.Model(base.input, minidl.layers.Dense(5, activation="softmax")(base.output)).save(target)
