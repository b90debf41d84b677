"""A minidl model as a PyTorch module, made the way that a careful PyTorch user would write it.

Tensors are channels-last, activations work in place, padding belongs to the convolution, and a
frozen batch norm is folded into the frozen convolution before it.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from minidl import layers
from minidl.graph.backprop import Instruction
from minidl.layers.augmentation import Augmentation
from minidl.layers.convolution_base import Convolution
from minidl.layers.window import Margins

Operation = Callable[..., Tensor]


class Twin(nn.Module):
    """Takes float pixels (batch, channels, height, width). For `logits`, the last activation goes.

    Keras's stride-2 padding is one wider after the image than before it, which costs PyTorch a
    copy. Unless the twin is to be `exact` it pads both sides alike: the same shapes and work.
    """

    def __init__(self, model: Any, training: bool, logits: bool, exact: bool = False) -> None:
        super().__init__()
        program = model.lower([model.input_shape], training)
        steps = program.instructions[:-1] if logits else program.instructions
        self.source, self.result = program.inputs[0], steps[-1].output
        self.calls: dict[Any, tuple[Any, tuple[Any, ...]]] = {}
        readers = Counter(value for step in steps for value in step.inputs)
        borders: dict[Any, Margins] = {}
        for step in steps:
            layer: Any = step.layer
            inputs = step.inputs
            alone = readers[inputs[0]] == 1
            before, earlier = self.calls.get(inputs[0], (nn.Identity(), ()))
            if isinstance(layer, layers.Conv2DTranspose):
                operation: Any = _transposed(layer, layer.window.margins(step.output.shape), exact)
            elif isinstance(layer, Convolution):
                margins = layer.window.margins(inputs[0].shape)
                if alone and inputs[0] in borders and layer.padding == "valid":
                    margins, inputs = borders[inputs[0]], self.calls.pop(inputs[0])[1]
                operation = _convolution(layer, margins, exact)
            else:
                operation = _operation(step, alone, exact)
            if isinstance(layer, layers.ZeroPadding2D):
                borders[step.output] = layer.padding
            if isinstance(operation, nn.Module):
                operation.requires_grad_(training and layer.trainable)
            if alone and _foldable(before, operation):
                del self.calls[inputs[0]]
                operation, inputs = nn.utils.fuse_conv_bn_eval(before.eval(), operation), earlier
            self.calls[step.output] = operation, inputs
        self.last_reader = {one: made for made, (_, read) in self.calls.items() for one in read}
        self.parts = nn.ModuleList(op for op, _ in self.calls.values() if isinstance(op, nn.Module))
        self.parts.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, x: Tensor) -> Tensor:
        values = {self.source: x}
        for output, (operation, inputs) in self.calls.items():
            values[output] = operation(
                *[values.pop(v) if self.last_reader[v] is output else values[v] for v in inputs]
            )
        return values[self.result]


def check(model: Any, images: np.ndarray, twin: nn.Module | None = None) -> None:
    """Raise unless the twin's logits are those of the model's NumPy layers."""
    program = model.lower([model.input_shape], training=False)
    logits = program.instructions[-1].inputs[0]
    twin = twin or Twin(model, training=False, logits=True, exact=True)
    wanted = replace(program, outputs=(logits,)).run([images.astype(np.float32)])[0][logits]
    error = np.linalg.norm(twin(as_input(images)).movedim(1, -1).numpy() - wanted) / np.linalg.norm(
        wanted
    )
    if not error < 1e-3:
        raise ValueError(f"The PyTorch twin of {model!r} differs from it by {error:.1e}.")


def as_input(images: np.ndarray) -> Tensor:
    """(batch, height, width, channels) arrays are channels-last tensors already."""
    return torch.from_numpy(images).permute(0, 3, 1, 2).float()


def _foldable(before: Any, after: Any) -> bool:
    return (
        isinstance(before, nn.Conv2d)
        and isinstance(after, nn.BatchNorm2d)
        and not (after.training or after.weight.requires_grad or before.weight.requires_grad)
    )


def filled(module: nn.Module, *values: np.ndarray) -> nn.Module:
    for tensor, value in zip(module.state_dict().values(), values, strict=False):
        tensor.copy_(torch.from_numpy(value))
    return module


def _convolution(layer: Convolution, margins: Margins, exact: bool) -> nn.Module:
    kernel, *bias = layer.get_weights()
    inputs, outputs = kernel.shape[2], layer.output_channels
    groups = inputs if isinstance(layer, layers.DepthwiseConv2D) else 1
    kernel = kernel.reshape(*layer.kernel_size, inputs // groups, outputs).transpose(3, 2, 0, 1)
    padding: Any = 0 if exact else tuple(map(max, margins))
    module = nn.Conv2d(
        inputs, outputs, layer.kernel_size, layer.strides, padding, 1, groups, layer.use_bias
    )
    if exact:
        module.register_forward_pre_hook(lambda _, x: _pad(x[0], margins))
    return filled(module, kernel, *bias)


def _transposed(layer: layers.Conv2DTranspose, margins: Margins, exact: bool) -> nn.Module:
    kernel, *bias = layer.get_weights()
    padding: Any = 0 if exact else tuple(map(max, margins))
    extra: Any = 0 if exact else tuple(after - before for before, after in margins)
    sizes = kernel.shape[3], layer.filters, layer.kernel_size, layer.strides
    module = nn.ConvTranspose2d(*sizes, padding, extra, bias=layer.use_bias)
    if exact:
        inward = tuple((-before, -after) for before, after in margins)
        module.register_forward_hook(lambda _, x, y: _pad(y, inward))
    return filled(module, kernel.transpose(3, 2, 0, 1), *bias)


def _pad(x: Tensor, margins: Margins, fill: float = 0) -> Tensor:
    return functional.pad(x, (*margins[1], *margins[0]), value=fill)


def _affine(scale: Any, offset: Any) -> Operation:
    a, b = (torch.tensor(np.reshape(v, (-1, 1, 1)), dtype=torch.float32) for v in (scale, offset))
    return (lambda x: (x * a).add_(b)) if b.any() else (lambda x: x * a)


def scaling(layer: Any) -> Operation:
    """Rescaling or Normalization."""
    if isinstance(layer, layers.Rescaling):
        return _affine(layer.scale, layer.offset)
    mean, deviation = layer.statistics(np.float32)
    return _affine(1 / deviation, -mean / deviation)


def _operation(step: Instruction, in_place: bool, exact: bool) -> Operation:
    layer: Any = step.layer
    match layer:
        case layers.Dense():
            kernel, *bias = layer.get_weights()
            return filled(nn.Linear(len(kernel), layer.units, layer.use_bias), kernel.T, *bias)
        case layers.BatchNormalization():
            kind = nn.BatchNorm2d if len(step.output.shape) == 4 else nn.BatchNorm1d
            module = kind(layer.channels, layer.epsilon, 1 - layer.momentum)
            return filled(module, *layer.get_weights()).train(layer.uses_batch(step.training))
        case layers.Activation():
            by_name: dict[str, Operation] = {
                "relu": nn.ReLU(in_place),
                "silu": nn.SiLU(in_place),
                "tanh": torch.tanh_ if in_place else torch.tanh,
                "elu": nn.ELU(inplace=in_place),
                "sigmoid": torch.sigmoid,
                "softmax": nn.Softmax(1),
            }
            return by_name[layer.activation]
        case layers.ReLU(negative_slope=0):
            top = layer.max_value
            return nn.ReLU(in_place) if top is None else nn.Hardtanh(0, top, in_place)
        case layers.MaxPooling2D(padding="valid"):
            return nn.MaxPool2d(layer.pool_size, layer.strides)
        case layers.MaxPooling2D():
            margins = layer.window.margins(step.inputs[0].shape)
            padding: Any = 0 if exact else tuple(map(max, margins))
            pool = nn.MaxPool2d(layer.pool_size, layer.strides, padding)
            return (lambda x: pool(_pad(x, margins, -np.inf))) if exact else pool
        case layers.LeakyReLU():
            return nn.LeakyReLU(layer.negative_slope, in_place)
        case layers.UpSampling2D(interpolation="nearest"):
            return nn.Upsample(scale_factor=layer.size)
        case layers.Concatenate(axis=-1):
            return lambda *parts: torch.cat(parts, 1)
        case layers.AveragePooling2D(padding="valid"):
            return nn.AvgPool2d(layer.pool_size, layer.strides)
        case layers.GlobalAveragePooling2D():
            return lambda x: functional.adaptive_avg_pool2d(x, 1).flatten(
                3 if layer.keepdims else 1
            )
        case layers.Flatten():
            return lambda x: x.permute(0, 2, 3, 1).flatten(1)
        case layers.Reshape(target_shape=(1, 1, _)):
            return lambda x: x[:, :, None, None]
        case layers.Reshape(target_shape=(_, _, _)):
            return lambda x: x.reshape(-1, *layer.target_shape).permute(0, 3, 1, 2)
        case layers.ZeroPadding2D():
            return lambda x: _pad(x, layer.padding)
        case layers.Add():
            return Tensor.add_ if in_place else torch.add
        case layers.Multiply():
            return torch.mul
        case layers.Rescaling() | layers.Normalization():
            return scaling(layer)
        case layers.Dropout() | Augmentation() if not step.training:
            return lambda x: x
        case layers.Dropout(noise_shape=None):
            return nn.Dropout(layer.rate)
        case layers.Dropout(noise_shape=(None, 1, 1, 1)):
            return lambda x: x * functional.dropout(torch.ones(len(x), 1, 1, 1), layer.rate)
        case Augmentation():
            return lambda x: augment(layer, x, layer.draw(len(x)))
    raise ValueError(f"The PyTorch twin has no rule for {layer!r}.")


def augment(layer: Augmentation, x: Tensor, drawn: np.ndarray) -> Tensor:
    """`layer.apply` on a whole batch of square images, with a different draw for each."""
    each = torch.tensor(drawn, dtype=torch.float32).reshape(len(x), -1, 1, 1)
    match layer:
        case layers.RandomFlip(mode="horizontal"):
            return torch.where(each[:, 1:] > 0, x.flip(3), x)
        case layers.RandomRotation() | layers.RandomZoom():
            maps = layer.maps(drawn, x.permute(0, 2, 3, 1).shape)[:, ::-1][:, :, [1, 0, 2]]
            grid = functional.affine_grid(torch.tensor(maps).float(), list(x.shape), False)
            moved = functional.grid_sample(x, grid, "bilinear", "reflection", False)
            return moved.contiguous(memory_format=torch.channels_last)
        case layers.RandomBrightness():
            return (x + each * 255).clamp_(0, 255)
        case layers.RandomContrast():
            return (x * each).add_(x.mean((2, 3), keepdim=True) * (1 - each)).clamp_(0, 255)
    raise ValueError(f"The PyTorch twin has no rule for {layer!r}.")
