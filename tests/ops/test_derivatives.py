"""Every operation against finite differences, over drawn shapes that broadcast."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from minidl import layers, ops
from minidl.gradcheck import check_layer
from minidl.ops.operation import OPERATIONS

shapes = npst.array_shapes(min_dims=1, max_dims=4, max_side=3)
flags = st.booleans()


def broadcasting(count):
    drawn = npst.mutually_broadcastable_shapes(num_shapes=count, max_dims=4, max_side=3)
    return drawn.map(lambda found: found.input_shapes)


def entrywise(function, count=1):
    return broadcasting(count).map(lambda found: (function, found))


def positive(x):
    return ops.square(x) + 0.5


def along(make, several=True, none=True):
    """`make(x, axis, flag)`, for a drawn axis, or several, or None."""

    @st.composite
    def case(draw):
        shape = draw(shapes)
        axes = st.integers(-len(shape), len(shape) - 1)
        axes |= npst.valid_tuple_axes(len(shape), min_size=1) if several else st.nothing()
        axis, flag = draw(axes | st.none() if none else axes), draw(flags)
        return lambda x: make(x, axis, flag), [shape]

    return case()


def one_axis(make):
    return along(make, several=False, none=False)


@st.composite
def matrices(draw):
    found = npst.mutually_broadcastable_shapes(
        signature=np.matmul.signature, max_dims=2, max_side=3
    )
    return ops.matmul, draw(found).input_shapes


@st.composite
def subscripts(draw):
    sizes = {letter: draw(st.integers(1, 3)) for letter in "abcd"}
    terms = draw(st.lists(st.permutations("abcd"), min_size=1, max_size=3))
    terms = ["".join(term[: draw(st.integers(1, 3))]) for term in terms]
    result = draw(st.permutations(sorted(set("".join(terms)))))[: draw(st.integers(0, 3))]
    fronts = draw(broadcasting(len(terms)))
    text = ",".join(f"...{term}" for term in terms) + draw(
        st.sampled_from(["", "->..." + "".join(result)])
    )
    given = [
        (*front[-2:], *map(sizes.get, term)) for front, term in zip(fronts, terms, strict=True)
    ]
    return lambda *x: ops.einsum(text, *x), given


@st.composite
def contracted(draw, function):
    left, right = draw(shapes), draw(shapes)
    return function, [(*left[:2], 2), (*right[:1], 2, right[-1])]


@st.composite
def indexed(draw):
    shape = draw(shapes)
    key = draw(npst.basic_indices(shape, allow_newaxis=True) | npst.integer_array_indices(shape))
    empty = not np.zeros(shape)[key].size
    return lambda x: x[... if empty else key], [shape]


@st.composite
def permuted(draw):
    shape = draw(shapes)
    axes = draw(st.none() | st.permutations(range(-1, len(shape) - 1)))
    return lambda x: ops.transpose(x, axes), [shape]


def joined(function):
    return one_axis(lambda x, axis, _: function([x, 2 * x, ops.sin(x)], axis))


def stretched(x, y):
    return ops.broadcast_to(x, np.broadcast_shapes(x.shape, y.shape)) * y


def padded(x, axis, mirrored):
    widths = [(1, abs(axis))] * ops.ndim(x)
    return (
        ops.pad(x, widths, "symmetric") if mirrored else ops.pad(x, widths, "constant", ops.sum(x))
    )


def picked(x, axis, _):
    return ops.take_along_axis(x, np.zeros(x.shape, int), axis)


SMOOTH = [
    "negative",
    "square",
    "exp",
    "sin",
    "cos",
    "erf",
    "absolute",
    "relu",
    "sigmoid",
    "tanh",
    "silu",
    "leaky_relu",
    "relu6",
    "elu",
    "selu",
    "softplus",
    "mish",
    "softsign",
    "hard_sigmoid",
    "hard_silu",
    "copy",
]
REDUCING = ["sum", "mean", "var", "std", "max", "min", "prod", "logsumexp"]
CASES = {
    **{name: entrywise(getattr(ops, name)) for name in SMOOTH},
    **{
        name: entrywise(lambda x, name=name: getattr(ops, name)(positive(x)))
        for name in ("sqrt", "rsqrt", "log", "log1p", "reciprocal")
    },
    **{
        name: entrywise(getattr(ops, name), 2)
        for name in ("add", "subtract", "multiply", "maximum", "minimum")
    },
    **{name: along(getattr(ops, name)) for name in REDUCING},
    "arccos": entrywise(lambda x: ops.arccos(ops.tanh(x) / 2)),
    "divide": entrywise(lambda a, b: a / positive(b), 2),
    "mod": entrywise(lambda a, b: a % positive(b), 2),
    "power": entrywise(lambda a, b: positive(a) ** b + a**3 + 2**b, 2),
    "clip": entrywise(lambda x, low, high: ops.clip(x, -positive(low), positive(high)), 3),
    "where": entrywise(lambda test, a, b: ops.where(test > 0, a, b), 3),
    "gelu": along(lambda x, _, approximate: ops.gelu(x, approximate)),
    "softmax": one_axis(lambda x, axis, _: ops.softmax(x, axis)),
    "log_softmax": one_axis(lambda x, axis, _: ops.log_softmax(x, axis)),
    "norm": one_axis(lambda x, axis, flag: ops.norm(x, 1 + 2 * flag, axis) + ops.norm(x)),
    "normalize": one_axis(lambda x, axis, flag: ops.normalize(x, axis, 1 + flag)),
    "cumsum": along(lambda x, axis, _: ops.cumsum(x, axis), several=False),
    "matmul": matrices(),
    "einsum": subscripts(),
    "dot": contracted(ops.dot),
    "tensordot": contracted(lambda a, b: ops.tensordot(a, b, ([-1], [-2]))),
    "reshape": along(lambda x, *_: ops.reshape(x, (-1, x.shape[0]))),
    "expand_dims": one_axis(lambda x, axis, _: ops.expand_dims(x, axis)),
    "squeeze": along(lambda x, _, flag: ops.squeeze(x[None], 0 if flag else None)),
    "transpose": permuted(),
    "swapaxes": one_axis(lambda x, axis, _: ops.swapaxes(x, 0, axis)),
    "moveaxis": one_axis(lambda x, axis, _: ops.moveaxis(x, 0, axis)),
    "flip": along(lambda x, axis, _: ops.flip(x, axis)),
    "roll": along(lambda x, axis, flag: ops.roll(x, 1 + flag, axis)),
    "concatenate": joined(ops.concatenate),
    "stack": joined(ops.stack),
    "broadcast_to": entrywise(stretched, 2),
    "tile": along(lambda x, _, flag: ops.tile(x, (2, 1, 3) if flag else 2)),
    "repeat": along(lambda x, axis, _: ops.repeat(x, 2, axis), several=False),
    "pad": one_axis(padded),
    "get_item": indexed(),
    "take": along(lambda x, axis, _: ops.take(x, [0, -1, 0], axis), several=False),
    "take_along_axis": one_axis(picked),
    "tril": along(lambda x, _, flag: ops.tril(x[None], int(flag))),
    "triu": along(lambda x, _, flag: ops.triu(x[None], -int(flag))),
    "full": entrywise(lambda x: ops.full((2, 3), ops.sum(x))),
    "cast": entrywise(lambda x: ops.cast(x, "float32") * ops.cast(ops.cast(x, "int32"), "float32")),
    "split": along(lambda x, *_: ops.multiply(*ops.split(ops.stack([x, x**2]), 2))),
    "fourier": one_axis(
        lambda x, *_: ops.stack(ops.fft2((x[..., None], 1 - x[..., None] ** 2)), -1)
    ),
    "slice": one_axis(lambda x, *_: ops.slice(x, [0] * len(x.shape), [-1] * len(x.shape))),
    "unstack": one_axis(lambda x, axis, _: ops.unstack(x, axis=axis)[-1]),
    # These are flat wherever they have a slope, so each is a factor of something that is not.
    **{
        name: entrywise(lambda a, b, name=name: a * getattr(ops, name)(a, b), 2)
        for name in [
            "greater",
            "greater_equal",
            "less",
            "less_equal",
            "equal",
            "not_equal",
            "floor_divide",
        ]
    },
    **{
        name: entrywise(lambda a, b, name=name: a * getattr(ops, name)(a > 0, b > 0), 2)
        for name in ("logical_and", "logical_or", "logical_xor")
    },
    **{
        name: entrywise(lambda x, name=name: x * getattr(ops, name)(x))
        for name in [
            "floor",
            "ceil",
            "round",
            "sign",
            "isnan",
            "logical_not",
            "zeros_like",
            "ones_like",
        ]
    },
    **{
        name: one_axis(lambda x, axis, _, name=name: x * getattr(ops, name)(x > 0, axis, True))
        for name in ("argmax", "argmin", "all", "any")
    },
    "argsort": one_axis(lambda x, axis, _: x * ops.argsort(x, axis)),
    "one_hot": along(lambda x, *_: x[..., None] * ops.one_hot(ops.cast(x > 0, "int32"), 2)),
    "stop_gradient": entrywise(lambda x: x * ops.stop_gradient(ops.sign(x))),
}
CASES["with_batch_size"] = None  # only tracing makes it, as in graph/test_conventions.py
CASES["arange"] = CASES["size_of"] = None  # they need a batch of unknown size, as in the last test


def test_every_operation_has_a_case():
    assert set(OPERATIONS) <= set(CASES)


class Applied(layers.Layer):
    """Applies a function to weights of the given shapes, which unlike inputs need no batch axis."""

    def __init__(self, function, shapes):
        super().__init__()
        self.function = function
        self.operands = [self.add_weight(shape, "zeros") for shape in shapes]

    def call(self, x):
        return self.function(*(weight + 0 * x[0, 0] for weight in self.operands))


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case is not None])
@given(data=st.data(), seed=st.integers(0, 2**31))
def test_the_derivative(name, data, seed):
    function, sizes = data.draw(CASES[name])
    layer, rng = Applied(function, sizes).astype("float64"), np.random.default_rng(seed)
    layer.set_weights([rng.normal(0, 1.5, shape) for shape in sizes])
    report = check_layer(layer, np.ones((1, 1)), seed=seed, entries=6)
    assert report, report
    traced, _ = layer.forward(np.ones((1, 1)), False)
    np.testing.assert_allclose(traced, function(*layer.get_weights()), rtol=1e-6)


@given(shape=npst.array_shapes(min_dims=2, max_dims=3, max_side=4))
def test_sizes_that_are_known_only_when_it_runs(shape):
    def weighted_by_place(x):
        batch = ops.shape(x)[0]
        rows = ops.reshape(x, (batch, -1)) * ops.arange(batch)[:, None]
        return ops.concatenate([rows, ops.ones((batch, 1)) / batch], axis=1)

    x = np.random.default_rng(0).normal(size=shape)
    assert check_layer(layers.Lambda(weighted_by_place), x)
    np.testing.assert_allclose(
        layers.Lambda(weighted_by_place).forward(x, False)[0], weighted_by_place(x), rtol=1e-6
    )


def test_stop_gradient_stops_one():
    x = np.arange(1.0, 7).reshape(2, 3)
    _, backward = layers.Lambda(lambda x: x * ops.stop_gradient(x)).forward(x, False)
    np.testing.assert_allclose(backward(np.ones_like(x)), x)
