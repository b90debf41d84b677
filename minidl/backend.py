"""The older spellings under `keras.backend`, which scripts import as `K`."""

from typing import Any

from minidl import losses, ops, random
from minidl.compat import tf
from minidl.graph.variable import Variable
from minidl.support import arguments
from minidl.support.missing import fallback

abs, square, sqrt, pow, exp, log = ops.abs, ops.square, ops.sqrt, ops.power, ops.exp, ops.log
sum, mean, std, max, min = ops.sum, ops.mean, ops.std, ops.max, ops.min
maximum, minimum, clip, round, cast = ops.maximum, ops.minimum, ops.clip, ops.round, ops.cast
equal, not_equal, greater, less = ops.equal, ops.not_equal, ops.greater, ops.less
shape, reshape, ones_like, zeros_like = ops.shape, ops.reshape, ops.ones_like, ops.zeros_like
sigmoid, softmax, one_hot, random_normal = ops.sigmoid, ops.softmax, ops.one_hot, random.normal
sin, cos, tanh, sign, softplus = ops.sin, ops.cos, ops.tanh, ops.sign, ops.softplus
var, prod, any, all, dot, ndim = ops.var, ops.prod, ops.any, ops.all, ops.dot, ops.ndim
stack, tile, squeeze, transpose = ops.stack, ops.tile, ops.squeeze, ops.transpose
zeros, ones, arange, random_uniform = ops.zeros, ops.ones, ops.arange, random.uniform
greater_equal, less_equal, stop_gradient = ops.greater_equal, ops.less_equal, ops.stop_gradient
l2_normalize, repeat_elements = tf.math.l2_normalize, ops.repeat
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


def permute_dimensions(x: Any, pattern: Any) -> Any:
    return ops.transpose(x, pattern)


def relu(x: Any, alpha: Any = 0.0, max_value: Any = None) -> Any:
    """min(x, max_value) where x > 0, and alpha · x elsewhere. Either number may be a weight."""
    above = ops.relu(x) if max_value is None else ops.minimum(ops.relu(x), max_value)
    return above - alpha * ops.relu(ops.negative(x)) if ops.is_tensor(alpha) or alpha else above


def cast_to_floatx(x: Any) -> Any:
    return ops.cast(x, floatx())


def constant(value: Any, dtype: Any = None, shape: Any = None) -> Any:
    return tf.constant(value, dtype or floatx(), shape)


def variable(value: Any, dtype: Any = None, name: str | None = None) -> Variable:
    return Variable(value, dtype=dtype, name=name)


def set_value(x: Any, value: Any) -> None:
    x.assign(value)


def batch_dot(x: Any, y: Any, axes: Any = None) -> Any:
    """For each sample, the sum of products over one axis of x and one of y."""
    left, right = list("abcdefgh"[: ndim(x)]), list("aijklmno"[: ndim(y)])
    if axes is None:
        axes = -1, -2 if ndim(y) > 2 else -1
    of_x, of_y = (axes, axes) if isinstance(axes, int) else axes
    left[of_x] = right[of_y] = "z"
    if left[0] != "a" or right[0] != "a":
        raise ValueError(f"batch_dot cannot sum over the batch axis; got axes={axes}.")
    kept = "".join(left + right[1:]).replace("z", "")
    product = ops.einsum(f"{''.join(left)},{''.join(right)}->{kept}", x, y)
    return product if len(kept) > 1 else expand_dims(product)


def binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Any:
    """−y·log p − (1 − y)·log(1 − p) for each entry. The one in `losses` takes a mean."""
    target, output = expand_dims(target), expand_dims(output)
    return losses.binary_crossentropy(target, output, from_logits)


def categorical_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Any:
    return losses.categorical_crossentropy(target, output, from_logits)


__getattr__ = fallback(__name__)
