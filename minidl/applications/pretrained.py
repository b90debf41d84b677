"""ImageNet weights for EfficientNetB0: Ross Wightman's `efficientnet_b0.ra_in1k` (Apache 2.0)."""

import hashlib
import re
from pathlib import Path

import numpy as np

from minidl.layer import Weight
from minidl.training.model import Model

REPOSITORY, FILE = "timm/efficientnet_b0.ra_in1k", "model.safetensors"
REVISION = "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a"
SHA256 = "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd"
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of ImageNet's pixels, in 0–1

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
_WEIGHTS = {
    "kernel": "weight",
    "bias": "bias",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


def download() -> str:
    """The path of the checked file. Once it is cached, the fixed revision needs no network."""
    from huggingface_hub import hf_hub_download

    try:
        path = hf_hub_download(REPOSITORY, FILE, revision=REVISION)
    except Exception as error:  # the errors of its HTTP client share no narrower class
        raise OSError(
            f"The ImageNet weights could not be downloaded ({type(error).__name__}). Connect to "
            f"the internet once, or get {FILE} (21 MB) from {REPOSITORY} on Hugging Face and pass "
            f'its path: weights="{FILE}" in Python, or --weights {FILE} in a command.'
        ) from error
    with Path(path).open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != SHA256:
        raise OSError(
            f"The ImageNet weights are damaged: their SHA-256 is {found}, not {SHA256}. Delete "
            f"{Path(path).resolve()}, and they will be downloaded again."
        )
    return path


def load(model: Model, path: str) -> None:
    """Fill an EfficientNetB0 from timm's tensors. Each must be there, and fit, and be used."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    if not Path(path).is_file():
        raise FileNotFoundError(
            f'There is no weights file {path}. Pass "imagenet", None, or the path of {FILE}.'
        )
    try:
        tensors = load_file(path)
    except (SafetensorError, TypeError) as error:
        raise ValueError(f"{path} is not a whole .safetensors file of floats: {error}.") from error

    first = [layer.name for layer in model.layers].index("stem_conv_pad")
    for layer in model.layers[first:]:
        values = []
        for weight in layer.weights:
            name = f"{_timm_name(layer.name)}.{_WEIGHTS[weight.name]}"
            if name not in tensors:
                raise ValueError(f"{path} lacks the tensor {name}, for {layer!r}.")
            axes = _axes(weight, depthwise=layer.name.endswith("dwconv"))
            tensor, shape = tensors.pop(name), tuple(weight.shape[a] for a in np.argsort(axes))
            if tensor.shape != shape:
                raise ValueError(f"In {path}, {name} has shape {tensor.shape}, not {shape}.")
            values.append(tensor.transpose(axes))
        layer.set_weights(values)
    needless = re.compile(r"classifier\.(weight|bias)|.*bn\d\.num_batches_tracked")
    if extra := sorted(name for name in tensors if not needless.fullmatch(name)):
        raise ValueError(f"{path} has tensors that EfficientNetB0 lacks: {', '.join(extra[:5])}.")


def _timm_name(name: str) -> str:
    if not (block := re.fullmatch(r"block(\d)(\w)_(\w+)", name)):
        return _OUTSIDE[name]
    stage, letter, part = block.groups()
    parts = _IN_FIRST_BLOCK if stage == "1" else _IN_BLOCK
    return f"blocks.{int(stage) - 1}.{'abcd'.index(letter)}.{parts[part]}"


def _axes(weight: Weight, depthwise: bool) -> tuple[int, ...]:
    """The transposition from PyTorch's (out, in, rows, columns) to (rows, columns, in, out)."""
    if depthwise:
        return (2, 3, 0, 1)
    return {1: (0,), 2: (1, 0), 4: (2, 3, 1, 0)}[len(weight.shape)]
