"""Models beyond the plain classifier, each written once for both libraries.

`library` is `keras` or `minidl`. All of them read pixels in 0–255.
"""

from collections.abc import Callable
from typing import Any


def autoencoder(library: Any, size: int = 32) -> Any:
    """Squeezes a grey image into 16 numbers, and draws it again from them."""
    layers, same = library.layers, {"padding": "same", "activation": "relu"}
    return library.Sequential(
        [
            library.Input((size, size, 1)),
            layers.Rescaling(1 / 255),
            layers.Conv2D(32, 3, strides=2, **same),
            layers.Conv2D(64, 3, strides=2, padding="same"),
            layers.LeakyReLU(0.25),
            layers.Flatten(),
            layers.Dense(16),
            layers.Dense((size // 4) ** 2 * 64, activation="elu"),
            layers.Reshape((size // 4, size // 4, 64)),
            layers.Conv2DTranspose(32, 3, strides=2, **same),
            layers.UpSampling2D(),
            layers.Conv2D(16, 3, **same),
            layers.Conv2DTranspose(1, 3, padding="same", activation="sigmoid"),
        ]
    )


def unet(library: Any, size: int = 64) -> Any:
    """Gives each pixel one of three classes. Each level on the way up also sees its way down."""
    layers = library.layers

    def block(x: Any, filters: int) -> Any:
        for _ in range(2):
            x = layers.Conv2D(filters, 3, padding="same", activation="relu")(x)
        return x

    image, skips = library.Input((size, size, 3)), []
    x = layers.Rescaling(1 / 255)(image)
    for filters in (16, 32, 64):
        skips.append(block(x, filters))
        x = layers.MaxPooling2D()(skips[-1])
    x = block(x, 128)
    for skip in reversed(skips):
        x = layers.Conv2DTranspose(skip.shape[-1], 2, strides=2)(x)
        x = block(layers.Concatenate()([x, skip]), skip.shape[-1])
    return library.Model(image, layers.Conv2D(3, 1, activation="softmax")(x))


def xception(library: Any, size: int = 64) -> Any:
    """A small classifier in Xception's style: separable convolutions, with shortcuts round them."""
    layers = library.layers
    image = library.Input((size, size, 3))
    x = layers.Conv2D(32, 3, strides=2, padding="same")(layers.Rescaling(1 / 255)(image))
    for filters in (64, 128):
        shortcut = layers.Conv2D(filters, 1, strides=2)(x)
        for _ in range(2):
            x = layers.SeparableConv2D(filters, 3, padding="same", use_bias=False)(layers.ReLU()(x))
            x = layers.BatchNormalization(momentum=0.875)(x)
        x = layers.Add()([layers.MaxPooling2D(3, strides=2, padding="same")(x), shortcut])
    x = layers.GlobalAveragePooling2D()(x)
    return library.Model(image, layers.Dense(10, activation="softmax")(x))


def transformer(library: Any, size: int = 32) -> Any:
    """A small vision transformer: 4×4 patches, and four blocks of attention between them."""
    layers, width = library.layers, 64

    class Positions(library.Layer):
        """Attention cannot tell where a patch is, so each place adds a learnt vector."""

        def build(self, input_shape: Any) -> None:
            self.table = self.add_weight(
                name="table", shape=input_shape[1:], initializer="random_normal"
            )

        def call(self, patches: Any) -> Any:
            return patches + self.table

    def normalized(x: Any) -> Any:
        return layers.LayerNormalization(epsilon=2**-10)(x)

    image = library.Input((size, size, 3))
    x = layers.Conv2D(width, 4, strides=4)(layers.Rescaling(1 / 255)(image))
    x = Positions()(layers.Reshape((-1, width))(x))
    for _ in range(4):
        seen = normalized(x)
        x = x + layers.MultiHeadAttention(4, width // 4)(seen, seen)
        x = x + layers.Dense(width)(layers.Dense(2 * width, activation="gelu")(normalized(x)))
    x = layers.GlobalAveragePooling1D()(normalized(x))
    return library.Model(image, layers.Dense(10, activation="softmax")(x))


MODELS: dict[str, Callable[..., Any]] = {
    "autoencoder": autoencoder,
    "unet": unet,
    "xception": xception,
    "transformer": transformer,
}
