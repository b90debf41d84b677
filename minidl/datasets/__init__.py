"""The small image data sets of Keras. Each has a `load_data`, which downloads it once."""

from minidl.datasets import cifar10, cifar100, fashion_mnist, mnist
from minidl.support.missing import fallback

__all__ = ["cifar10", "cifar100", "fashion_mnist", "mnist"]

__getattr__ = fallback(__name__)
