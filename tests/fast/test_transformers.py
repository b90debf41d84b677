"""The steps for a transformer's layers and for operations, against NumPy in float64."""

import numpy as np
import pytest

import minidl
from minidl import layers, ops
from minidl.fast import rules, staging, substitution
from minidl.fast.steps.checked import OnOneThread
from tests.fast.comparing import assert_engines_agree, lowered

TOKENS, HEADS = (19, 24), (19, 3, 8)


class Call(layers.Layer):
    """function(*inputs, *weights)."""

    def __init__(self, function, *weight_shapes):
        super().__init__()
        self.function = function
        self.own = [self.add_weight(shape=shape, initializer="ones") for shape in weight_shapes]

    def call(self, *inputs):
        return self.function(*inputs, *self.own)


class Positions(layers.Layer):
    def __init__(self):
        super().__init__()
        self.table = layers.Embedding(*TOKENS)

    def call(self, x):
        return x + self.table(ops.arange(TOKENS[0]))


def attention(heads=3, size=8, *options, mask=None, **call):
    def apply(query, value=None):
        layer = layers.MultiHeadAttention(heads, size, *options)
        allowed = mask and mask(query)
        return layer(query, query if value is None else value, attention_mask=allowed, **call)

    return apply


def by_hand(x):
    q, k, v = (
        ops.transpose(ops.reshape(layers.Dense(24)(x), (-1, *HEADS)), (0, 2, 1, 3)) for _ in "qkv"
    )
    weights = ops.softmax(q @ ops.swapaxes(k, -1, -2) / 8**0.5)
    return ops.reshape(ops.transpose(weights @ v, (0, 2, 1, 3)), (-1, *TOKENS))


def block(x):
    normal = layers.LayerNormalization()(x)
    x = x + Call(ops.multiply, (24,))(attention()(normal))
    wide = layers.Dense(50, "gelu")(layers.LayerNormalization()(x))
    return x + layers.EinsumDense("abc,c->abc", (None, 24))(layers.Dense(24)(wide))


def calling(function, *weight_shapes):
    return lambda *xs: Call(function, *weight_shapes)(*xs)


def einsum_dense(*arguments, **options):
    return lambda x: layers.EinsumDense(*arguments, **options)(x)


def norm(*arguments, **options):
    return lambda x: layers.LayerNormalization(*arguments, **options)(x)


# The step that must appear, the function of the inputs, and the inputs' shapes
CASES = [
    ("Attend", attention(), TOKENS),
    ("Attend", attention(2, 5, 7, 0.3), TOKENS, (40, 6)),
    ("Attend", attention(use_causal_mask=True), TOKENS),
    ("Attend", attention(mask=lambda x: x[:, :, :19] > 1, use_causal_mask=True), TOKENS),
    ("Attend", attention(1, 4, 4, 0.5, mask=lambda x: x[:, None, :, 0] > 0), TOKENS),
    ("Attend", attention(), (4, 5, 6)),
    ("Softmax", lambda x: attention(return_attention_scores=True)(x)[1], TOKENS),
    ("Einsum", lambda x: ops.sum(attention(return_attention_scores=True)(x)[1], -1) + 1, TOKENS),
    ("MatrixProduct", by_hand, TOKENS),
    ("MatrixProduct", calling(ops.matmul, (24, 5)), TOKENS),
    ("MatrixProduct", calling(lambda x, w: w @ x, (7, 19)), TOKENS),
    ("MatrixProduct", lambda x: x @ x.T @ x, (24,)),
    ("Project", einsum_dense("abc,cde->abde", (None, 3, 7), "relu", "de"), TOKENS),
    ("Project", einsum_dense("abcd,cde->abe", (None, 20), "gelu"), HEADS),
    ("Project", einsum_dense("...c,cd->...d", 5, None, "d"), (24,)),
    ("Contract", einsum_dense("abc,c->abc", (None, 24)), TOKENS),
    ("Contract", einsum_dense("abc,bd->adc", (5, 24), None, "d"), TOKENS),
    ("Contract", einsum_dense("abc,cd->abd", (19, 5), None, "bd"), TOKENS),
    ("Einsum", calling(lambda x, w: ops.einsum("bthd,hde->ebth", x, w), (3, 8, 5)), HEADS),
    ("Einsum", lambda x, y: ops.einsum("btc,bct->bc", x, y), TOKENS, TOKENS[::-1]),
    ("Einsum", lambda x, y: ops.einsum("...i,...j->...ij", x, y), TOKENS, (19, 3)),
    ("NormalizeRows", norm(), TOKENS),
    ("NormalizeRows", norm([-2, -1], scale=False), HEADS),
    ("NormalizeRows", norm(center=False), (1,)),
    ("Softmax", lambda x: layers.Dense(3, "softmax")(x), TOKENS),
    ("LookUp", lambda x: layers.Embedding(9, 37)(ops.cast(abs(x) * 2, "int32") % 9), TOKENS),
    ("LookUp", lambda x: Positions()(x), TOKENS),
    ("Reduce", lambda x: layers.GlobalAveragePooling1D()(x), TOKENS),
    ("Reduce", lambda x: ops.sum(x, (1, 2), keepdims=True), HEADS),
    ("Reduce", lambda x: x - ops.mean(x, 0), TOKENS),
    ("Arithmetic", calling(lambda x, w, b: x * w + b, (24,), (1, *TOKENS)), TOKENS),
    ("Arithmetic", calling(lambda x, w: (w - x) / (x * x + 1) * (x > 0), (19, 1)), TOKENS),
    ("Arithmetic", calling(lambda x, y, w: 2 / (w * w + 1) * x - y, ()), TOKENS, (1, 24)),
    ("Residual", lambda x, y: ops.relu(x + y), TOKENS, TOKENS),
    ("Activate", lambda x: ops.gelu(x) + ops.gelu(x, False) * ops.tanh(ops.silu(x)), TOKENS),
    ("Attend", lambda x: block(block(x))[:, 0], TOKENS),
]


