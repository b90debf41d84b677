"""Replayed runs against the same program run step by step: they must agree bit for bit."""

import math
import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import minidl
from minidl import layers
from minidl.fast import replay, staging, substitution
from minidl.fast.kernels.channelwise import affine, constant
from minidl.fast.steps import elementwise
from minidl.support import seeding
from tests.fast.comparing import chain, lowered, randomize
from tests.fast.test_random_graphs import random_model
from tests.fast.test_staging import squeeze_excite_network


@pytest.fixture(autouse=True)
def _record_at_once(monkeypatch):
    monkeypatch.setattr(replay, "FIRST", 1)


def stretches(program):
    for step in (one.layer for one in program.instructions):
        if isinstance(step, replay.Replayed):
            yield step
        elif isinstance(step, staging.Stage):
            yield from stretches(step.program)


def replays_of(model):
    programs = (one.program for one in model.programs._prepared.values())
    return [one for program in programs for one in stretches(program) if one.playbacks]


def history(model, program, shape):
    """All that a few rounds give. Each has new weights, and two passes before either goes back."""
    rng, seen = np.random.default_rng(0), []
    for weight in model.weights:
        weight.grad = np.zeros_like(weight.value)
    for turn in range(3):
        randomize(model, rng)
        passes = []
        for step in (2 * turn, 2 * turn + 1):
            with seeding.moment(step):
                values, backward = program.run([rng.normal(size=shape).astype(np.float32)])
            passes.append((values[program.outputs[0]], backward))
            for weight in model.weights:
                weight.value[...] *= 0.75  # in place, which nothing can notice
        for y, backward in passes:
            dy = rng.normal(size=y.shape).astype(np.float32)
            seen += [y, *backward({program.outputs[0]: dy}).values()]
        seen += [array for w in model.weights for array in (w.value, w.grad.copy())]
        for weight in model.weights:
            weight.grad = weight.grad * 0.5
    return seen


def assert_replays_agree(monkeypatch, model, shape, training, watch_inputs):
    """Returns the stretches, once they have been replayed."""
    program = substitution.optimise(lowered(model, [np.empty(shape)], training, watch_inputs))
    with monkeypatch.context() as never:
        never.setattr(replay, "FIRST", math.inf)
        wanted = history(model, program, shape)
    assert not any(one.playbacks for one in stretches(program))
    for one in stretches(program):
        one._runs.clear()
    for got, want in zip(history(model, program, shape), wanted, strict=True):
        assert (got.shape, got.tobytes()) == (want.shape, want.tobytes())
    return list(stretches(program))


def joined(merge):
    images = minidl.Input((9, 10, 3))
    x = layers.Conv2D(3, 1)(layers.MaxPooling2D(1)(images))
    return minidl.Model(images, merge(x, layers.Conv2D(3, 1)(x)))


def gated(images, x):
    return layers.Multiply()([x, layers.GlobalAveragePooling2D(keepdims=True)(images)])


def after_conv(*body, filters=5):
    return chain((9, 10, 3), layers.Rescaling(0.5, 1), layers.Conv2D(filters, 1), *body)


