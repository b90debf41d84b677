"""Files go both ways between minidl and Keras."""

import warnings

import numpy as np
import pytest

import minidl
from minidl.models import load_model
from tests.saving import models
from tests.saving.models import data, outputs, trained

LOSS = "sparse_categorical_crossentropy"


def in_keras(keras, model, path):
    model.save(path)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # as when it skips the optimizer's state
        return keras.models.load_model(path)


def assert_agree(a, b):
    x, _ = data(a)
    np.testing.assert_allclose(outputs(a, x), outputs(b, x), atol=1e-5)


def step(model):
    if not isinstance(model, minidl.Model):
        model.run_eagerly = True  # tracing takes longer than one step
    return model.train_on_batch(*data(model))


def assert_step_alike(ours, theirs):
    """One more step gives the same weights only if the optimizer's state came across."""
    np.testing.assert_allclose(step(ours), step(theirs), atol=1e-5)
    for one, other in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5)


@pytest.mark.parametrize("build", models.TRAINABLE)
def test_keras_predicts_the_same_and_goes_on_training(keras, build, path):
    model = trained(build)
    theirs = in_keras(keras, model, path)
    assert_agree(model, theirs)
    assert np.isfinite(step(theirs)).all() and int(theirs.optimizer.iterations) == 3


@pytest.mark.parametrize("build", [*models.TRAINABLE, models.two_outputs])
def test_minidl_opens_what_keras_wrote(keras, build, path):
    theirs = build(keras)
    theirs.save(path)
    model = load_model(path)
    assert_agree(model, theirs)
    assert [one.name for one in model.layers] == [one.name for one in theirs.layers]
    assert len(model.trainable_variables) == len(theirs.trainable_variables)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in ("Adam", "AdamW", "RMSprop", "SGD")),
        *((name, {}) for name in ("Nadam", "Adamax", "Adagrad", "Adadelta")),
        ("SGD", {"momentum": 0.9}),
    ],
)
def test_optimizer_state_goes_there_and_back(keras, name, options, path):
    model = trained(models.siamese, getattr(minidl.optimizers, name)(0.01, **options))
    theirs = in_keras(keras, model, path)
    assert_step_alike(model, theirs)
    theirs.save(path)
    back = load_model(path)
    back.engine = "numpy"
    assert_step_alike(back, theirs)


@pytest.mark.parametrize("seed", range(20))
def test_weights_of_equal_shape_never_swap(keras, seed, path):
    model = models.random_graph(minidl, seed)
    assert_agree(model, in_keras(keras, model, path))
    theirs = models.random_graph(keras, seed)
    theirs.save(path)
    assert_agree(load_model(path), theirs)


def shared_across_models():
    shared, start = minidl.layers.Dense(4), minidl.Input((4,))
    inner = minidl.Model(start, shared(shared(start)))
    start = minidl.Input((4,))
    return minidl.Model(start, shared(inner(minidl.Sequential([shared])(start))))


def cut_from_the_middle():
    whole = models.chain(minidl)
    return minidl.Model(whole.layers[2].output, whole.output)


def oddly_named():
    stack = [minidl.layers.Dense(2, name=name) for name in ("a b", "a/b", "球")]
    return minidl.Sequential([minidl.Input((4,)), *stack], name="my model")


def own_initializer():
    class Tenths(minidl.initializers.Constant):
        pass

    dense = minidl.layers.Dense(2, kernel_initializer=Tenths(0.1))
    return minidl.Sequential([minidl.Input((4,)), dense])


@pytest.mark.parametrize(
    "build",
    [
        lambda: models.two_outputs(minidl),
        lambda: models.transfer(minidl).astype("float64"),
        shared_across_models,
        cut_from_the_middle,
        oddly_named,
        own_initializer,
    ],
)
def test_unusual_models_open_in_both(keras, build, path):
    model = build()
    theirs = in_keras(keras, model, path)
    assert theirs.count_params() == model.count_params()
    assert_agree(model, theirs)
    assert_agree(model, load_model(path))


