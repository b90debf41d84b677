"""The published weights of DINOv2Small: Meta AI's `facebook/dinov2-small` (Apache 2.0)."""

from pathlib import Path

import numpy as np

from minidl.applications.hub import HubFile, Tensors
from minidl.layer import Array
from minidl.support.files import PathLike
from minidl.training.model import Model

FILE = HubFile(
    "facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    megabytes=88,
)
_CLASS_TOKEN = "embeddings.cls_token"
_GRID = 37  # the patches along each side of the images that the positions were learnt on


def are_in(path: PathLike) -> bool:
    """Whether this is a file of DINOv2's weights, rather than of another model's."""
    return Path(path).suffix == ".safetensors" and _CLASS_TOKEN in Tensors(path)


def load(model: Model, weights: PathLike, blocks: int) -> None:
    """Fill the model from "pretrained" or from a file. PyTorch's kernels have outputs first."""
    tensors = Tensors(FILE.download() if weights == "pretrained" else weights)
    patches = model.get_layer("patches")
    _, rows, columns, width = patches.output.shape

    def norm(name: str) -> list[Array]:
        return [tensors.take(f"{name}.{part}", (width,)) for part in ("weight", "bias")]

    def dense(name: str, inputs: int, outputs: int, layer_scale: str = "") -> list[Array]:
        """LayerScale multiplies each output by a learnt factor, which the weights can do too."""
        kernel = tensors.take(f"{name}.weight", (outputs, inputs)).T
        bias = tensors.take(f"{name}.bias", (outputs,))
        if not layer_scale:
            return [kernel, bias]
        factors = tensors.take(f"{layer_scale}.lambda1", (outputs,))
        return [kernel * factors, bias * factors]

    def fill(name: str, values: list[Array]) -> None:
        layer = model.get_layer(name)
        pairs = zip(values, layer.weights, strict=True)
        layer.set_weights([value.reshape(weight.shape) for value, weight in pairs])

    at, side = "embeddings.patch_embeddings.projection", patches.weights[0].shape[0]
    kernel = tensors.take(f"{at}.weight", (width, 3, side, side))
    fill("patches", [kernel.transpose(2, 3, 1, 0), tensors.take(f"{at}.bias", (width,))])

    # The class token is the same for every image, so it is added to the vector of its place.
    table = tensors.take("embeddings.position_embeddings", (1, 1 + _GRID**2, width))[0]
    first = table[:1] + tensors.take(_CLASS_TOKEN, (1, 1, width))[0]
    grid = table[1:].reshape(_GRID, _GRID, width)
    grid = _bicubic(columns) @ np.tensordot(_bicubic(rows), grid, axes=1)
    fill("positions", [np.vstack([first, grid.reshape(-1, width)])])

    for index in range(blocks):
        at, name = f"encoder.layer.{index}", f"block{index + 1}"
        attention = []
        for part in ("query", "key", "value"):
            attention += dense(f"{at}.attention.attention.{part}", width, width)
        attention += dense(f"{at}.attention.output.dense", width, width, f"{at}.layer_scale1")
        fill(f"{name}_attention_norm", norm(f"{at}.norm1"))
        fill(f"{name}_attention", attention)
        fill(f"{name}_mlp_norm", norm(f"{at}.norm2"))
        fill(f"{name}_expand", dense(f"{at}.mlp.fc1", width, 4 * width))
        fill(f"{name}_project", dense(f"{at}.mlp.fc2", 4 * width, width, f"{at}.layer_scale2"))
    fill("norm", norm("layernorm"))
    tensors.check_all_taken("DINOv2Small", needless=r"embeddings\.mask_token")


def _bicubic(size: int) -> Array:
    """The matrix (size, 37) that resamples one axis of the positions, as PyTorch's bicubic does."""
    centres = (np.arange(size)[:, None] + 0.5) * _GRID / size - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d, a = np.abs(centres - taps), -0.75
    shares = np.where(
        d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
    )
    matrix = np.zeros((size, _GRID), np.float32)
    np.add.at(matrix, (np.arange(size)[:, None], taps.clip(0, _GRID - 1)), shares)
    return matrix
