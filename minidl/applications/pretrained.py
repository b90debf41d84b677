"""What the ImageNet models share: Keras's arguments, and filling the layers with timm's weights.

timm's weights were trained in PyTorch, on graphs that differ a little from Keras's: in padding, in
ε, and in the scale of the pixels. So each model has two layouts. With "imagenet" or a
`.safetensors` file it has timm's, and otherwise exactly Keras's.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from minidl import layers
from minidl.applications.hub import HubFile, Tensors
from minidl.applications.imagenet_utils import MODES
from minidl.formats.weights import blank_weights
from minidl.layer import Layer, Shape, Symbol
from minidl.support.arguments import one_of
from minidl.support.files import PathLike
from minidl.training.model import Model

_TIMM_WEIGHTS = {
    "kernel": "weight",
    "bias": "bias",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}


@dataclass(frozen=True)
class Pretrained:
    """Where a model's ImageNet weights are, and what timm calls its layers."""

    title: str
    file: HubFile
    timm_name: Callable[[str], str]  # from Keras's name for a layer
    top: str  # a pattern for the tensors that a model without its top has no use for

    def model(
        self,
        lay_out: Callable[[Symbol, bool], Symbol],
        include_top: bool,
        weights: PathLike | None,
        input_tensor: Symbol | None,
        input_shape: Shape | None,
        classes: int,
        name: str,
    ) -> Model:
        """Check the arguments, call `lay_out(images, for_timm)`, and load the weights."""
        if weights == "imagenet" and include_top and classes != 1000:
            raise ValueError(
                f"The ImageNet top has 1000 classes; got classes={classes}. Pass "
                "include_top=False, and add a Dense layer of your own."
            )
        size = 224 if include_top else None
        x = layers.Input(input_shape or (size, size, 3)) if input_tensor is None else input_tensor
        if input_shape and tuple(input_shape) != x.shape[1:]:
            raise ValueError(f"input_shape is {input_shape}, but input_tensor has {x.shape[1:]}.")
        for_timm = weights is not None and not str(weights).endswith((".h5", ".hdf5", ".keras"))
        if len(x.shape) != 4 or (for_timm and x.shape[3] != 3):
            raise ValueError(f"{self.title} takes images of (height, width, 3); got {x.shape[1:]}.")

        before = _upstream(x)
        with nullcontext() if weights is None else blank_weights():
            end = lay_out(x, for_timm)
        model = Model([one for one in before if not (one.node and one.node.inputs)], end, name=name)
        if for_timm:
            tensors = Tensors(self.file.download() if weights == "imagenet" else str(weights))
            callers = {one.node.layer for one in before if one.node}
            for layer in model.layers:
                if layer not in callers and layer.trainable_variables:
                    self._fill(layer, tensors)
            tensors.check_all_taken(self.title, rf"{self.top}|.*\.num_batches_tracked")
        elif weights is not None:
            model.load_weights(weights)
        return model

    def _fill(self, layer: Layer, tensors: Tensors) -> None:
        """PyTorch's kernels are (out, in, rows, columns), and ours (rows, columns, in, out)."""
        for weight in layer.weights:
            name = f"{self.timm_name(layer.name)}.{_TIMM_WEIGHTS[weight.name]}"
            shape, axes = weight.shape, {1: (0,), 2: (1, 0), 4: (2, 3, 1, 0)}[len(weight.shape)]
            if isinstance(layer, layers.DepthwiseConv2D):
                axes = (2, 3, 0, 1)
            elif name.startswith("pre_logits") and len(shape) == 2:
                # timm has VGG's dense layers as convolutions that cover all of their input.
                side = 7 if layer.name == "fc1" else 1
                shape, axes = (side, side, shape[0] // side**2, shape[1]), (2, 3, 1, 0)
            tensor = tensors.take(name, tuple(shape[axis] for axis in np.argsort(axes)))
            weight.assign(tensor.transpose(axes).reshape(weight.shape))


def adapted(x: Symbol, mode: str) -> Symbol:
    """Turn what Keras's `preprocess_input` gives in this mode into the pixels that timm trained on.

    Reordering, scaling and shifting channels is a 1×1 convolution, which never trains. It cannot be
    merged into the next one, which must pad with zeros that mean the average colour. As a layer
    with weights, it also makes either library refuse the weights of one layout for the other.
    """
    (step, scale, offset), (_, new_scale, new_offset) = MODES[mode], MODES["torch"]
    kernel = np.eye(3)[::step] * new_scale / scale
    adapter = layers.Conv2D(3, 1, name="input_adapter")
    x = adapter(x)
    adapter.set_weights([kernel[None, None], new_offset - np.broadcast_to(offset, 3) @ kernel])
    for weight in adapter.weights:
        weight.trainable = False
    return x


def padded(x: Symbol, kernel: int, name: str, for_timm: bool) -> Symbol:
    """The border for a stride of 2. Keras leaves one row and column out of an even size."""
    half = kernel // 2
    sides = [(half if for_timm or (n or 0) % 2 else half - 1, half) for n in x.shape[1:3]]
    return layers.ZeroPadding2D(sides, name=name)(x)


def pooled(x: Symbol, pooling: str | None, include_top: bool, named: bool = True) -> Symbol:
    """The mean or the maximum of each feature map, or the maps themselves. A top takes the mean."""
    one_of("pooling", pooling, None, "avg", *(() if include_top else ("max",)))
    if include_top or pooling == "avg":
        return layers.GlobalAveragePooling2D(name="avg_pool" if named else None)(x)
    return layers.GlobalMaxPooling2D(name="max_pool" if named else None)(x) if pooling else x


def _upstream(symbol: Symbol) -> list[Symbol]:
    """`symbol`, and all that it is computed from."""
    found = [symbol]
    for one in found:  # the list grows as it is read
        found += [before for before in (one.node.inputs if one.node else ()) if before not in found]
    return found
