"""DINOv2Small, a vision transformer. It has no backward code of its own.

It cuts an image into patches and turns each into a vector, called a token. Twelve blocks then let
every token gather what it needs from all the others. Its weights were learnt from 142 million
images without labels (Oquab and others, 2023), and its outputs suit almost any kind of photo.
"""

from contextlib import nullcontext

from minidl import layers, ops
from minidl.applications import dinov2_weights
from minidl.formats.weights import blank_weights
from minidl.layer import Shape, Symbol
from minidl.support.arguments import one_of
from minidl.support.files import PathLike
from minidl.training.model import Model

PATCH, WIDTH, HEADS, BLOCKS = 14, 384, 6, 12
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of ImageNet's pixels, in 0–1


def tokens(image: Symbol) -> Symbol:
    """From (batch, height, width, 3) in 0–255 to (batch, 1 + patches, WIDTH)."""
    x = layers.Rescaling(1 / 255)(image)
    x = layers.Normalization(mean=MEAN, variance=[one**2 for one in DEVIATION])(x)
    x = layers.Conv2D(WIDTH, PATCH, strides=PATCH, name="patches")(x)  # one vector for each patch
    x = layers.Reshape((-1, WIDTH))(x)  # (batch, patches, WIDTH)

    # One more token goes in front: the class token. It shows no patch, and gathers the whole image.
    x = ops.pad(x, ((0, 0), (1, 0), (0, 0)))
    # Attention knows nothing of order, so each token is given a learnt vector for its place.
    places = ops.cumsum(ops.ones_like(x[:, :, 0]), axis=1) - 1  # 0, 1, 2... for each image
    x = x + layers.Embedding(x.shape[1], WIDTH, name="positions")(places)

    for number in range(1, BLOCKS + 1):
        x = block(x, f"block{number}_")
    return layers.LayerNormalization(epsilon=1e-6, name="norm")(x)


def block(x: Symbol, name: str) -> Symbol:
    """Tokens exchange information, then each is worked on alone. Both results are added to x."""
    y = layers.LayerNormalization(epsilon=1e-6, name=f"{name}attention_norm")(x)
    x = x + layers.MultiHeadAttention(HEADS, WIDTH // HEADS, name=f"{name}attention")(y, y)

    y = layers.LayerNormalization(epsilon=1e-6, name=f"{name}mlp_norm")(x)
    y = layers.Dense(4 * WIDTH, "gelu", name=f"{name}expand")(y)
    return x + layers.Dense(WIDTH, name=f"{name}project")(y)


def DINOv2Small(
    include_top: bool = False,
    weights: PathLike | None = "pretrained",
    *,
    input_shape: Shape | None = None,
    pooling: str | None = None,
    name: str = "dinov2_small",
) -> Model:
    """The model, for images in 0–255 whose sides are multiples of 14: by default (224, 224, 3).

    `weights` is "pretrained", None for random ones, or a file: the `.safetensors` of
    facebook/dinov2-small, or a `.weights.h5`. The output is the class token followed by a token for
    each patch, row by row. `pooling` "token" keeps only the first, and "avg" the mean of the rest.
    """
    one_of("pooling", pooling, None, "token", "avg")
    if include_top or weights == "imagenet":
        raise ValueError(
            "DINOv2 was trained without classes, so it has no top and no ImageNet weights. Pass "
            'include_top=False and weights="pretrained", and add a Dense layer of your own.'
        )
    *sides, channels = shape = tuple(input_shape or (224, 224, 3))
    if len(sides) != 2 or channels != 3 or not all(side and side % PATCH == 0 for side in sides):
        raise ValueError(
            f"DINOv2Small takes (height, width, 3), each side a multiple of {PATCH}, such as 112, "
            f"168 or 224; got {shape}."
        )
    image = layers.Input(shape)
    with nullcontext() if weights is None else blank_weights():
        x = tokens(image)
    if pooling == "token":
        x = x[:, 0]
    elif pooling == "avg":
        x = ops.mean(x[:, 1:], axis=1)
    model = Model(image, x, name=name)
    if str(weights).endswith((".weights.h5", ".keras")):
        model.load_weights(str(weights))
    elif weights is not None:
        dinov2_weights.load(model, weights, BLOCKS)
    return model