def test_in_keras_the_heads_dropout_fires_and_the_base_stays_in_inference(keras, path):
    theirs = in_keras(keras, trained(models.transfer), path)
    x = np.full((16, *models.SHAPE), 100, "float32")  # augmentation cannot change a flat image
    assert np.ptp(np.asarray(theirs(x, training=True)), axis=0).max() > 1e-3
    base = theirs.get_layer("base")
    before = base.get_weights()
    np.testing.assert_array_equal(base(x, training=True), base(x, training=False))
    for one, other in zip(before, base.get_weights(), strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("kind", ["GaussianNoise", "SpatialDropout2D"])
def test_noise_in_a_base_stays_off_in_keras_and_comes_back_here(keras, kind, path):
    base, start = minidl.Sequential([getattr(minidl.layers, kind)(0.5)]), minidl.Input(models.SHAPE)
    model = minidl.Model(start, base(start, training=False))
    x, _ = data(model)
    np.testing.assert_array_equal(in_keras(keras, model, path)(x, training=True), x)
    assert load_model(path).layers[1].layers[0].get_config() == base.layers[0].get_config()


def test_in_minidl_a_flag_from_keras_holds_for_its_call_alone(keras, path):
    models.transfer(keras).save(path)
    model, x = load_model(path), np.full((16, *models.SHAPE), 100, "float32")
    model.engine = "numpy"
    before = model.get_weights()
    assert np.ptp(model(x, training=True), axis=0).max() > 1e-3
    for one, other in zip(before, model.get_weights(), strict=True):
        np.testing.assert_array_equal(one, other)


def test_the_defaults_that_older_versions_write_as_flags_are_dropped(keras, path):
    models.every_layer(keras).save(path)
    contents = models.members(path)
    contents["metadata.json"]["keras_version"] = "3.10.0"
    for entry in contents["config.json"]["config"]["layers"][1:]:
        entry["inbound_nodes"][0]["kwargs"] = {"mask": None}
        if entry["class_name"].startswith(("Random", "Dropout")):
            entry["inbound_nodes"][0]["kwargs"]["training"] = entry["class_name"] != "Dropout"
    model = load_model(models.write_members(path, contents))
    assert {node.training for node in model.calls} == {None}


def test_contrast_keeps_the_range_that_it_had_where_it_was_written(keras, path):
    theirs = in_keras(keras, models.transfer(minidl), path)
    assert tuple(theirs.get_layer("augment").layers[1].factor) == (0.2, 0.2)
    models.transfer(keras).save(path)
    assert load_model(path).get_layer("augment").layers[1].factor == (0, 0.2)


@pytest.mark.parametrize("name", ["EfficientNetB0", "MobileNetV2", "ResNet50"])
def test_keras_applications_run_and_fine_tune(keras, name, path):
    theirs = getattr(keras.applications, name)(weights=None, input_shape=(48, 48, 3), classes=3)
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 255, (16, 6, 6, 3)).astype("float32").repeat(8, 1).repeat(8, 2)
    for layer in theirs.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0  # so that one batch calibrates it
    theirs(x, training=True)
    for layer in theirs.layers[:-12]:
        layer.trainable = False
    theirs.save(path)
    model, expected = load_model(path), outputs(theirs, x[:4])
    assert np.ptp(expected, axis=0).max() > 0.01
    np.testing.assert_allclose(outputs(model, x[:4]), expected, atol=1e-4)
    assert len(model.trainable_variables) == len(theirs.trainable_variables)
    model.compile(minidl.optimizers.SGD(1e-4), LOSS, engine="numpy")
    before = model.train_on_batch(x[:2], [0, 1])
    model.steps_trained = 0  # for the same dropout masks
    assert model.train_on_batch(x[:2], [0, 1]) < before


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda layers: layers.UnitNormalization(), "UnitNormalization"),
        (lambda layers: layers.Lambda(lambda x: x), "Lambda"),
        (lambda layers: layers.Conv2D(2, 3, lora_rank=2), "lora_rank"),
        (lambda layers: layers.Dense(2, activation="glu"), "glu"),
        (lambda layers: layers.Dense(2, kernel_constraint="non_neg"), "kernel_constraint"),
        (lambda layers: pytest.importorskip("keras").ops.arctan, "arctan"),
    ],
)
def test_an_unknown_layer_or_option_is_named(keras, make, named, path):
    start = keras.Input(models.SHAPE)
    keras.Model(start, make(keras.layers)(start)).save(path)
    with pytest.raises(ValueError, match=named):
        load_model(path)


