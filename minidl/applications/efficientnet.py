"""EfficientNetB0, with Keras's arguments and layer names. It has no backward code of its own."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from minidl import initializers, layers
from minidl.applications import pretrained
from minidl.formats.weights import blank_weights
from minidl.layer import Shape, Symbol
from minidl.support.arguments import one_of
from minidl.support.files import PathLike
from minidl.training.model import Model

# For each stage: blocks, kernel size, stride of the first block, expansion, output channels.
STAGES = (
    (1, 3, 1, 1, 16),
    (2, 3, 2, 6, 24),
    (2, 5, 2, 6, 40),
    (3, 3, 2, 6, 80),
    (3, 5, 1, 6, 112),
    (4, 5, 2, 6, 192),
    (1, 3, 1, 6, 320),
)
KERNELS = initializers.VarianceScaling(2.0, "fan_out", "truncated_normal")


def preprocess_input(x: Any, data_format: str | None = None) -> Any:
    """Returns `x` as it is: the model takes pixels in 0–255, and scales them itself."""
    one_of("data_format", data_format, None, "channels_last")
    return x


def EfficientNetB0(
    include_top: bool = True,
    weights: PathLike | None = "imagenet",
    input_tensor: Symbol | None = None,
    input_shape: Shape | None = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: str | None = "softmax",
    name: str = "efficientnetb0",
) -> Model:
    """The model, for images of (height, width, 3) in 0–255. A height or width of None takes any.

    `weights` is "imagenet", None for random ones, or a file: a `.safetensors` of timm's
    efficientnet_b0, or a `.weights.h5`. Without the top, the output is 1280 feature maps, or 1280
    features with `pooling` "avg" or "max".
    """
    one_of("pooling", pooling, None, "avg", *(() if include_top else ("max",)))
    if weights == "imagenet" and include_top and classes != 1000:
        raise ValueError(
            f"The ImageNet top has 1000 classes; got classes={classes}. Pass include_top=False, "
            "and add a Dense layer of your own."
        )
    size = 224 if include_top else None
    x = input_tensor or layers.Input(input_shape or (size, size, 3))
    if input_shape and tuple(input_shape) != x.shape[1:]:
        raise ValueError(f"input_shape is {input_shape}, but input_tensor has {x.shape[1:]}.")
    from_timm = weights is not None and not str(weights).endswith((".weights.h5", ".keras"))
    if len(x.shape) != 4 or (from_timm and x.shape[3] != 3):
        raise ValueError(f"EfficientNetB0 takes images of (height, width, 3); got {x.shape[1:]}.")
    inputs = _sources(x)

    with nullcontext() if weights is None else blank_weights():
        x = Builder(from_timm).features(x)
        if include_top or pooling == "avg":
            x = layers.GlobalAveragePooling2D(name="avg_pool")(x)
        elif pooling == "max":
            x = layers.GlobalMaxPooling2D(name="max_pool")(x)
        if include_top:
            x = layers.Dropout(0.2, name="top_dropout")(x)
            small = initializers.VarianceScaling(1 / 3, "fan_out", "uniform")
            x = layers.Dense(
                classes, classifier_activation, kernel_initializer=small, name="predictions"
            )(x)
    model = Model(inputs, x, name=name)
    if from_timm:
        pretrained.load(model, pretrained.download() if weights == "imagenet" else str(weights))
    elif weights is not None:
        model.load_weights(weights)
    return model


@dataclass(frozen=True)
class Builder:
    """Lays out the layers. timm's weights were trained with other padding and ε than Keras's."""

    for_timm: bool

    def features(self, x: Symbol) -> Symbol:
        # Keras keeps the statistics as weights. With none here, either library refuses the weights
        # of one graph for the other, where they would fit and give wrong answers.
        known = (pretrained.MEAN, np.square(pretrained.DEVIATION)) if self.for_timm else ()
        x = layers.Normalization(3, *known)(layers.Rescaling(1 / 255)(x))
        x = self.pad(x, 3, "stem_conv_pad")
        x = layers.Conv2D(32, 3, 2, use_bias=False, kernel_initializer=KERNELS, name="stem_conv")(x)
        x = self.activate(x, "stem_")
        done = 0
        for stage, (blocks, kernel, stride, expansion, channels) in enumerate(STAGES, 1):
            for letter in "abcd"[:blocks]:
                name, step = f"block{stage}{letter}_", stride if letter == "a" else 1
                x = self.block(x, name, kernel, step, expansion, channels, 0.2 * done / 16)
                done += 1
        return self.activate(_pointwise(x, 1280, "top_conv"), "top_")

    def block(
        self, x: Symbol, name: str, kernel: int, stride: int, expansion: int, out: int, drop: float
    ) -> Symbol:
        """Widen, filter each channel, weigh the channels, narrow; add the input if it fits."""
        start, narrow, wide = x, x.shape[3], x.shape[3] * expansion
        if expansion > 1:
            x = self.activate(_pointwise(x, wide, f"{name}expand_conv"), f"{name}expand_")
        if stride > 1:
            x = self.pad(x, kernel, f"{name}dwconv_pad")
        x = layers.DepthwiseConv2D(
            kernel,
            stride,
            "valid" if stride > 1 else "same",
            use_bias=False,
            depthwise_initializer=KERNELS,
            name=f"{name}dwconv",
        )(x)
        x = self.activate(x, name)

        gate = layers.GlobalAveragePooling2D(name=f"{name}se_squeeze")(x)
        gate = layers.Reshape((1, 1, wide), name=f"{name}se_reshape")(gate)
        gate = _pointwise(gate, narrow // 4, f"{name}se_reduce", "swish")
        gate = _pointwise(gate, wide, f"{name}se_expand", "sigmoid")
        x = layers.multiply([x, gate], name=f"{name}se_excite")

        x = self.normalize(_pointwise(x, out, f"{name}project_conv"), f"{name}project_")
        if stride > 1 or narrow != out:
            return x
        x = layers.Dropout(drop, noise_shape=(None, 1, 1, 1), name=f"{name}drop")(x)
        return layers.add([x, start], name=f"{name}add")

    def pad(self, x: Symbol, kernel: int, name: str) -> Symbol:
        """The border for a stride of 2. Keras leaves one row and column out of an even size."""
        half = kernel // 2
        sides = [(half if self.for_timm or (n or 0) % 2 else half - 1, half) for n in x.shape[1:3]]
        return layers.ZeroPadding2D(sides, name=name)(x)

    def normalize(self, x: Symbol, name: str) -> Symbol:
        epsilon = 1e-5 if self.for_timm else 1e-3
        return layers.BatchNormalization(axis=3, epsilon=epsilon, name=f"{name}bn")(x)

    def activate(self, x: Symbol, name: str) -> Symbol:
        """Batch norm, then swish."""
        return layers.Activation("swish", name=f"{name}activation")(self.normalize(x, name))


def _pointwise(x: Symbol, filters: int, name: str, activation: str | None = None) -> Symbol:
    """A 1×1 convolution. Without an activation, batch norm follows and supplies the bias."""
    return layers.Conv2D(
        filters,
        1,
        padding="same",
        activation=activation,
        use_bias=activation is not None,
        kernel_initializer=KERNELS,
        name=name,
    )(x)


def _sources(symbol: Symbol) -> list[Symbol]:
    """The model inputs that `symbol` is computed from."""
    found = [symbol]
    for one in found:  # the list grows as it is read
        found += [before for before in (one.node.inputs if one.node else ()) if before not in found]
    return [one for one in found if not (one.node and one.node.inputs)]
