"""Every rule of the plan table against the layers that it replaces, run in float64."""

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

import minidl
from minidl import layers
from minidl.fast import rules, substitution
from minidl.fast.steps.elementwise import Cast
from minidl.support import seeding
from tests.fast.comparing import assert_engines_agree, lowered, quarters, randomize

# The other test files of this folder have the cases for these.
WINOGRAD_RULES = [(rules.POOLED, rules.PooledWinograd), (rules.UNPOOLED, rules.Winograd)]
ELSEWHERE = [*rules.TRANSFORMER_RULES, *rules.TEXTBOOK_RULES, *WINOGRAD_RULES]
ELSEWHERE += [(rules.UNPOOLED, rules.Narrow)]
IMAGE_RULES = [rule for rule in rules.RULES if rule not in ELSEWHERE and rule[0] != rules.JOINED]
sizes = st.integers(1, 3)
channels = st.integers(1, 70)
paddings = st.sampled_from(["valid", "same"])
filling = {
    "fill_mode": st.sampled_from(["reflect", "nearest", "wrap", "constant"]),
    "interpolation": st.sampled_from(["bilinear", "nearest"]),
    "fill_value": st.sampled_from([0.0, 2.5]),
}
window = {
    "kernel_size": st.tuples(st.integers(1, 5), st.integers(1, 5)) | st.just(1),
    "strides": st.just(1) | st.tuples(sizes, sizes),
    "padding": paddings,
    "use_bias": st.booleans(),
}
pool = {"pool_size": st.tuples(sizes, sizes), "strides": st.none() | sizes, "padding": paddings}
margin = st.tuples(st.integers(0, 2), st.integers(0, 2))
factor = st.floats(0.01, 0.9)

ARGUMENTS = {
    layers.Activation: {
        "activation": st.sampled_from(["relu", "swish", "sigmoid", "tanh", "gelu"])
    },
    layers.Add: {},
    layers.AveragePooling2D: pool,
    layers.BatchNormalization: {"center": st.booleans(), "scale": st.booleans()},
    layers.Conv2D: {"filters": channels, **window},
    layers.Dense: {"units": channels, "use_bias": st.booleans()},
    layers.DepthwiseConv2D: window,
    layers.Dropout: {"rate": factor, "noise_shape": st.sampled_from([None, (None, 1, 1, 1)])},
    layers.GlobalAveragePooling2D: {"keepdims": st.booleans()},
    layers.MaxPooling2D: pool,
    layers.Multiply: {},
    layers.Normalization: {},
    layers.RandomBrightness: {"factor": factor, "value_range": st.just((-2, 2))},
    layers.RandomContrast: {"factor": factor, "value_range": st.just((-2, 2))},
    layers.RandomFlip: {},
    layers.RandomRotation: {"factor": factor, **filling},
    layers.RandomShear: {"x_factor": st.floats(0, 1), "y_factor": st.floats(0, 1), **filling},
    layers.RandomTranslation: {"height_factor": factor, "width_factor": factor, **filling},
    layers.RandomZoom: {"height_factor": factor, "width_factor": factor, **filling},
    layers.ReLU: {"max_value": st.sampled_from([None, 2.0])},
    layers.Rescaling: {"scale": factor, "offset": factor},
    layers.SpatialDropout2D: {"rate": factor},
    layers.ZeroPadding2D: {"padding": st.tuples(margin, margin)},
}


def _is_layer(kind):
    return isinstance(kind, type) and kind is not Cast


def draw_chain(data, links):
    chain = []
    for link in links:
        if link.kinds == (Cast,) or (link.optional and data.draw(st.booleans())):
            continue
        kind = data.draw(st.sampled_from([kind for kind in link.kinds if _is_layer(kind)]))
        arguments = {} if link is rules.HALVING else ARGUMENTS[kind]
        if links[0] is rules.PADDING and kind in rules.POOLS:
            arguments = pool | {"padding": st.just("valid")}
        if link.condition is rules.CLIPPING.condition and kind is layers.Activation:
            arguments = {"activation": st.just("relu")}
        chain.append(kind(**data.draw(st.fixed_dictionaries(arguments))))
    return chain


def draw_squeeze_excite(data, depth):
    def conv(filters):
        return layers.Conv2D(filters, 1, use_bias=data.draw(st.booleans()))

    pooling = layers.GlobalAveragePooling2D(keepdims=data.draw(st.booleans()))
    reshaping = [] if pooling.keepdims else [layers.Reshape((1, 1, depth))]
    first, second = draw_chain(data, [rules.ACTIVATION] * 2)
    squeezing = conv(data.draw(channels))
    return [pooling, *reshaping, squeezing, first, conv(depth), second, layers.Multiply()]


def model_of(chain, shape):
    shapes = {layers.Add: [shape, shape], layers.Multiply: [shape, (1, 1, shape[2])]}
    inputs = [minidl.Input(one) for one in shapes.get(type(chain[0]), [shape])]
    x = inputs
    for layer in chain:
        x = layer([x, *inputs] if type(layer) is layers.Multiply and x is not inputs else x)
    return minidl.Model(inputs, x)


@pytest.mark.parametrize(
    ("links", "kind"),
    IMAGE_RULES,
    ids=[f"{i}-{k.__name__}" for i, (_, k) in enumerate(IMAGE_RULES)],
)
@settings(max_examples=40, phases=[Phase.generate])  # shrinking would compile many more kernels
@given(data=st.data())
def test_a_compiled_step_equals_its_chain(links, kind, data):
    seeding.set_random_seed(0)
    side = st.integers(1, 13)
    depth = st.sampled_from([1, 3]) if kind is rules.Augment else channels
    shape = data.draw(st.tuples(side, side, depth))
    excites = kind is rules.SqueezeExcite
    chain = draw_squeeze_excite(data, shape[2]) if excites else draw_chain(data, links)
    try:
        model = model_of(chain, shape)
    except ValueError:  # a window larger than the image
        assume(False)
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    randomize(model, rng)
    batch = data.draw(st.sampled_from([1, 2, 9]))
    xs = [quarters(rng, (batch, *symbol.shape[1:])) for symbol in model.inputs]
    if kind is rules.Normalize:  # a value equal to its batch's mean would land on ReLU's kink
        xs = [rng.normal(3, 2, x.shape).astype(np.float32) for x in xs]

    # Of the ways to use the chain, take one in which this rule replaces the whole of it.
    ways = [(a, b, c) for a in (True, False) for b in (True, False) for c in (True, False)]
    for training, trainable, watch_inputs in data.draw(st.permutations(ways)):
        model.trainable = trainable
        last = (
            substitution.substitute(lowered(model, xs, training, watch_inputs))
            .instructions[-1]
            .layer
        )
        if isinstance(last, kind) and [s.layer for s in last.chain][-len(chain) :] == chain:
            break
    else:
        pytest.fail(f"{kind.__name__} never replaced {chain}")
    assert_engines_agree(model, xs, training, watch_inputs)