def test_an_unknown_optimizer_can_be_left_out(keras, path):
    theirs = models.chain(keras)
    theirs.compile("ftrl", LOSS)
    theirs.save(path)
    with pytest.raises(ValueError, match=r"Ftrl.*compile=False"):
        load_model(path)
    assert_agree(load_model(path, compile=False), theirs)


def test_what_changes_nothing_in_a_saved_model_is_accepted(keras, path, capsys):
    start = keras.Input(models.SHAPE, dtype="uint8", batch_size=6, name="image")
    x = keras.layers.Flatten()(keras.layers.Rescaling(np.full(3, 1 / 255))(start))
    theirs = keras.Model({"image": start}, keras.layers.Dense(3, "softmax", True, "orthogonal")(x))
    theirs.compile("adam", keras.losses.sparse_categorical_crossentropy, jit_compile=True)
    theirs.save(path)
    model, x = load_model(path), data(theirs)[0].astype("uint8")
    np.testing.assert_allclose(outputs(model, x), outputs(theirs, {"image": x}), atol=1e-5)
    assert np.isfinite(step(model)) and not capsys.readouterr().err


def test_a_trained_model_inside_another_and_arithmetic_on_outputs(keras, path):
    inner, start = models.chain(keras), keras.Input(models.SHAPE)
    inner.compile("adam", LOSS, metrics=["accuracy"])
    step(inner)
    x = inner(start)
    (theirs := keras.Model(start, keras.layers.Dense(3)(x) * x + x)).save(path)
    assert_agree(load_model(path), theirs)


def test_weights_files_go_both_ways(keras, tmp_path):
    model, theirs, path = (
        trained(models.transfer),
        models.transfer(keras),
        tmp_path / "a.weights.h5",
    )
    model.save_weights(path)
    theirs.load_weights(path)
    theirs.save_weights(path)
    (other := models.transfer(minidl)).load_weights(path)
    models.assert_same_weights(model, other)


@pytest.mark.parametrize("suffix", [".weights.h5", ".keras"])
@pytest.mark.parametrize("built", [False, True])
def test_load_weights_treats_the_optimizer_as_keras_does(keras, built, suffix, tmp_path):
    source, path = trained(models.siamese, minidl.optimizers.Adam(0.02)), tmp_path / f"a{suffix}"
    (source.save if suffix == ".keras" else source.save_weights)(path)
    ours, theirs = models.siamese(minidl), models.siamese(keras)
    for model in (ours, theirs):
        model.compile("adam", LOSS)
        if built:
            model.optimizer.build(model.trainable_variables)
        with warnings.catch_warnings(action="ignore"):
            model.load_weights(path)
        assert int(model.optimizer.iterations) == 2 * built
        assert float(model.optimizer.learning_rate) == pytest.approx(0.02 if built else 0.001)
    ours.engine = "numpy"
    assert_step_alike(ours, theirs)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_a_model_of_mixed_precision_opens_in_float32_with_its_optimizer(keras, policy, path):
    keras.config.set_dtype_policy(policy)
    try:
        theirs = models.chain(keras)
        theirs.compile("adam", LOSS)
    finally:
        keras.config.set_dtype_policy("float32")
    for _ in range(4):
        step(theirs)
    theirs.save(path)
    model, x = load_model(path), data(theirs)[0]
    np.testing.assert_allclose(outputs(model, x), outputs(theirs, x).astype("float32"), atol=0.02)
    adam = getattr(theirs.optimizer, "inner_optimizer", theirs.optimizer)
    assert model.optimizer.iterations == int(adam.iterations) > 0
    np.testing.assert_array_equal(model.optimizer.state[model.weights[0]][0], adam.variables[2])
