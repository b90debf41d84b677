"""The table of compiled steps.

Each rule names a chain of layers and the step that computes the same thing. Types match exactly,
so a subclass is never bypassed, and whatever no rule matches stays NumPy.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from minidl import layers, losses, ops
from minidl.fast.kernels import crossentropy, sparse, updates
from minidl.fast.kernels.activations import ACTIVATING, CLIP, activation_of
from minidl.fast.kernels.rectifiers import rectifier_of
from minidl.fast.matching import Link, joining, maybe, one
from minidl.fast.steps.attention import Attend
from minidl.fast.steps.augmentation import Augment
from minidl.fast.steps.base import Compiled, Site
from minidl.fast.steps.convolution import Convolution, Depthwise, PooledConvolution
from minidl.fast.steps.elementwise import Activate, Cast, Drop, Gate, Rescale, Residual
from minidl.fast.steps.group_normalization import NormalizeGroups
from minidl.fast.steps.narrow import Narrow
from minidl.fast.steps.normalization import Normalize
from minidl.fast.steps.operations import Arithmetic, Einsum, MatrixProduct
from minidl.fast.steps.other_convolutions import DilatedDepthwise, Grouped, Transposed
from minidl.fast.steps.pooling import GlobalAverage, Pool
from minidl.fast.steps.rearranging import Border, Join, Resample
from minidl.fast.steps.rectifiers import LearntRectify, Rectify
from minidl.fast.steps.squeeze_excite import SqueezeExcite
from minidl.fast.steps.tokens import Contract, LookUp, NormalizeRows, Project, Reduce, Softmax
from minidl.fast.steps.winograd import PooledWinograd, Winograd
from minidl.layers.resizing import Crop
from minidl.layers.window import Window
from minidl.optimizers import SGD, Adam, AdamW, Nadam, RMSprop

Rule = tuple[list[Link], type[Compiled]]


def _is_clip(site: Site) -> bool:
    activation = activation_of(site.layer)
    return activation is not None and activation.kind == CLIP


def _is_frozen_on_one_pixel(site: Site) -> bool:
    return site.layer.kernel_size == site.shapes[0][1:3] == (1, 1) and not site.goes_backward


def _shares_leading_axes(site: Site) -> bool:
    shared = sorted(site.layer.shared_axes or ())
    return shared == list(range(1, len(shared) + 1))


def _reads_few_pixels(site: Site) -> bool:
    """A plain cut is a copy already, and antialiasing is quicker one axis at a time."""
    layer, shape = site.layer, site.shapes[0]
    if len(shape) != 4 or not all(shape[1:]) or layer.fill_value or layer.antialias:
        return False
    return not (isinstance(layer, Crop) and layer.cuts(shape, site.training))


def _is_gated(site: Site) -> bool:
    if len(site.shapes) != 2 or len(site.output_shape) != 4:
        return False
    return set(site.shapes) == {site.output_shape, (None, 1, 1, site.output_shape[3])}


def _is_softmax_of_rows(site: Site) -> bool:
    rank = len(site.output_shape)
    if rank < 2:
        return False
    if site.is_operation:
        return site.layer.argument("axis") in (-1, rank - 1)
    return site.layer.activation == "softmax"


PADDING = one(layers.ZeroPadding2D)
ACTIVATION = one(*ACTIVATING, when=lambda site: activation_of(site.layer))
CLIPPING = one(*ACTIVATING, when=_is_clip)
# A step that goes backward keeps only its output, which shows the slope of a clip but of no other.
LAST_ACTIVATION = replace(
    ACTIVATION, condition=lambda s: _is_clip(s) if s.needs_dx else activation_of(s.layer)
)
FIXED_NORM = one(
    layers.BatchNormalization,
    when=lambda s: not (s.layer.uses_batch(s.training) or s.goes_backward),
)
HALVING = one(
    layers.MaxPooling2D,
    when=lambda s: (
        s.layer.window == Window((2, 2), (2, 2), s.layer.padding)
        and s.layer.window.margins(s.shapes[0]) == ((0, 0), (0, 0))
    ),
)
SHORT_CONV = one(layers.Conv2D, when=lambda s: s.layer.kernel_size[0] <= sparse.TALLEST)
DEPTHWISE = one(layers.DepthwiseConv2D, when=lambda s: s.layer.depth_multiplier == 1)
# Outside images a mean can dwarf its deviation, as with dates, and has to be subtracted first.
SCALING = one(
    layers.Rescaling,
    layers.Normalization,
    when=lambda site: type(site.layer) is not layers.Normalization or len(site.output_shape) == 4,
)
GEOMETRIC = (
    layers.RandomFlip,
    layers.RandomRotation,
    layers.RandomZoom,
    layers.RandomTranslation,
    layers.RandomShear,
)
TONAL = layers.RandomBrightness, layers.RandomContrast
AUGMENTING = one(*GEOMETRIC, *TONAL, when=lambda site: site.training and not site.needs_dx)
NORM, MAX_POOL = one(layers.BatchNormalization), one(layers.MaxPooling2D)
POOLS = layers.MaxPooling2D, layers.AveragePooling2D
SQUEEZE = one(layers.GlobalAveragePooling2D, when=lambda site: not site.goes_backward)
ONE_PIXEL = one(layers.Conv2D, when=_is_frozen_on_one_pixel)
GATE = one(layers.Multiply, when=_is_gated)
PLAIN_ADD = one(layers.Add, ops.add, when=lambda site: site.shapes == (site.output_shape,) * 2)
DILATED = replace(one(layers.Conv2D), dilated=True)
DILATED_DEPTHWISE = replace(DEPTHWISE, dilated=True)
TRANSPOSED = replace(one(layers.Conv2DTranspose), dilated=True)
RECTIFIER = one(
    layers.Activation,
    layers.ReLU,
    layers.LeakyReLU,
    layers.ELU,
    when=lambda site: rectifier_of(site.layer),
)
RESIZING = layers.UpSampling2D, layers.Resizing, layers.CenterCrop, layers.RandomCrop
RESAMPLING = one(*RESIZING, when=_reads_few_pixels)
SOFTMAX = one(layers.Softmax, layers.Activation, ops.softmax, when=_is_softmax_of_rows)
DROPOUT = one(layers.Dropout, when=lambda site: site.training)
MASKED_SOFTMAX = [maybe(joining(one(ops.where))), SOFTMAX, maybe(joining(one(ops.multiply)))]
ATTENTION = [
    one(ops.einsum),
    one(ops.divide),
    *MASKED_SOFTMAX,
    maybe(DROPOUT),
    joining(one(ops.einsum)),
]

# For autoencoders and segmenters
TEXTBOOK_RULES: list[Rule] = [
    ([maybe(PADDING), DILATED, maybe(FIXED_NORM), maybe(LAST_ACTIVATION)], Convolution),
    ([DILATED_DEPTHWISE, maybe(FIXED_NORM), maybe(LAST_ACTIVATION)], DilatedDepthwise),
    ([replace(DILATED, grouped=True)], Grouped),
    ([TRANSPOSED, maybe(FIXED_NORM), maybe(LAST_ACTIVATION)], Transposed),
    ([one(layers.GroupNormalization)], NormalizeGroups),
    ([RECTIFIER], Rectify),
    ([one(layers.PReLU, when=_shares_leading_axes)], LearntRectify),
    ([RESAMPLING], Resample),
    ([one(layers.Cropping2D, layers.ZeroPadding2D)], Border),
    ([one(layers.Concatenate)], Join),
]
TRANSFORMER_RULES: list[Rule] = [
    (ATTENTION, Attend),
    ([one(layers.EinsumDense), maybe(LAST_ACTIVATION)], Project),
    ([one(layers.EinsumDense)], Contract),
    ([one(layers.LayerNormalization)], NormalizeRows),
    ([SOFTMAX], Softmax),
    ([one(layers.Embedding, any_inputs=True)], LookUp),
    ([one(layers.GlobalAveragePooling1D, ops.mean, ops.sum)], Reduce),
    ([one(ops.add, ops.subtract, ops.multiply, ops.divide, any_inputs=True)], Arithmetic),
    ([one(ops.matmul, any_inputs=True)], MatrixProduct),
    ([one(ops.einsum, any_inputs=True)], Einsum),
]
POOLED = [maybe(PADDING), SHORT_CONV, maybe(FIXED_NORM), maybe(CLIPPING), HALVING]
UNPOOLED = [maybe(PADDING), one(layers.Conv2D), maybe(FIXED_NORM), maybe(LAST_ACTIVATION)]
SHORTCUT = one(
    *PLAIN_ADD.kinds,
    when=lambda site: PLAIN_ADD.condition(site) and not site.goes_backward,
    joins=True,
    commutes=True,
)
JOINED = [*UNPOOLED[:3], SHORTCUT, maybe(ACTIVATION)]
RULES: list[Rule] = [
    (POOLED, PooledWinograd),
    (POOLED, PooledConvolution),
    (JOINED, Winograd),
    (JOINED, Convolution),
    (UNPOOLED, Winograd),
    (UNPOOLED, Narrow),
    (UNPOOLED, Convolution),
    ([one(layers.Dense), maybe(FIXED_NORM), maybe(LAST_ACTIVATION)], Convolution),
    ([maybe(PADDING), DEPTHWISE, maybe(FIXED_NORM), maybe(LAST_ACTIVATION)], Depthwise),
    ([NORM, maybe(CLIPPING), MAX_POOL], Normalize),
    ([NORM, maybe(ACTIVATION)], Normalize),
    ([PLAIN_ADD, maybe(CLIPPING)], Residual),
    ([GATE], Gate),
    ([ACTIVATION], Activate),
    ([maybe(one(Cast)), AUGMENTING, *[maybe(AUGMENTING)] * 7], Augment),
    ([replace(SCALING, kinds=(Cast, *SCALING.kinds)), *[maybe(SCALING)] * 3], Rescale),
    ([one(layers.Dropout, layers.SpatialDropout2D, when=lambda site: site.training)], Drop),
    ([PADDING, one(*POOLS, when=lambda site: site.layer.padding == "valid")], Pool),
    ([one(*POOLS)], Pool),
    ([SQUEEZE, maybe(one(layers.Reshape)), *[ONE_PIXEL, ACTIVATION] * 2, GATE], SqueezeExcite),
    ([one(layers.GlobalAveragePooling2D)], GlobalAverage),
    *TEXTBOOK_RULES,
    *TRANSFORMER_RULES,
]

UPDATES: dict[type, Callable[[Any], updates.Update]] = {
    SGD: updates.sgd,
    RMSprop: updates.rmsprop,
    Adam: updates.adam,
    AdamW: updates.adam,
    Nadam: updates.nadam,
}

OF_LOGITS: dict[type, crossentropy.Terms] = {
    losses.BinaryCrossentropy: crossentropy.binary,
    losses.CategoricalCrossentropy: crossentropy.categorical,
    losses.SparseCategoricalCrossentropy: crossentropy.categorical,
}
