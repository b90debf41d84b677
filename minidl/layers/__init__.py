"""The layers, under Keras's names."""

from typing import NoReturn

from minidl.layer import Layer
from minidl.layers.activations import Activation, ReLU, Softmax
from minidl.layers.augmentation import (
    RandomBrightness,
    RandomContrast,
    RandomFlip,
    RandomRotation,
    RandomTranslation,
    RandomZoom,
)
from minidl.layers.convolution import Conv2D, DepthwiseConv2D
from minidl.layers.dense import Dense
from minidl.layers.dropout import Dropout
from minidl.layers.input import Input, InputLayer
from minidl.layers.merging import Add, Concatenate, Multiply, add, concatenate, multiply
from minidl.layers.normalization import BatchNormalization, Normalization, Rescaling
from minidl.layers.pooling import (
    AveragePooling2D,
    GlobalAveragePooling2D,
    GlobalMaxPooling2D,
    MaxPooling2D,
)
from minidl.layers.reshaping import Flatten, Reshape, ZeroPadding2D

AvgPool2D = AveragePooling2D
GlobalAvgPool2D = GlobalAveragePooling2D
GlobalMaxPool2D = GlobalMaxPooling2D
MaxPool2D = MaxPooling2D

__all__ = [
    "Activation",
    "Add",
    "AveragePooling2D",
    "AvgPool2D",
    "BatchNormalization",
    "Concatenate",
    "Conv2D",
    "Dense",
    "DepthwiseConv2D",
    "Dropout",
    "Flatten",
    "GlobalAveragePooling2D",
    "GlobalAvgPool2D",
    "GlobalMaxPool2D",
    "GlobalMaxPooling2D",
    "Input",
    "InputLayer",
    "Layer",
    "MaxPool2D",
    "MaxPooling2D",
    "Multiply",
    "Normalization",
    "RandomBrightness",
    "RandomContrast",
    "RandomFlip",
    "RandomRotation",
    "RandomTranslation",
    "RandomZoom",
    "ReLU",
    "Rescaling",
    "Reshape",
    "Softmax",
    "ZeroPadding2D",
    "add",
    "concatenate",
    "multiply",
]

_INSTEAD = {
    "CenterCrop": "Use image_dataset_from_directory(crop_to_aspect_ratio=True).",
    "LeakyReLU": "Use ReLU(negative_slope=0.3).",
    "Resizing": "Resize on reading, with image_dataset_from_directory(image_size=...).",
    "SeparableConv2D": "Use DepthwiseConv2D(size, use_bias=False), then Conv2D(filters, 1).",
    "SpatialDropout2D": "Use Dropout(rate, noise_shape=(None, 1, 1, None)).",
    "experimental": "Rescaling and the Random layers are in minidl.layers itself.",
}


def __getattr__(name: str) -> NoReturn:
    advice = _INSTEAD.get(name, "For a layer of your own, subclass Layer and write its forward.")
    raise AttributeError(f"minidl has no layer {name!r}. {advice}")
