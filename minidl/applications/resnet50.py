"""ResNet50, with Keras's arguments and layer names."""

from minidl import layers
from minidl.applications.hub import HubFile
from minidl.applications.imagenet_utils import decode_predictions, preprocess_input
from minidl.applications.pretrained import Pretrained, adapted, padded, pooled
from minidl.layer import Shape, Symbol
from minidl.support.files import PathLike
from minidl.training.model import Model

__all__ = ["ResNet50", "decode_predictions", "preprocess_input"]

# For each stage: blocks, stride of the first block, channels inside a block.
STAGES = ((3, 1, 64), (4, 2, 128), (6, 2, 256), (3, 2, 512))


def ResNet50(
    include_top: bool = True,
    weights: PathLike | None = "imagenet",
    input_tensor: Symbol | None = None,
    input_shape: Shape | None = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: str | None = "softmax",
    name: str = "resnet50",
) -> Model:
    """The model, for images from `preprocess_input`. Without the top it gives 2048 feature maps."""

    def lay_out(x: Symbol, for_timm: bool) -> Symbol:
        x = pooled(_features(x, for_timm), pooling, include_top)
        if include_top:
            x = layers.Dense(classes, classifier_activation, name="predictions")(x)
        return x

    return IMAGENET.model(lay_out, include_top, weights, input_tensor, input_shape, classes, name)


def _features(x: Symbol, for_timm: bool) -> Symbol:
    def convolve(x: Symbol, filters: int, kernel: int, stride: int, name: str) -> Symbol:
        """A convolution, then batch norm. timm has no bias where batch norm would remove it."""
        if kernel > 1 and stride > 1:
            x = padded(x, kernel, f"{name}_pad", for_timm=True)
        padding = "same" if kernel > 1 and stride == 1 else "valid"
        x = layers.Conv2D(
            filters, kernel, stride, padding, use_bias=not for_timm, name=f"{name}_conv"
        )(x)
        epsilon = 1e-5 if for_timm else 1.001e-5
        return layers.BatchNormalization(axis=3, epsilon=epsilon, name=f"{name}_bn")(x)

    def relu(x: Symbol, name: str) -> Symbol:
        return layers.Activation("relu", name=name)(x)

    x = relu(convolve(adapted(x, "caffe") if for_timm else x, 64, 7, 2, "conv1"), "conv1_relu")
    x = layers.MaxPooling2D(3, 2, name="pool1_pool")(layers.ZeroPadding2D(1, name="pool1_pad")(x))

    # A block narrows, filters, widens, and adds its input.
    for stage, (blocks, first_stride, narrow) in enumerate(STAGES, 2):
        for block in range(1, blocks + 1):
            name, stride = f"conv{stage}_block{block}", first_stride if block == 1 else 1
            shortcut = convolve(x, 4 * narrow, 1, stride, f"{name}_0") if block == 1 else x
            early, late = (1, stride) if for_timm else (stride, 1)  # which convolution strides
            x = relu(convolve(x, narrow, 1, early, f"{name}_1"), f"{name}_1_relu")
            x = relu(convolve(x, narrow, 3, late, f"{name}_2"), f"{name}_2_relu")
            x = convolve(x, 4 * narrow, 1, 1, f"{name}_3")
            x = relu(layers.add([shortcut, x], name=f"{name}_add"), f"{name}_out")
    return x


def _timm_name(name: str) -> str:
    if not name.startswith(("conv2", "conv3", "conv4", "conv5")):
        return {"conv1_conv": "conv1", "conv1_bn": "bn1", "predictions": "fc"}[name]
    stage, block, number, kind = name.split("_")
    part = f"downsample.{int(kind == 'bn')}" if number == "0" else f"{kind}{number}"
    return f"layer{int(stage[-1]) - 1}.{int(block[-1]) - 1}.{part}"


IMAGENET = Pretrained(
    "ResNet50",
    HubFile(  # by Ross Wightman, Apache 2.0
        "timm/resnet50.a1_in1k",
        revision="767268603ca0cb0bfe326fa87277f19c419566ef",
        sha256="773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        megabytes=102,
    ),
    _timm_name,
    top=r"fc\..*",
)
