"""The older spellings under `keras.backend`, which scripts import as `K`."""

from typing import Any

from minidl import ops, random
from minidl.support import arguments
from minidl.support.missing import fallback

abs, square, sqrt, pow, exp, log = ops.abs, ops.square, ops.sqrt, ops.power, ops.exp, ops.log
sum, mean, std, max, min = ops.sum, ops.mean, ops.std, ops.max, ops.min
maximum, minimum, clip, round, cast = ops.maximum, ops.minimum, ops.clip, ops.round, ops.cast
equal, not_equal, greater, less = ops.equal, ops.not_equal, ops.greater, ops.less
shape, reshape, ones_like, zeros_like = ops.shape, ops.reshape, ops.ones_like, ops.zeros_like
sigmoid, softmax, one_hot, random_normal = ops.sigmoid, ops.softmax, ops.one_hot, random.normal
eval = get_value = ops.convert_to_numpy
clear_session = arguments.clear_session


def backend() -> str:
    return "numpy"


def floatx() -> str:
    return "float32"


def epsilon() -> float:
    return 1e-7


def image_data_format() -> str:
    return "channels_last"


def set_image_data_format(data_format: str) -> None:
    arguments.refuse_unsupported("minidl", {"data_format": data_format})


def int_shape(x: Any) -> tuple[int | None, ...]:
    return tuple(x.shape)


def flatten(x: Any) -> Any:
    return ops.reshape(x, (-1,))


def batch_flatten(x: Any) -> Any:
    return ops.reshape(x, (ops.shape(x)[0], -1))


def argmax(x: Any, axis: int = -1) -> Any:
    return ops.argmax(x, axis)


def concatenate(tensors: Any, axis: int = -1) -> Any:
    return ops.concatenate(list(tensors), axis)


def expand_dims(x: Any, axis: int = -1) -> Any:
    return ops.expand_dims(x, axis)


__getattr__ = fallback(__name__)
