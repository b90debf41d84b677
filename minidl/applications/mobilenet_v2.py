"""MobileNetV2, with Keras's arguments and layer names."""

from typing import Any

from minidl import layers
from minidl.applications import imagenet_utils
from minidl.applications.hub import HubFile
from minidl.applications.imagenet_utils import decode_predictions
from minidl.applications.pretrained import Pretrained, adapted, padded, pooled
from minidl.layer import Shape, Symbol
from minidl.support.files import PathLike
from minidl.training.model import Model

__all__ = ["MobileNetV2", "decode_predictions", "preprocess_input"]

# For each stage: blocks, stride of the first block, output channels.
STAGES = ((1, 1, 16), (2, 2, 24), (3, 2, 32), (4, 2, 64), (3, 1, 96), (3, 2, 160), (1, 1, 320))
# For each block: its stage, and its place in that stage.
BLOCKS = [(stage, at) for stage, (blocks, _, _) in enumerate(STAGES) for at in range(blocks)]


def preprocess_input(x: Any, data_format: str | None = None) -> Any:
    """Pixels in 0–255 become -1 to 1, which is what the model takes."""
    return imagenet_utils.preprocess_input(x, data_format, "tf")


def MobileNetV2(
    input_shape: Shape | None = None,
    alpha: float = 1.0,
    include_top: bool = True,
    weights: PathLike | None = "imagenet",
    input_tensor: Symbol | None = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: str | None = "softmax",
    name: str | None = None,
) -> Model:
    """The model, for images from `preprocess_input`. Without the top it gives 1280 feature maps.

    `alpha` multiplies the number of channels.
    """
    if weights == "imagenet" and alpha != 1:
        raise ValueError(f"The ImageNet weights are for alpha=1.0; got alpha={alpha}.")

    def lay_out(x: Symbol, for_timm: bool) -> Symbol:
        x = pooled(_features(x, alpha, for_timm), pooling, include_top, named=False)
        if include_top:
            x = layers.Dense(classes, classifier_activation, name="predictions")(x)
        return x

    shape = input_shape or (input_tensor.shape[1:] if input_tensor is not None else (None, 224))
    name = name or f"mobilenetv2_{alpha:.2f}_{shape[0] or 224}"
    return IMAGENET.model(lay_out, include_top, weights, input_tensor, input_shape, classes, name)


def _features(x: Symbol, alpha: float, for_timm: bool) -> Symbol:
    def normalize(x: Symbol, name: str) -> Symbol:
        epsilon = 1e-5 if for_timm else 1e-3
        return layers.BatchNormalization(epsilon=epsilon, momentum=0.999, name=name)(x)

    def pointwise(x: Symbol, filters: int, name: str, padding: str = "same") -> Symbol:
        return layers.Conv2D(filters, 1, padding=padding, use_bias=False, name=name)(x)

    if for_timm:
        x = padded(adapted(x, "tf"), 3, "Conv1_pad", for_timm)
    padding = "valid" if for_timm else "same"
    x = layers.Conv2D(_width(32 * alpha), 3, 2, padding, use_bias=False, name="Conv1")(x)
    x = layers.ReLU(6.0, name="Conv1_relu")(normalize(x, "bn_Conv1"))

    # A block widens, filters each channel, narrows, and adds its input if that fits.
    for number, (stage, at) in enumerate(BLOCKS):
        stride, out = 1 if at else STAGES[stage][1], _width(int(STAGES[stage][2] * alpha))
        start, name = x, f"block_{number}_" if number else "expanded_conv_"
        if number:
            x = normalize(pointwise(x, 6 * x.shape[3], f"{name}expand"), f"{name}expand_BN")
            x = layers.ReLU(6.0, name=f"{name}expand_relu")(x)
        if stride > 1:
            x = padded(x, 3, f"{name}pad", for_timm)
        padding = "valid" if stride > 1 else "same"
        x = layers.DepthwiseConv2D(3, stride, padding, use_bias=False, name=f"{name}depthwise")(x)
        x = layers.ReLU(6.0, name=f"{name}depthwise_relu")(normalize(x, f"{name}depthwise_BN"))
        x = normalize(pointwise(x, out, f"{name}project"), f"{name}project_BN")
        if stride == 1 and start.shape[3] == out:
            x = layers.add([start, x], name=f"{name}add")

    x = pointwise(x, _width(1280 * max(alpha, 1)), "Conv_1", "valid")
    return layers.ReLU(6.0, name="out_relu")(normalize(x, "Conv_1_bn"))


def _width(channels: float) -> int:
    """The nearest multiple of 8, or the next one if that would lose more than a tenth."""
    nearest = max(8, int(channels + 4) // 8 * 8)
    return nearest + 8 * (nearest < 0.9 * channels)


_OUTSIDE = {
    "Conv1": "conv_stem",
    "bn_Conv1": "bn1",
    "expanded_conv_depthwise": "blocks.0.0.conv_dw",
    "expanded_conv_depthwise_BN": "blocks.0.0.bn1",
    "expanded_conv_project": "blocks.0.0.conv_pw",
    "expanded_conv_project_BN": "blocks.0.0.bn2",
    "Conv_1": "conv_head",
    "Conv_1_bn": "bn2",
    "predictions": "classifier",
}
_IN_BLOCK = {
    "expand": "conv_pw",
    "expand_BN": "bn1",
    "depthwise": "conv_dw",
    "depthwise_BN": "bn2",
    "project": "conv_pwl",
    "project_BN": "bn3",
}


def _timm_name(name: str) -> str:
    if name in _OUTSIDE:
        return _OUTSIDE[name]
    _, number, part = name.split("_", 2)
    return "blocks.{}.{}.{}".format(*BLOCKS[int(number)], _IN_BLOCK[part])


IMAGENET = Pretrained(
    "MobileNetV2",
    HubFile(  # by Ross Wightman, Apache 2.0
        "timm/mobilenetv2_100.ra_in1k",
        revision="5afa12513b048c79b9147a5d210e9bdc50035481",
        sha256="55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
        megabytes=14,
    ),
    _timm_name,
    top=r"classifier\..*",
)