MODELS = {
    "dense": lambda: after_conv(layers.Flatten(), layers.Dense(7, "relu"), layers.Dense(1)),
    "strided": lambda: after_conv(layers.Conv2D(4, 3, 2, "same", activation="tanh")),
    "pooled": lambda: after_conv(layers.Conv2D(6, 3, activation="relu"), layers.MaxPooling2D()),
    "winograd": lambda: after_conv(layers.Conv2D(17, 3, padding="same"), filters=16),
    "pooled winograd": lambda: after_conv(layers.Conv2D(16, 3), layers.MaxPooling2D(), filters=16),
    "transposed": lambda: after_conv(layers.Conv2DTranspose(4, 3, 2, "same", activation="relu")),
    "narrow": lambda: after_conv(layers.Conv2D(1, 5, padding="same", activation="relu")),
    "norm": lambda: after_conv(layers.BatchNormalization(), layers.ReLU(), layers.MaxPooling2D()),
    "bare norm": lambda: after_conv(layers.ELU(), layers.BatchNormalization(scale=False)),
    "dropout": lambda: after_conv(layers.Dropout(0.4), layers.SpatialDropout2D(0.3)),
    "pools": lambda: after_conv(layers.AveragePooling2D(), layers.MaxPooling2D()),
    "borders": lambda: after_conv(layers.Cropping2D(1), layers.ZeroPadding2D(2)),
    "tokens": lambda: after_conv(
        layers.Reshape((90, 5)),
        layers.EinsumDense("abc,cd->abd", (90, 6), bias_axes="d"),
        layers.Softmax(),
        layers.LayerNormalization(),
    ),
    "depthwise": lambda: after_conv(layers.DepthwiseConv2D(3), layers.BatchNormalization()),
    "residual": lambda: joined(lambda a, b: layers.ReLU()(layers.Add()([a, b]))),
    "joined": lambda: joined(lambda a, b: layers.Concatenate()([a, b])),
    "shortcut": lambda: joined(lambda a, b: layers.Add()([layers.Conv2D(3, 1)(b), a])),
    "gated": lambda: joined(gated),
    "squeeze-excite": squeeze_excite_network,
}
WAYS = {"predicting": (False, False), "learning": (True, False), "watched": (True, True)}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", MODELS)
def test_each_kind_of_step_is_replayed_exactly(monkeypatch, name, way):
    model, (training, watch_inputs) = MODELS[name](), WAYS[way]
    model.trainable = training
    shape = (3, *model.input_shape[1:])
    found = assert_replays_agree(monkeypatch, model, shape, training, watch_inputs)
    assert found and all(one.playbacks for one in found)


def test_the_cases_above_hold_every_step_that_may_be_replayed():
    seen = set()
    for make in MODELS.values():
        for training in (False, True):
            model = make()
            model.trainable = training
            x = np.empty((1, *model.input_shape[1:]))
            for one in stretches(substitution.optimise(lowered(model, [x], training, False))):
                seen |= {type(step.layer) for step in one.program.instructions}
    assert seen >= {*replay.BOTH_WAYS, *replay.FORWARD_ONLY, elementwise.Rescale}


@pytest.mark.parametrize("seed", range(60))
def test_a_random_graph_is_replayed_exactly(monkeypatch, seed):
    monkeypatch.setattr(staging, "CACHED", 2000 if seed % 5 == 0 else staging.CACHED)
    model = random_model(np.random.default_rng(seed))
    model.layers[-1].trainable = seed % 4 != 1
    shape = (9, *model.input_shape[1:])
    assert_replays_agree(monkeypatch, model, shape, seed % 2 == 0, seed % 3 == 0)


def small_model():
    seeding.set_random_seed(1)
    body = [layers.BatchNormalization(), layers.ReLU(), layers.MaxPooling2D(), layers.Flatten()]
    model = after_conv(*body, layers.Dropout(0.3), layers.Dense(4, "softmax"))
    model.compile("adam", "sparse_categorical_crossentropy")
    return model


IMAGES = np.random.default_rng(0).integers(0, 9, (22, 9, 10, 3), np.uint8)
LABELS = np.arange(22) % 4


def assert_same_story(monkeypatch, story):
    """`story(model)` gives the same arrays with replays as without."""
    model = small_model()
    found = story(model)
    assert replays_of(model)
    monkeypatch.setattr(replay, "FIRST", math.inf)
    for got, want in zip(found, story(small_model()), strict=True):
        np.testing.assert_array_equal(got, want)


def test_training_through_changes_of_settings(monkeypatch):
    def story(model):
        _, conv, norm, *_, dropout, _ = model.layers
        changes = [(model.optimizer, "learning_rate", 0.1), (dropout, "rate", 0.6)]
        changes += [(norm, "momentum", 0.5), (norm, "epsilon", 0.1), (conv, "trainable", False)]
        seen = []
        for change in changes:
            setattr(*change)
            model.fit(IMAGES, LABELS, batch_size=4, epochs=2, verbose=0)
            seen += [model.predict(IMAGES, batch_size=4, verbose=0), *model.get_weights()]
        return seen

    assert_same_story(monkeypatch, story)