def model_and_inputs(function, shapes):
    rng, inputs = np.random.default_rng(0), [minidl.Input(shape) for shape in shapes]
    model = minidl.Model(inputs, function(*inputs)).astype("float32")
    for weight in model.weights:
        weight.value = weight.value + rng.normal(0, 0.2, weight.shape)
    return model, [rng.normal(size=(9, *shape)).astype(np.float32) for shape in shapes]


def step_names(program):
    return [type(one.layer).__name__ for one in program.instructions]


@pytest.mark.parametrize("case", CASES, ids=[f"{i}-{case[0]}" for i, case in enumerate(CASES)])
@pytest.mark.parametrize("learning", [True, False])
def test_a_step_equals_what_it_replaces(monkeypatch, case, learning):
    monkeypatch.setattr(staging, "CACHED", 2000)  # so that these small batches are split
    step, function, *shapes = case
    model, xs = model_and_inputs(function, shapes)
    model.trainable = learning
    assert step in step_names(substitution.substitute(lowered(model, xs, learning, learning)))
    assert_engines_agree(model, xs, training=learning, watch_inputs=learning)


def test_every_rule_has_a_case():
    assert {kind.__name__ for _, kind in rules.TRANSFORMER_RULES} <= {case[0] for case in CASES}


def test_a_transformer_runs_on_kernels_a_few_samples_at_a_time(monkeypatch):
    monkeypatch.setattr(staging, "CACHED", 2000)
    model, xs = model_and_inputs(lambda x: block(block(x))[:, 0], [TOKENS])
    program = lowered(model, xs, True, False)
    assert substitution.compiled_layers(program) >= {one.layer for one in program.instructions}
    assert step_names(substitution.optimise(program)) == ["Stage"]


def test_weights_that_no_cache_holds_are_read_for_more_samples_at_once(monkeypatch):
    monkeypatch.setattr(staging, "CACHED", 1000)
    model, xs = model_and_inputs(lambda x: block(x)[:, 0], [TOKENS])
    samples = []
    for limit in (model.count_params(), model.count_params() - 1):
        monkeypatch.setattr(staging, "STREAMED", limit)
        program = substitution.optimise(model.lower([(None, *TOKENS)], False))
        samples.append(program.instructions[0].layer.samples)
    assert samples == [1, 4]
    assert_engines_agree(model, xs, training=False, watch_inputs=False)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[::-1],
        lambda x: x[..., ::-1, :, :],
        lambda x: ops.softmax(x, 0),
        lambda x: ops.concatenate([x, x]),
        lambda x: ops.reshape(x, (-1, 12, 2)),
        lambda x: x - ops.max(x, 0),
        lambda x: x * ops.cast(ops.shape(x)[0], "float32"),
        lambda x: ops.cumsum(x, 0),
        lambda x: ops.cast(x > 0, "float32"),
    ],
)
def test_operations_that_mix_samples_see_the_whole_batch(monkeypatch, function):
    monkeypatch.setattr(staging, "CACHED", 1000)
    model, xs = model_and_inputs(lambda x: ops.mean(function(x * 2 + 1) * 3 + 4, 1), [TOKENS])
    assert_engines_agree(model, xs, training=True, watch_inputs=True)


def test_a_product_that_is_left_to_numpy_keeps_to_one_thread():
    function = calling(lambda x, w: ops.tensordot(x, w, 1), (24, 5))
    model, xs = model_and_inputs(lambda x: function(norm()(x)), [TOKENS])
    last = substitution.substitute(lowered(model, xs, True, True)).instructions[-1]
    assert type(last.layer) is OnOneThread
    assert_engines_agree(model, xs, training=True, watch_inputs=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + x[:4],
        lambda x: x * x[:4],
        lambda x: x[:, 0].T @ x[:4, 0],
        lambda x: ops.einsum("btc,btd->cd", x, x[:4]),
        lambda x: attention()(x, x[:4]),
        lambda x: attention(mask=lambda x: x[:4, :, :19] > 0)(x),
    ],
)
def test_sizes_that_differ_only_in_a_large_batch_never_reach_a_kernel(function):
    model, xs = model_and_inputs(function, [TOKENS])
    with pytest.raises(ValueError, match=r"shape|size|samples"):
        substitution.substitute(lowered(model, xs, False, False)).run(xs)
