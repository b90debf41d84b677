"""The names of TensorFlow that Keras scripts use, on minidl's operations and NumPy's arrays.

Write `from minidl import tf` in place of `import tensorflow as tf`.
"""

import numpy as np

import minidl as keras
from minidl import initializers, losses, metrics, optimizers
from minidl.compat.tf import data, image, math, nn, random, system
from minidl.compat.tf.arrays import *  # noqa: F403
from minidl.compat.tf.math import *  # noqa: F403
from minidl.compat.tf.system import *  # noqa: F403
from minidl.data.elements import TensorSpec
from minidl.support.missing import fallback
from minidl.support.tensor import Sizes, Tensor

__version__ = f"2.20.0+minidl.{keras.__version__}"  # scripts ask for version 2 or later
version = system.namespace("version", VERSION=__version__)

bool, uint8, int8, int16, int32, int64 = map(np.dtype, ["?", "u1", "i1", "i2", "i4", "i8"])
float16, float32, float64 = map(np.dtype, ["f2", "f4", "f8"])
newaxis, TensorShape = None, Sizes

__getattr__ = fallback(__name__)