def test_inputs_of_any_dtype_and_layout(monkeypatch):
    floats = IMAGES.astype(np.float32)
    inputs = [IMAGES, floats, IMAGES[::-1], np.asfortranarray(floats), IMAGES * 0.5, IMAGES > 3]
    assert_same_story(monkeypatch, lambda model: [model(x) for x in inputs * 2])


def test_freezing_between_the_two_passes(monkeypatch):
    def story(model):
        for turn in range(3):
            model.trainable = True
            y, backward = model.forward(IMAGES, training=True)
            model.trainable = turn == 1
            backward(y)
        return [weight.grad for weight in model.weights]

    assert_same_story(monkeypatch, story)


def test_weights_that_shared_an_array_when_they_were_recorded(monkeypatch):
    def story(model):
        norm = model.layers[2]
        norm.beta.value = norm.gamma.value
        seen = [model(IMAGES)]
        norm.beta.value = norm.gamma.value + 1
        return seen + [model(IMAGES) for _ in range(3)]

    assert_same_story(monkeypatch, story)


def test_a_read_only_weight_that_is_borrowed_from_another_layer(monkeypatch):
    def story(model):
        bias = model.layers[-1].bias = layers.Layer().add_weight("bias", (4,), "ones")
        bias.value.flags.writeable = False
        seen = [model(IMAGES) for _ in range(2)]
        bias.value = np.arange(4)
        return [*seen, model(IMAGES)]

    assert_same_story(monkeypatch, story)


@pytest.mark.parametrize("read_only", [False, True])
def test_a_step_that_computes_in_numpy_is_not_replayed_even_if_listed(monkeypatch, read_only):
    def forward(self, x, training):
        ones, zeros = constant(1.0, 5), constant(0.0, 5)
        scale = ones * x.max()
        scale.flags.writeable = not read_only
        return affine(x, scale, zeros), None

    monkeypatch.setattr(elementwise.Activate, "forward", forward)
    model = after_conv(layers.AveragePooling2D(), layers.Activation("tanh"))
    model.trainable = False
    (stretch,) = assert_replays_agree(monkeypatch, model, (2, 9, 10, 3), False, False)
    assert not stretch.playbacks


def test_a_numpy_layer_runs_between_two_replays():
    calls = []

    class Counting(layers.Layer):
        def forward(self, x, training):
            calls.append(len(x))
            return x + 1, lambda dy: dy

    model = after_conv(Counting(), layers.Flatten(), layers.Dense(2))
    first = model(IMAGES)
    calls.clear()
    for _ in range(3):
        np.testing.assert_array_equal(model(IMAGES), first)
    assert calls == [22] * 3 and len(replays_of(model)) == 2


