"""EfficientNetB0, with Keras's arguments and layer names. It has no backward code of its own."""

import re
from dataclasses import dataclass
from typing import Any

from minidl import initializers, layers
from minidl.applications.hub import HubFile
from minidl.applications.imagenet_utils import DEVIATION, MEAN, decode_predictions
from minidl.applications.pretrained import Pretrained, padded, pooled
from minidl.layer import Shape, Symbol
from minidl.support.arguments import one_of
from minidl.support.files import PathLike
from minidl.training.model import Model

__all__ = ["EfficientNetB0", "decode_predictions", "preprocess_input"]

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

    def lay_out(x: Symbol, for_timm: bool) -> Symbol:
        x = pooled(Builder(for_timm).features(x), pooling, include_top)
        if not include_top:
            return x
        x = layers.Dropout(0.2, name="top_dropout")(x)
        small = initializers.VarianceScaling(1 / 3, "fan_out", "uniform")
        return layers.Dense(
            classes, classifier_activation, kernel_initializer=small, name="predictions"
        )(x)

    return IMAGENET.model(lay_out, include_top, weights, input_tensor, input_shape, classes, name)


@dataclass(frozen=True)
class Builder:
    """Lays out the layers. timm's weights were trained with other padding and ε than Keras's."""

    for_timm: bool

    def features(self, x: Symbol) -> Symbol:
        # Keras keeps the statistics as weights. With none here, either library refuses the weights
        # of one graph for the other, where they would fit and give wrong answers.
        known = (MEAN, DEVIATION**2) if self.for_timm else ()
        x = layers.Normalization(3, *known)(layers.Rescaling(1 / 255)(x))
        x = padded(x, 3, "stem_conv_pad", self.for_timm)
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
            x = padded(x, kernel, f"{name}dwconv_pad", self.for_timm)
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


# From Keras's names to timm's. The first block has no expansion, so it counts differently.
_OUTSIDE = {
    "stem_conv": "conv_stem",
    "stem_bn": "bn1",
    "top_conv": "conv_head",
    "top_bn": "bn2",
    "predictions": "classifier",
}
_IN_BLOCK = {
    "expand_conv": "conv_pw",
    "expand_bn": "bn1",
    "dwconv": "conv_dw",
    "bn": "bn2",
    "se_reduce": "se.conv_reduce",
    "se_expand": "se.conv_expand",
    "project_conv": "conv_pwl",
    "project_bn": "bn3",
}
_IN_FIRST_BLOCK = _IN_BLOCK | {"bn": "bn1", "project_conv": "conv_pw", "project_bn": "bn2"}


def _timm_name(name: str) -> str:
    if not (block := re.fullmatch(r"block(\d)(\w)_(\w+)", name)):
        return _OUTSIDE[name]
    stage, letter, part = block.groups()
    parts = _IN_FIRST_BLOCK if stage == "1" else _IN_BLOCK
    return f"blocks.{int(stage) - 1}.{'abcd'.index(letter)}.{parts[part]}"


IMAGENET = Pretrained(
    "EfficientNetB0",
    HubFile(  # by Ross Wightman, Apache 2.0
        "timm/efficientnet_b0.ra_in1k",
        revision="1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        sha256="d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
        megabytes=21,
    ),
    _timm_name,
    top=r"classifier\..*",
)
