"""The older spellings under `keras.preprocessing`."""

from minidl.preprocessing import image
from minidl.support.missing import fallback
from minidl.utils import image_dataset_from_directory

__all__ = ["image", "image_dataset_from_directory"]

__getattr__ = fallback(__name__)
