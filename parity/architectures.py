"""The lessons' models, each written once for both libraries. `library` is `keras` or `minidl`.

Every layer is named, so that a layer in one library can be found in the other.
"""

from typing import Any

import numpy as np

BASE = "efficientnetb0"
FINE_TUNED_LAYERS = 20
LEARNING_RATES = {1: 1e-3, 2: 1e-5}  # of the transfer model, by phase


def is_keras(library: Any) -> bool:
    return library.__name__ == "keras"


def ball_cnn(library: Any, classes: int = 2, size: int = 64) -> Any:
    """Three blocks of convolution and pooling. Two classes end in one sigmoid, more in softmax."""
    layers = library.layers
    chain = [library.Input((size, size, 3), name="image"), layers.Rescaling(1 / 255, name="scale")]
    for block, filters in enumerate((16, 32, 64), start=1):
        chain.append(layers.Conv2D(filters, 3, activation="relu", name=f"conv{block}"))
        chain.append(layers.MaxPooling2D(name=f"pool{block}"))
    units, activation = (1, "sigmoid") if classes == 2 else (classes, "softmax")
    chain += [
        layers.Flatten(name="flatten"),
        layers.Dense(64, activation="relu", name="hidden"),
        layers.Dense(units, activation=activation, name="answer"),
    ]
    return library.Sequential(chain, name="ball_cnn")


def transfer_model(
    library: Any,
    classes: int = 5,
    size: int = 224,
    weights: str | None = "imagenet",
    randomness: bool = True,
) -> tuple[Any, Any]:
    """The transfer lesson's model in phase 1, and the EfficientNet inside it.

    The base always runs in inference mode, and the head follows the model's mode. Without
    `randomness` there is no augmentation, and the dropout rates are zero.
    """
    layers = library.layers
    base = efficientnet(library, size, weights)
    x = image = library.Input((size, size, 3), name="image")
    if randomness:
        x = layers.RandomFlip("horizontal", name="flip")(x)
        x = layers.RandomRotation(0.15, name="rotation")(x)
        x = layers.RandomZoom(0.1, name="zoom")(x)
        x = layers.RandomBrightness(0.2, name="brightness")(x)
        # Given a single number, Keras would only ever raise the contrast.
        x = layers.RandomContrast((0.15, 0.15), name="contrast")(x)
    x = _in_inference(library, base)(x) if is_keras(library) else base(x, training=False)
    for block, (units, rate) in enumerate([(512, 0.4), (256, 0.3)], start=1):
        x = layers.Dense(units, activation="relu", name=f"hidden{block}")(x)
        x = layers.Dropout(rate if randomness else 0.0, name=f"dropout{block}")(x)
    answer = layers.Dense(classes, activation="softmax", name="answer")(x)
    set_phase(base, 1)
    return library.Model(image, answer, name="transfer"), base


def set_phase(base: Any, phase: int) -> None:
    """Phase 1 freezes the base, and phase 2 frees its top layers. Compile again afterwards."""
    base.trainable = phase == 2
    for layer in base.layers[:-FINE_TUNED_LAYERS]:
        layer.trainable = False


def loss_for(model: Any) -> str:
    """The loss of either model, for labels that are class numbers."""
    binary = model.output_shape[-1] == 1
    return "binary_crossentropy" if binary else "sparse_categorical_crossentropy"


def efficientnet(library: Any, size: int = 224, weights: str | None = "imagenet") -> Any:
    """EfficientNetB0 with average pooling, from the library's own `applications`.

    `weights` is None, "imagenet", or a copy of that file. It comes from timm, whose network differs
    from Keras's in three settings, so each library's graph is given those with the weights.
    """
    options = {"include_top": False, "pooling": "avg", "input_shape": (size, size, 3), "name": BASE}
    base = library.applications.EfficientNetB0(weights=None, **options)
    if weights is None:
        return base

    import minidl

    statistics = [np.array([0.485, 0.456, 0.406]), np.square([0.229, 0.224, 0.225]), np.array(0)]
    pretrained = minidl.applications.EfficientNetB0(weights=weights, **options)
    base.set_weights([*statistics, *pretrained.get_weights()])
    for layer in base.layers:
        if isinstance(layer, library.layers.ZeroPadding2D):
            layer.padding = tuple((after, after) for _, after in layer.padding)
        elif isinstance(layer, library.layers.BatchNormalization):
            layer.epsilon = 1e-5
        elif isinstance(layer, library.layers.Normalization) and is_keras(library):
            layer.finalize_state()
    return base


def _in_inference(keras: Any, base: Any) -> Any:
    """What `base(x, training=False)` is meant to do.

    Keras keeps the flag in one place for the whole forward pass, so after that call every later
    layer is in inference mode too, and the head's dropout never fires. Passing the model's own flag
    to a layer that does nothing puts it back.
    """

    class InInference(keras.Layer):
        def __init__(self) -> None:
            super().__init__(name="in_inference")
            self.base, self.restore = base, keras.layers.Identity(name="restore_mode")

        def call(self, x: Any, training: bool | None = None) -> Any:
            return self.restore(self.base(x, training=False), training=training)

        def compute_output_shape(self, input_shape: Any) -> Any:
            return self.base.compute_output_shape(input_shape)

    return InInference()
