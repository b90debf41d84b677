"""The networks that are timed. Each is written once, and takes `keras` or `minidl` to build with.

All of them read pixels in 0–255 and end in a sigmoid or a softmax.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from parity import architectures, textbook
from parity.bench import transformers


def _classifier(keras: Any, shape: tuple[int, ...], *body: Any) -> Any:
    layers = keras.layers
    head = layers.Dense(10, activation="softmax")
    return keras.Sequential([keras.Input(shape), layers.Rescaling(1 / 255), *body, head])


def perceptron(keras: Any) -> Any:
    """784 → 512 → 256 → 10."""
    layers = keras.layers
    hidden = (layers.Dense(units, activation="relu") for units in (512, 256))
    return _classifier(keras, (28, 28, 1), layers.Flatten(), *hidden)


def grey(keras: Any) -> Any:
    """The usual MNIST network: two 3×3 blocks, then dropout."""
    layers = keras.layers
    blocks = _pooled_blocks(layers, (32, 64))
    return _classifier(keras, (28, 28, 1), *blocks, layers.Flatten(), layers.Dropout(0.5))


def lenet(keras: Any) -> Any:
    """LeNet-5: 5×5 kernels, tanh and average pooling."""
    layers = keras.layers
    return _classifier(
        keras,
        (32, 32, 3),
        layers.Conv2D(6, 5, activation="tanh"),
        layers.AveragePooling2D(2),
        layers.Conv2D(16, 5, activation="tanh"),
        layers.AveragePooling2D(2),
        layers.Flatten(),
        layers.Dense(120, activation="tanh"),
        layers.Dense(84, activation="tanh"),
    )


def batchnorm(keras: Any) -> Any:
    """Three blocks of `same` convolution, batch norm, ReLU and pooling."""
    layers, body = keras.layers, []
    for filters in (32, 64, 128):
        body += [
            layers.Conv2D(filters, 3, padding="same"),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.MaxPooling2D(),
        ]
    return _classifier(keras, (32, 32, 3), *body, layers.Flatten())


def strided(keras: Any) -> Any:
    """Stride-2 convolutions in place of pooling."""
    layers = keras.layers
    body = (
        layers.Conv2D(filters, size, strides=2, padding="same", activation="relu")
        for filters, size in ((32, 5), (64, 3), (128, 3))
    )
    return _classifier(keras, (64, 64, 3), *body, layers.GlobalAveragePooling2D())


def channels(keras: Any) -> Any:
    """6, 20 and 50 channels: none fills a whole number of vectors."""
    layers = keras.layers
    blocks, hidden = _pooled_blocks(layers, (6, 20, 50)), layers.Dense(100, activation="relu")
    return _classifier(keras, (48, 48, 3), *blocks, layers.Flatten(), hidden)


def oblong(keras: Any) -> Any:
    """45×80 images, whose odd sizes leave pooling a row or a column over."""
    layers = keras.layers
    blocks = _pooled_blocks(layers, (16, 32, 32), padding="same")
    hidden = layers.Dense(64, activation="relu")
    return _classifier(keras, (45, 80, 3), *blocks, layers.Flatten(), hidden)


def residual(keras: Any) -> Any:
    """ResNet-8: a stem, and three blocks with a shortcut each."""
    layers = keras.layers

    def normalized(x: Any, filters: int, size: int, stride: int = 1) -> Any:
        x = layers.Conv2D(filters, size, strides=stride, padding="same", use_bias=False)(x)
        return layers.BatchNormalization()(x)

    images = keras.Input((32, 32, 3))
    x = layers.ReLU()(normalized(layers.Rescaling(1 / 255)(images), 16, 3))
    for filters, stride in ((16, 1), (32, 2), (64, 2)):
        branch = normalized(layers.ReLU()(normalized(x, filters, 3, stride)), filters, 3)
        shortcut = x if stride == 1 else normalized(x, filters, 1, stride)
        x = layers.ReLU()(layers.Add()([branch, shortcut]))
    scores = layers.Dense(10, activation="softmax")(layers.GlobalAveragePooling2D()(x))
    return keras.Model(images, scores)


def _pooled_blocks(layers: Any, widths: tuple[int, ...], padding: str = "valid") -> list[Any]:
    return [
        layer
        for filters in widths
        for layer in (
            layers.Conv2D(filters, 3, padding=padding, activation="relu"),
            layers.MaxPooling2D(),
        )
    ]


SMALL: dict[str, Callable[[Any], Any]] = {
    "ball": architectures.ball_cnn,
    "mlp": perceptron,
    "grey": grey,
    "lenet": lenet,
    "batchnorm": batchnorm,
    "strided": strided,
    "channels": channels,
    "oblong": oblong,
    "residual": residual,
}
CLASSICS = {"vgg16": "VGG16", "resnet50": "ResNet50"}


def augmentation(keras: Any) -> Any:
    """The part of the transfer model that comes before its base."""
    model, _ = architectures.transfer_model(keras, weights=None)
    return keras.Model(model.input, model.get_layer("contrast").output)


def build(keras: Any, network: str, folder: Path) -> Any:
    """One of `SMALL`, `CLASSICS` or `textbook.MODELS`, "vit", "dinov2-SIDE", "mobilenet", or a B0.

    The transfer model is "b0" with its base frozen, "b0-top20" in phase 2, and "b0-unfrozen" with
    every weight learning. "b0-scratch" is the plain network, whose batch norm uses each batch's
    statistics. Weights are random: they take as long as trained ones, and need no download.
    """
    keras.utils.set_random_seed(0)
    if network in SMALL:
        return SMALL[network](keras)
    if network in textbook.MODELS:
        return textbook.MODELS[network](keras)
    if network == "vit":
        return transformers.small(keras)
    if network == "mobilenet" or network.startswith("dinov2"):
        return keras.models.load_model(folder / f"{network}.keras")
    if network in CLASSICS:
        return getattr(keras.applications, CLASSICS[network])(weights=None)
    if network == "b0-scratch":
        return keras.applications.EfficientNetB0(weights=None, classes=5)
    model, base = architectures.transfer_model(keras, weights=None)
    if network == "b0-top20":
        architectures.set_phase(base, 2)
    elif network == "b0-unfrozen":
        base.trainable = True
    return model
