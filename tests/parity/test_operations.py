"""Operations mean what Keras's do: on arrays, and in a model file that goes either way."""

import inspect

import keras
import numpy as np
import pytest

import minidl
from minidl.ops.operation import OPERATIONS

X = np.random.default_rng(0).normal(size=(3, 4, 6)).astype("float32")
PLAIN = [
    "negative",
    "square",
    "exp",
    "sin",
    "cos",
    "erf",
    "absolute",
    "abs",
    "relu",
    "sigmoid",
    "tanh",
    "silu",
    "leaky_relu",
    "relu6",
    "elu",
    "selu",
    "softplus",
    "softsign",
    "hard_sigmoid",
    "hard_silu",
    "gelu",
    "softmax",
    "log_softmax",
    "normalize",
    "floor",
    "ceil",
    "round",
    "sign",
    "isnan",
    "zeros_like",
    "ones_like",
    "stop_gradient",
    "tril",
    "triu",
    "copy",
]
PAIRED = [
    "add",
    "subtract",
    "multiply",
    "divide",
    "true_divide",
    "maximum",
    "minimum",
    "mod",
    "floor_divide",
    "greater",
    "greater_equal",
    "less",
    "less_equal",
    "equal",
    "not_equal",
]
REDUCING = [
    "sum",
    "mean",
    "var",
    "std",
    "max",
    "min",
    "prod",
    "logsumexp",
    "argmax",
    "argmin",
    "norm",
    "cumsum",
    "flip",
    "argsort",
]
USES = {
    **{name: lambda ops, x, name=name: getattr(ops, name)(x) for name in PLAIN},
    **{name: lambda ops, x, name=name: getattr(ops, name)(x, x[:, :1] + 4) for name in PAIRED},
    **{name: lambda ops, x, name=name: getattr(ops, name)(x, axis=1) for name in REDUCING},
    **{
        name: lambda ops, x, name=name: getattr(ops, name)(x * x + 1)
        for name in ("sqrt", "rsqrt", "log", "log1p", "reciprocal")
    },
    "operators": lambda ops, x: 1 - (-x) ** 2 / 3 + 2 * x @ np.ones((6, 6), "float32"),
    "logic": lambda ops, x: ops.where((x > 0) & ~(x > 1) | (x < -1), x, 5.0),
    "arccos": lambda ops, x: ops.arccos(ops.tanh(x) / 2),
    "logical_xor": lambda ops, x: ops.logical_xor(x > 0, x > 1),
    "all": lambda ops, x: ops.logical_or(ops.all(x > -1, axis=1), ops.any(x > 2, axis=1)),
    "clip": lambda ops, x: ops.clip(x, -0.5, 1),
    "exact gelu": lambda ops, x: ops.gelu(x, approximate=False),
    "slices": lambda ops, x: x[:, 1:, ..., None, ::2][:, 0],
    "einsum": lambda ops, x: ops.einsum("bqd,bkd->bqk", x, x),
    "dot": lambda ops, x: ops.dot(x, X[0].T) + ops.tensordot(x, X[1].T, 1),
    "reshape": lambda ops, x: ops.reshape(x, (-1, 2, 12)),
    "axes": lambda ops, x: ops.moveaxis(ops.swapaxes(ops.transpose(x, (0, 2, 1)), 1, 2), 1, -1),
    "squeeze": lambda ops, x: ops.squeeze(ops.expand_dims(x, 2), 2),
    "joins": lambda ops, x: ops.stack([ops.concatenate([x, -x], axis=1)] * 2, axis=2),
    "split": lambda ops, x: ops.split(x, 3, axis=2)[1] * ops.split(x, [2], axis=2)[0],
    "slice": lambda ops, x: ops.slice(x, (0, 1, 1), (1, 2, 2)),
    "unstack": lambda ops, x: ops.unstack(x, axis=1)[2],
    "copies": lambda ops, x: ops.roll(ops.repeat(ops.tile(x, (1, 2, 1)), 2, axis=2), 1, axis=1),
    "pad": lambda ops, x: ops.pad(x, [(0, 0), (1, 2), (0, 1)], constant_values=3),
    "reflect": lambda ops, x: ops.pad(x, [(0, 0), (1, 2), (0, 1)], mode="reflect"),
    "take": lambda ops, x: ops.take(x, np.array([3, 0, 3]), axis=1),
    "take_along_axis": lambda ops, x: ops.take_along_axis(x, ops.argsort(x), axis=-1),
    "one_hot": lambda ops, x: ops.one_hot(ops.cast(x > 0, "int32"), 3),
}


def model_of(library, use):
    start = library.Input(X.shape[1:])
    return library.Model(start, use(library.ops, start))


@pytest.mark.slow
@pytest.mark.parametrize("name", USES)
def test_on_arrays_and_through_a_file_each_way(name, tmp_path):
    use, path = USES[name], tmp_path / "model.keras"
    expected = np.asarray(use(keras.ops, keras.ops.convert_to_tensor(X)))
    found = {"arrays": use(minidl.ops, X), "symbols": model_of(minidl, use).predict(X, verbose=0)}
    model_of(minidl, use).save(path)
    found["in Keras"] = keras.models.load_model(path)(X)
    model_of(keras, use).save(path)
    found["from Keras"] = minidl.models.load_model(path).predict(X, verbose=0)
    for way, result in found.items():
        assert np.asarray(result).dtype.kind == expected.dtype.kind, way
        np.testing.assert_allclose(np.asarray(result), expected, 2e-5, 2e-6, err_msg=way)
    assert expected.dtype.kind != "f" or found["symbols"].dtype == np.float32


@pytest.mark.parametrize("name", [name for name in OPERATIONS if hasattr(keras.ops, name)])
def test_positions_and_defaults(name):
    ours = list(OPERATIONS[name].signature.parameters.values())
    theirs = list(inspect.signature(getattr(keras.ops, name)).parameters.values())
    for mine, keras_own in zip(ours, theirs[: len(ours)], strict=True):
        assert mine.name == keras_own.name
        assert mine.default is mine.empty or mine.default == pytest.approx(keras_own.default)


def test_the_fourier_transform_which_only_minidl_reads_back(tmp_path):
    def use(ops, x):
        return ops.stack(ops.fft2((x, x * x)), axis=1)

    model_of(minidl, use).save(path := tmp_path / "model.keras")
    expected = use(keras.ops, keras.ops.convert_to_tensor(X))
    for found in (use(minidl.ops, X), minidl.models.load_model(path).predict(X, verbose=0)):
        np.testing.assert_allclose(np.asarray(found), expected, 2e-5, 2e-6)
