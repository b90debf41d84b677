"""PyTorch's side: a bare loop over batches that are already in memory, with fused Adam."""

import itertools
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

import minidl
from parity.bench import networks
from parity.bench.timing import LEARNING_RATE, Run, batches_for, pictures, repeating
from parity.bench.transformer_twin import TransformerTwin
from parity.bench.twin import Twin, as_input, check

torch.set_flush_denormal(True)


def train(folder: Path, network: str, batch: int) -> Run:
    """Forward, backward and update."""
    model, twin = _twins(folder, network, training=True)
    learning = [weight for weight in twin.parameters() if weight.requires_grad]
    if sum(map(torch.numel, learning)) != sum(w.value.size for w in model.trainable_variables):
        raise ValueError(f"The PyTorch twin of {network} does not train the same weights.")
    optimizer = torch.optim.Adam(learning, LEARNING_RATE, fused=True)
    images, labels = batches_for(model, batch)
    binary = model.output_shape[-1] == 1
    loss: Any = functional.binary_cross_entropy_with_logits if binary else functional.cross_entropy
    targets = torch.tensor(labels[:, :, None]).float() if binary else torch.tensor(labels).long()
    batches = itertools.cycle(zip(images, targets, strict=True))

    def step() -> None:
        x, y = next(batches)
        optimizer.zero_grad()
        loss(twin(as_input(x)), y).backward()
        optimizer.step()

    return repeating(step)


def predict(folder: Path, network: str, batch: int, compiled: bool = False) -> Run:
    """A batch under `inference_mode`; through `torch.compile` if `compiled`."""
    model, twin = _twins(folder, network, training=False)
    call = torch.compile(twin, dynamic=False) if compiled else twin
    batches = itertools.cycle(batches_for(model, batch)[0])
    return torch.inference_mode()(repeating(lambda: call(as_input(next(batches))).numpy()))


def augment(folder: Path) -> Run:
    """A batch through the transfer model's augmentation, with a different draw for each image."""
    model = networks.augmentation(minidl)
    twin, images = Twin(model, training=True, logits=False), pictures(32, model.input_shape[1:])
    return torch.inference_mode()(repeating(lambda: twin(as_input(images))))


def export(folder: Path, network: str, target: str) -> None:
    """Write the twin as ONNX. This graph is the channels-first one that ONNX Runtime does best."""
    model, twin = _twins(folder, network, training=False)
    example = as_input(batches_for(model, 1)[0][0])
    torch.onnx.export(
        twin, (example,), target, input_names=["x"], dynamic_axes={"x": {0: "batch"}}, dynamo=False
    )


def _twins(folder: Path, network: str, training: bool) -> tuple[Any, torch.nn.Module]:
    model = networks.build(minidl, network, folder)
    images = batches_for(model, 1)[0][0]
    if any(isinstance(layer, minidl.layers.MultiHeadAttention) for layer in model.layers):
        check(model, images, TransformerTwin(model, logits=True).requires_grad_(False))
        return model, TransformerTwin(model, logits=training).requires_grad_(training)
    check(model, images)
    return model, Twin(model, training, logits=training)
