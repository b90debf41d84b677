"""VGG16, with Keras's arguments and layer names."""

from minidl import layers
from minidl.applications.hub import HubFile
from minidl.applications.imagenet_utils import decode_predictions, preprocess_input
from minidl.applications.pretrained import Pretrained, adapted, pooled
from minidl.layer import Shape, Symbol
from minidl.support.files import PathLike
from minidl.training.model import Model

__all__ = ["VGG16", "decode_predictions", "preprocess_input"]

# For each block: convolutions, and their channels. Pooling ends it.
BLOCKS = ((2, 64), (2, 128), (3, 256), (3, 512), (3, 512))


def VGG16(
    include_top: bool = True,
    weights: PathLike | None = "imagenet",
    input_tensor: Symbol | None = None,
    input_shape: Shape | None = None,
    pooling: str | None = None,
    classes: int = 1000,
    classifier_activation: str | None = "softmax",
    name: str = "vgg16",
) -> Model:
    """The model, for images from `preprocess_input`. Without the top it gives 512 feature maps."""

    def lay_out(x: Symbol, for_timm: bool) -> Symbol:
        if for_timm and include_top and x.shape[1:3] != (224, 224):
            raise ValueError(
                f"The ImageNet top of VGG16 takes images of 224×224; got {x.shape[1:3]}. For "
                "another size, pass include_top=False."
            )
        x = adapted(x, "caffe") if for_timm else x
        for block, (convolutions, channels) in enumerate(BLOCKS, 1):
            for number in range(1, convolutions + 1):
                name = f"block{block}_conv{number}"
                x = layers.Conv2D(channels, 3, padding="same", activation="relu", name=name)(x)
            x = layers.MaxPooling2D(2, name=f"block{block}_pool")(x)
        if not include_top:
            return pooled(x, pooling, include_top, named=False)
        x = layers.Dense(4096, "relu", name="fc1")(layers.Flatten(name="flatten")(x))
        x = layers.Dense(4096, "relu", name="fc2")(x)
        return layers.Dense(classes, classifier_activation, name="predictions")(x)

    return IMAGENET.model(lay_out, include_top, weights, input_tensor, input_shape, classes, name)


def _timm_name(name: str) -> str:
    """timm numbers the convolutions, their activations and the poolings in one row."""
    if not name.startswith("block"):
        return "head.fc" if name == "predictions" else f"pre_logits.{name}"
    block, number = int(name[5]), int(name[-1])
    earlier = sum(2 * convolutions + 1 for convolutions, _ in BLOCKS[: block - 1])
    return f"features.{earlier + 2 * (number - 1)}"


IMAGENET = Pretrained(
    "VGG16",
    HubFile(  # trained for torchvision, BSD 3-Clause
        "timm/vgg16.tv_in1k",
        revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        sha256="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        megabytes=553,
    ),
    _timm_name,
    top=r"(pre_logits|head)\..*",
)
