"""Subclasses with `call`, attention, penalties, several outputs and schedules, against Keras."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.datasets import load_digits

import minidl
from tests.graph.subclasses import classes
from tests.parity.compare import assert_close

rng = np.random.default_rng(0)
DIGITS, LABELS = load_digits().images[:16, :, :, None].astype("float32"), load_digits().target[:16]
PAIR = [rng.normal(size=(8, size)).astype("float32") for size in (3, 2)]


def shaken(model):
    """No weight is left at the 0 or 1 that would hide a slip."""
    model.set_weights([one + rng.normal(0, 0.1, one.shape) for one in model.get_weights()])
    return model


def keras_gradients(model, loss):
    with tf.GradientTape() as tape:
        value = loss()
    return [
        tf.convert_to_tensor(g).numpy() for g in tape.gradient(value, model.trainable_variables)
    ]


def test_a_vision_transformer_has_keras_outputs_and_gradients(engine):
    theirs, ours = (classes(library).VisionTransformer() for library in (keras, minidl))
    theirs(DIGITS), ours(DIGITS)
    ours.set_weights(shaken(theirs).get_weights())
    ours.compile("sgd", "sparse_categorical_crossentropy", engine=engine)
    loss = keras.losses.SparseCategoricalCrossentropy()
    expected = keras_gradients(theirs, lambda: loss(LABELS, theirs(DIGITS)))
    assert np.abs(ours.predict(DIGITS, verbose=0) - theirs(DIGITS)).max() < 1e-5
    for found, wanted in zip(ours.gradients(DIGITS, LABELS).weights, expected, strict=True):
        assert np.abs(found - wanted).max() < 1e-5
    assert max(np.abs(one).max() for one in expected) > 0.05


@pytest.mark.parametrize(("name", "x"), [("VisionTransformer", DIGITS), ("Odd", PAIR)])
@pytest.mark.parametrize(("writer", "reader"), [(minidl, keras), (keras, minidl)])
def test_a_subclass_goes_through_a_file_each_way(name, x, writer, reader, tmp_path):
    first = getattr(classes(writer), name)()
    first(x)
    shaken(first).save(path := tmp_path / "model.keras")
    second = reader.models.load_model(path, custom_objects=vars(classes(reader)))
    flat = [keras.tree.flatten(model(x)) for model in (first, second)]
    assert_close("outputs", *([np.asarray(one) for one in side] for side in flat), 1e-5)


def test_penalties_and_weighted_outputs_train_in_lockstep(engine):
    y = {"sum": PAIR[1][::-1].copy(), "other": PAIR[1] ** 2}
    weights = {"sum": rng.uniform(size=8), "other": np.ones(8)}
    theirs, ours = (classes(library).Odd() for library in (keras, minidl))
    theirs(PAIR), ours(PAIR)
    ours.set_weights(shaken(theirs).get_weights())
    logs = []
    for library, model in ((keras, theirs), (minidl, ours)):
        rate = library.optimizers.schedules.ExponentialDecay(0.1, 2, 0.5)
        model.compile(
            optimizer=library.optimizers.SGD(rate),
            loss={
                "sum": "mse",
                "other": lambda a, b, ops=library.ops: ops.sum(ops.abs(a - b) ** 1.5, -1),
            },
            loss_weights={"sum": 0.3, "other": 2},
            metrics={"sum": ["mae"]},
        )
        ours.engine = engine
        options = {"batch_size": 4, "epochs": 2, "shuffle": False, "verbose": 0}
        logs.append(model.fit(PAIR, y, sample_weight=weights, **options).history)
    assert logs[0].keys() == logs[1].keys()
    assert_close("logs", *([np.array(one[key]) for key in logs[0]] for one in logs), 1e-5)
    assert_close("weights", ours.get_weights(), theirs.get_weights(), 1e-5)


def segmenter(library):
    start = library.Input((4, 4, 2))
    return library.Model(start, library.layers.Conv2D(3, 1, activation="softmax")(start))


def test_a_weight_for_each_pixel():
    x, y = rng.normal(size=(5, 4, 4, 2)).astype("float32"), rng.integers(0, 3, (5, 4, 4))
    theirs, ours, weights = segmenter(keras), segmenter(minidl), rng.uniform(size=y.shape)
    ours.set_weights(theirs.get_weights())
    for model in (theirs, ours):
        model.compile("sgd", "sparse_categorical_crossentropy")
    losses = [model.train_on_batch(x, y, weights) for model in (theirs, ours)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)
    assert_close("weights", ours.get_weights(), theirs.get_weights(), 1e-6)


MASK = rng.random((1, 5, 7)) < 0.4
MASK[0, 0] = False  # this query may see no key


@pytest.mark.parametrize(
    ("shapes", "options", "arguments"),
    [
        ([(5, 6), (7, 4), (7, 3)], {"value_dim": 5, "output_shape": (2, 3)}, {}),
        ([(5, 6), (7, 4)], {"use_bias": False}, {"attention_mask": MASK}),
        ([(5, 6), (5, 6)], {}, {"use_causal_mask": True}),
        ([(2, 3, 6), (4, 2, 6)], {}, {}),
    ],
)
def test_attention_in_a_model_and_its_file(shapes, options, arguments, tmp_path):
    def model_of(library):
        inputs = [library.Input(shape) for shape in shapes]
        attention = library.layers.MultiHeadAttention(2, 3, **options)
        return library.Model(inputs, attention(*inputs, return_attention_scores=True, **arguments))

    x = [rng.normal(size=(2, *shape)).astype("float32") for shape in shapes]
    theirs, ours = shaken(model_of(keras)), model_of(minidl)
    ours.set_weights(theirs.get_weights())
    theirs.save(tmp_path / "theirs.keras"), ours.save(tmp_path / "ours.keras")
    others = (
        minidl.models.load_model(tmp_path / "theirs.keras"),
        keras.models.load_model(tmp_path / "ours.keras"),
    )
    for model in (ours, *others):
        assert_close("outputs", map(np.asarray, model(x)), map(np.asarray, theirs(x)), 1e-5)


def test_attentions_kernels_start_as_wide_as_keras():
    x = np.zeros((1, 2, 64), "float32")
    built = [library.layers.MultiHeadAttention(8, 16) for library in (keras, minidl)]
    spreads = [[one.std() for one in (layer(x, x), layer.get_weights())[1]] for layer in built]
    np.testing.assert_allclose(*spreads, rtol=0.05)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("ExponentialDecay", (0.1, 7, 0.5)),
        ("ExponentialDecay", (0.1, 7, 0.5, True)),
        ("InverseTimeDecay", (0.1, 7, 0.5, True)),
        ("PiecewiseConstantDecay", ([3, 10], [1.0, 0.5, 0.1])),
        ("PolynomialDecay", (0.1, 9, 0.01, 2.0)),
        ("PolynomialDecay", (0.1, 9, 0.01, 1.0, True)),
        ("CosineDecay", (0.1, 20, 0.2)),
        ("CosineDecay", (0.0, 20, 0.2, "warm", 0.3, 5)),
        ("CosineDecayRestarts", (0.1, 5.5, 2.0, 0.5, 0.1)),
        ("CosineDecayRestarts", (0.1, 5.5, 1.0)),
    ],
)
def test_schedules_and_their_files(name, arguments, tmp_path):
    theirs, ours = (getattr(one.optimizers.schedules, name)(*arguments) for one in (keras, minidl))
    steps = [step for step in range(38) if step % 11]  # at a restart, rounding picks the side
    np.testing.assert_allclose([ours(n) for n in steps], [theirs(n) for n in steps], 1e-4, 1e-7)
    model = segmenter(minidl)
    model.compile(minidl.optimizers.Adam(ours), "mse")
    model.optimizer.iterations = 4
    model.save(path := tmp_path / "model.keras")
    for library in (keras, minidl):
        rate = library.models.load_model(path).optimizer.learning_rate
        assert float(rate) == pytest.approx(ours(4), rel=1e-5)


def test_a_lambda_without_a_name_opens_in_keras_with_no_code_in_its_file(tmp_path):
    scale = minidl.layers.Lambda(lambda x: x[:, :2] / 255 - 1)
    model = minidl.Sequential([minidl.Input((3,)), scale, minidl.layers.Dense(2)])
    model.save(path := tmp_path / "model.keras")
    assert_close("outputs", [keras.models.load_model(path)(PAIR[0])], [model(PAIR[0])], 1e-6)


def test_a_lambda_of_keras_is_given_by_its_layers_name(tmp_path):
    double = keras.layers.Lambda(lambda x: 2 * x, name="double")
    keras.Sequential([keras.Input((3,)), double]).save(path := tmp_path / "model.keras")
    with pytest.raises(ValueError, match=r"runs no code.*custom_objects=\{'double'"):
        minidl.models.load_model(path)
    ours = minidl.models.load_model(path, custom_objects={"double": lambda x: 2 * x})
    np.testing.assert_array_equal(ours(PAIR[0]), 2 * PAIR[0])


def test_steps_divide_arrays_as_in_keras():
    x, y = rng.normal(size=(1000, 4, 4, 2)).astype("float32"), rng.integers(0, 3, (1000, 4, 4))
    theirs, ours = segmenter(keras), segmenter(minidl)
    ours.set_weights(theirs.get_weights())
    found = []
    for model in (theirs, ours):
        model.compile("sgd", "sparse_categorical_crossentropy")
        options = {"steps_per_epoch": 4, "validation_steps": 3, "shuffle": False, "verbose": 0}
        logs = model.fit(x, y, validation_data=(x, y), **options).history
        score = model.evaluate(x, y, steps=7, verbose=0)
        found.append([len(model.predict(x, steps=10, verbose=0)), *logs["val_loss"], score])
    assert found[1] == pytest.approx(found[0], rel=1e-5)