def test_an_interrupted_recording_leaves_no_trace(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    def story(model):
        with monkeypatch.context() as during, pytest.raises(KeyboardInterrupt):
            during.setattr(elementwise.Rescale, "forward", interrupt)
            model(IMAGES)
        return [model(IMAGES + turn) for turn in range(3)]

    assert_same_story(monkeypatch, story)


def test_threads_replay_one_recording_at_once():
    model, images = small_model(), list(IMAGES[:, None])
    wanted = list(map(model.predict_on_batch, images))
    assert replays_of(model)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(
            list(pool.map(model.predict_on_batch, images * 20)), wanted * 20
        )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_replays_its_parents_recording():
    model = small_model()
    wanted = model(IMAGES)
    if not (child := os.fork()):
        try:
            os._exit(int(not np.array_equal(model(IMAGES), wanted)))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_a_classifier_predicts_in_one_replay_and_keeps_tiny_probabilities():
    model = chain((3,), layers.Dense(3, "softmax", use_bias=False))
    model.set_weights([np.eye(3)])
    x = np.float32([[0, -30, -80]])
    for _ in range(2):
        np.testing.assert_allclose(model(x), np.exp(x), rtol=1e-5)
    (prepared,) = model.programs._prepared.values()
    assert [one.layer for one in prepared.program.instructions] == replays_of(model)


def test_a_recording_keeps_no_weight_or_input_alive():
    model, x = small_model(), IMAGES.copy()
    for _ in range(2):
        model.predict_on_batch(x)
    gone = [weakref.ref(one) for one in (x, *(weight.value for weight in model.weights))]
    model.set_weights(model.get_weights())
    del x
    assert replays_of(model) and not any(one() is not None for one in gone)


class Scaled(layers.Layer):
    def __init__(self):
        super().__init__()
        self.factors, self.table, self.options = [2.0], np.ones(1), SimpleNamespace(factor=2.0)
        self.nested = ({"factor": 2.0},)

    def call(self, x):
        factors = *self.factors, *self.table, self.options.factor, self.nested[0]["factor"]
        return x * float(math.prod(factors) * getattr(self, "extra", 1))


@pytest.mark.parametrize(
    "change",
    [
        lambda layer: layer.factors.append(3.0),
        lambda layer: layer.table.fill(3),
        lambda layer: setattr(layer.options, "factor", 6.0),
        lambda layer: layer.nested[0].update(factor=6.0),
        lambda layer: setattr(layer, "extra", 1.0),
        lambda layer: delattr(layer, "extra"),
    ],
)
def test_a_change_is_seen_after_many_predictions_without_one(change):
    model, x = chain((3,), layers.Dense(2), layer := Scaled()), np.ones((1, 3), np.float32)
    layer.extra = 1 / 3
    before = [model.predict_on_batch(x) for _ in range(4)][-1]
    change(layer)
    np.testing.assert_allclose(model.predict_on_batch(x), 3 * before, rtol=1e-6)


def test_the_shortest_way_to_a_prediction_keeps_its_checks_and_follows_changes():
    model, x = chain((4, 4, 1), layers.Rescaling(1 / 255), layers.Flatten()), IMAGES[:1, :4, :4, :1]
    for _ in range(3):
        model.predict_on_batch(x * 20.0)
    assert model.programs._replays
    with pytest.raises(ValueError, match="do not divide"):
        model.predict_on_batch(x * 30 / 255)
    model.layers[0].offset = 1.0
    np.testing.assert_allclose(model.predict_on_batch(x * 51.0)[0], x.ravel() / 5 + 1, rtol=1e-6)


def test_a_model_may_override_a_default_of_its_class():
    class Tempered(minidl.Model):
        temperature = 1.0

        def call(self, x):
            return x / self.temperature

    model, x = Tempered(), np.ones((1, 3), np.float32)
    assert model(x)[0, 0] == 1
    model.temperature = 2.0
    assert model(x)[0, 0] == 0.5


def test_a_list_is_still_watched_when_an_equal_one_has_taken_its_place():
    model, x = chain((3,), layer := Scaled()), np.ones((1, 3), np.float32)
    before = [model.predict_on_batch(x) for _ in range(2)][-1]
    layer.factors = list(layer.factors)
    model.predict_on_batch(x)
    layer.factors.append(3.0)
    np.testing.assert_array_equal(model.predict_on_batch(x), 3 * before)


def test_a_hand_written_layer_learns_though_it_was_built_late():
    class Shift(layers.Layer):
        def build(self, input_shape):
            self.shift = self.add_weight("shift", (), "zeros")

        def forward(self, x, training):
            def backward(dy):
                self.shift.grad += dy.sum()
                return dy

            return x + self.shift.value, backward

    class Growing(minidl.Model):
        def __init__(self):
            super().__init__()
            self.first, self.later, self.grown = layers.Dense(1), Shift(), False

        def call(self, x):
            return self.later(self.first(x)) if self.grown else self.first(x)

    model = Growing()
    model.compile("sgd", "mse")
    for grown in (False, True):
        model.grown = grown
        model.fit(np.zeros((4, 3)), np.ones(4), verbose=0)
    assert model.later.shift.value > 0
