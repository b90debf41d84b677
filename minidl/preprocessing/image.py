"""The older spellings under `keras.preprocessing.image`."""

from minidl.compat.generator import ImageDataGenerator
from minidl.support.missing import fallback
from minidl.utils import array_to_img, img_to_array, load_img, save_img

__all__ = ["ImageDataGenerator", "array_to_img", "img_to_array", "load_img", "save_img"]

__getattr__ = fallback(__name__)
