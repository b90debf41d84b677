"""The layers, under Keras's names."""

from minidl.graph.input_spec import InputSpec
from minidl.layer import Layer
from minidl.layers.activations import Activation, ReLU, Softmax
from minidl.layers.attention import MultiHeadAttention
from minidl.layers.augmentation import (
    RandomBrightness,
    RandomContrast,
    RandomFlip,
    RandomRotation,
    RandomTranslation,
    RandomZoom,
)
from minidl.layers.combining import (
    Average,
    Maximum,
    Minimum,
    Subtract,
    average,
    maximum,
    minimum,
    subtract,
)
from minidl.layers.convolution import Conv2D, DepthwiseConv2D
from minidl.layers.dense import Dense
from minidl.layers.dropout import Dropout
from minidl.layers.einsum_dense import EinsumDense
from minidl.layers.embedding import Embedding
from minidl.layers.function import Lambda
from minidl.layers.group_normalization import GroupNormalization
from minidl.layers.input import Input, InputLayer
from minidl.layers.layer_normalization import LayerNormalization
from minidl.layers.merging import Add, Concatenate, Multiply, add, concatenate, multiply
from minidl.layers.noise import GaussianNoise, SpatialDropout2D
from minidl.layers.normalization import BatchNormalization, Normalization, Rescaling
from minidl.layers.pooling import (
    AveragePooling2D,
    GlobalAveragePooling2D,
    GlobalMaxPooling2D,
    MaxPooling2D,
)
from minidl.layers.rectifiers import ELU, LeakyReLU, PReLU
from minidl.layers.reshaping import Flatten, Identity, Permute, Reshape, ZeroPadding2D
from minidl.layers.resizing import CenterCrop, Cropping2D, RandomCrop, Resizing, UpSampling2D
from minidl.layers.separable import SeparableConv2D
from minidl.layers.sequences import GlobalAveragePooling1D
from minidl.layers.shear import RandomShear
from minidl.layers.transposed import Conv2DTranspose
from minidl.support.missing import fallback

AvgPool2D = AveragePooling2D
Convolution2D = Conv2D
Convolution2DTranspose = Conv2DTranspose
GlobalAvgPool1D = GlobalAveragePooling1D
GlobalAvgPool2D = GlobalAveragePooling2D
GlobalMaxPool2D = GlobalMaxPooling2D
MaxPool2D = MaxPooling2D
SeparableConvolution2D = SeparableConv2D

__all__ = [
    "ELU",
    "Activation",
    "Add",
    "Average",
    "AveragePooling2D",
    "AvgPool2D",
    "BatchNormalization",
    "CenterCrop",
    "Concatenate",
    "Conv2D",
    "Conv2DTranspose",
    "Convolution2D",
    "Convolution2DTranspose",
    "Cropping2D",
    "Dense",
    "DepthwiseConv2D",
    "Dropout",
    "EinsumDense",
    "Embedding",
    "Flatten",
    "GaussianNoise",
    "GlobalAveragePooling1D",
    "GlobalAveragePooling2D",
    "GlobalAvgPool1D",
    "GlobalAvgPool2D",
    "GlobalMaxPool2D",
    "GlobalMaxPooling2D",
    "GroupNormalization",
    "Identity",
    "Input",
    "InputLayer",
    "InputSpec",
    "Lambda",
    "Layer",
    "LayerNormalization",
    "LeakyReLU",
    "MaxPool2D",
    "MaxPooling2D",
    "Maximum",
    "Minimum",
    "MultiHeadAttention",
    "Multiply",
    "Normalization",
    "PReLU",
    "Permute",
    "RandomBrightness",
    "RandomContrast",
    "RandomCrop",
    "RandomFlip",
    "RandomRotation",
    "RandomShear",
    "RandomTranslation",
    "RandomZoom",
    "ReLU",
    "Rescaling",
    "Reshape",
    "Resizing",
    "SeparableConv2D",
    "SeparableConvolution2D",
    "Softmax",
    "SpatialDropout2D",
    "Subtract",
    "UpSampling2D",
    "ZeroPadding2D",
    "add",
    "average",
    "concatenate",
    "maximum",
    "minimum",
    "multiply",
    "subtract",
]

__getattr__ = fallback(__name__)
