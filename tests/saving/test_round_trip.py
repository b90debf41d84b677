"""A model that minidl saves comes back the same, and goes on training bit for bit."""

from pathlib import Path

import numpy as np
import pytest

import minidl
from minidl import layers, optimizers, saving
from minidl.models import load_model
from tests.saving import models
from tests.saving.models import assert_same_weights, data, outputs, trained


def reloaded(model, path, **options):
    model.save(path)
    return load_model(path, **options)


def assert_trains_alike(model, copy):
    histories = [one.fit(*data(one), batch_size=4, epochs=2, verbose=0) for one in (model, copy)]
    assert histories[0].history == histories[1].history
    assert_same_weights(model, copy)


@pytest.mark.parametrize(
    ("build", "engine"), [*((one, "numpy") for one in models.TRAINABLE), (models.transfer, "fast")]
)
def test_a_reloaded_model_goes_on_exactly(build, engine, path):
    model = trained(build, engine=engine)
    copy = reloaded(model, path)
    assert type(copy) is type(model) and copy.engine == engine
    described = [[(one.name, one.trainable) for one in m.layers] for m in (model, copy)]
    assert described[0] == described[1]
    assert_trains_alike(model, copy)


@pytest.mark.parametrize(
    "make",
    [
        lambda: optimizers.SGD(0.1 / 3),
        lambda: optimizers.SGD(momentum=0.9, nesterov=True, clipnorm=0.1),
        lambda: optimizers.RMSprop(),
        lambda: optimizers.AdamW(weight_decay=0.5),
    ],
)
def test_each_optimizer_keeps_its_state(make, path):
    optimizer = make()
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    model = trained(models.transfer, optimizer)
    optimizer.learning_rate /= 7
    assert_trains_alike(model, reloaded(model, path))


def test_the_state_of_a_layer_frozen_for_a_while_is_kept(path):
    model = trained(models.chain)
    model.layers[1].trainable = False
    copy = reloaded(model, path)
    model.trainable = copy.trainable = True
    assert_trains_alike(model, copy)


def test_float64_stays_float64(path):
    model = trained(lambda library: models.transfer(library).astype("float64"))
    assert_trains_alike(model, reloaded(model, path))


@pytest.mark.parametrize("seed", range(10))
def test_any_graph_comes_back(seed, path):
    model = models.random_graph(minidl, seed)
    x, _ = data(model)
    np.testing.assert_array_equal(outputs(reloaded(model, path), x), outputs(model, x))


def test_a_model_cut_from_the_middle_of_another(path):
    whole = models.chain(minidl)
    tail = minidl.Model(whole.layers[2].output, whole.output)
    x, _ = data(tail)
    np.testing.assert_array_equal(outputs(reloaded(tail, path), x), outputs(tail, x))


def test_a_layer_in_two_models_stays_one_layer(path):
    shared, start = layers.Dense(4), minidl.Input((4,))
    copy = reloaded(minidl.Model(start, shared(minidl.Sequential([shared])(start))), path)
    assert copy.count_params() == 20


def test_a_model_without_a_declared_input_still_takes_any_size(path):
    model = minidl.Sequential([layers.Conv2D(2, 3), layers.GlobalMaxPooling2D()])
    with pytest.raises(ValueError, match="no shapes yet"):
        model.save(path)
    model.build((None, 8, 8, 3))
    x = np.ones((1, 5, 9, 3))
    np.testing.assert_array_equal(outputs(reloaded(model, path), x), outputs(model, x))


def test_names_preprocessing_and_notes(tmp_path):
    model, path = models.chain(minidl), tmp_path / "new [é 球]" / "a{b}.keras"
    model.class_names, model.preprocessing = ["10", "2", "<b>=é球"], {"aspect": "pad"}
    saving.save(model, path, notes={"phase": 2})
    copy = saving.load_model(str(path))
    assert (copy.class_names, copy.preprocessing) == (["10", "2", "<b>=é球"], {"aspect": "pad"})
    assert saving.read_notes(path) == {"phase": 2} and copy.optimizer is None
    assert models.members(path)["minidl.json"]["input_size"] == [8, 8]


def test_compile_false_leaves_the_optimizer_out(path):
    assert reloaded(trained(models.chain), path, compile=False).optimizer is None


class Dense(minidl.Layer):
    """A learner's own layer, under a name that minidl has too, with no **options."""

    def __init__(self, shape):
        super().__init__()
        self.shape = shape

    def build(self, input_shape):
        self.kernel = self.add_weight("kernel", self.shape)

    def forward(self, x, training):
        noise = self.rng().normal(1, 0.1) if training else 1

        def backward(dy):
            self.kernel.grad += x.T @ dy * noise
            return dy @ self.kernel.value.T * noise

        return x @ self.kernel.value * noise, backward


class Block(minidl.Layer):
    """Holds one layer that it was given, and a list that it made."""

    def __init__(self, first, scale, **options):
        super().__init__(**options)
        self.first, self.scale = first, scale
        self.rest = [layers.Dense(4), layers.Dropout(0.5), layers.Dense(4)]

    def build(self, input_shape):
        for layer in self.layers:
            input_shape = layer.shape_after([input_shape])

    def forward(self, x, training):
        backs = []
        for layer in self.layers:
            x, back = layer.forward(x, training)
            backs.append(back)

        def backward(dy):
            dy = dy * self.scale
            for back in reversed(backs):
                dy = back(dy)
            return dy

        return x * self.scale, backward


class Scaled(minidl.losses.SparseCategoricalCrossentropy):
    pass


class Confidence(minidl.metrics.Metric):
    def scores(self, y_true, y_pred):
        return y_pred.max(axis=-1)


class Signs(optimizers.Optimizer):
    slot_count = 1

    def update(self, w, g, total):
        total += g
        return w - self.learning_rate * np.sign(total)


def test_classes_of_ones_own_come_in_through_custom_objects(path):
    block = Block(Dense((4, 4)), np.arange(4, dtype="float32"))
    block.rest[0].trainable = False
    model = minidl.Sequential(
        [minidl.Input((4,)), block, Dense((4, 4)), layers.Dense(3, "softmax")]
    )
    model.compile(Signs(0.01), Scaled(), [Confidence()], engine="numpy")
    model.fit(*data(model), verbose=0)
    model.save(path)
    own = {kind.__name__: kind for kind in (Dense, Block, Scaled, Confidence, Signs)}
    for missing in own:
        with pytest.raises(ValueError, match=f"custom_objects=.'{missing}'"):
            load_model(path, {name: kind for name, kind in own.items() if name != missing})
    copy = load_model(path, own)
    assert [type(one) for one in copy.layers] == [Block, Dense, layers.Dense]
    assert copy.layers[1].shape == (4, 4) and copy.layers[1].name == model.layers[1].name
    assert_trains_alike(model, copy)


def test_an_argument_that_cannot_be_saved_is_named(path):
    model = minidl.Sequential([minidl.Input((4,)), Block(layers.Dense(4), 1)])
    model.layers[0].scale = {1, 2}
    with pytest.raises(ValueError, match=r"\{1, 2\} cannot be saved"):
        model.save(path)
    assert not path.exists()


@pytest.mark.parametrize("name", ["model.weights.h5", "model.keras"])
def test_weights_alone(name, tmp_path):
    model, other = trained(models.transfer), models.transfer(minidl)
    (model.save if name == "model.keras" else model.save_weights)(tmp_path / name)
    other.load_weights(tmp_path / name)
    assert_same_weights(model, other)


def test_weights_that_do_not_fit_change_nothing(tmp_path):
    def build(*stack):
        return minidl.Sequential([minidl.Input((4,)), layers.Dense(4), *stack])

    build(layers.BatchNormalization(), layers.Dense(2)).save_weights(
        path := tmp_path / "a.weights.h5"
    )
    for model, message in [
        (build(layers.BatchNormalization(), layers.Dense(3)), r"shape \(4, 3\)"),
        (build(layers.BatchNormalization()), "no place for"),
        (build(layers.BatchNormalization(), layers.Dense(2), layers.Dense(2)), "lacks"),
        (build(layers.BatchNormalization(epsilon=1), layers.Dense(2)), "with epsilon=0.001"),
    ]:
        before = model.get_weights()[0]
        with pytest.raises(ValueError, match=message):
            model.load_weights(path)
        np.testing.assert_array_equal(model.get_weights()[0], before)


def test_other_suffixes_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"end in \.keras.*model\.export"):
        models.chain(minidl).save(tmp_path / "model.pkl")


def test_a_file_of_format_1_still_opens():
    """The file is kept as it was written. Never make it again: add one for each new format."""
    model = load_model(Path(__file__).with_name("format_1.keras"))
    x = np.arange(8 * 8 * 3).reshape(1, 8, 8, 3)
    np.testing.assert_allclose(outputs(model, x), [[0.3510963, 0.2937453, 0.3551583]], atol=1e-6)
    assert model.class_names == ["none", "ball", "bat"]
    assert (model.optimizer.iterations, model.steps_trained, model.epochs_trained) == (2, 2, 1)
    assert [node.training for node in model.calls[:2]] == [None, False]
    assert len(model.trainable_variables) == len(model.optimizer.state) == 8


def test_a_single_frozen_weight_stays_frozen(tmp_path):
    model = minidl.Sequential([minidl.Input((3,)), minidl.layers.Dense(2)])
    model.layers[0].kernel.trainable = False
    model.compile("adam", "mse", engine="numpy")
    model.train_on_batch(np.ones((2, 3)), np.ones((2, 2)))
    model.save(tmp_path / "model.keras")
    copy = minidl.models.load_model(tmp_path / "model.keras")
    assert [weight.name for weight in copy.trainable_variables] == ["bias"]
    assert copy.optimizer.iterations == 1


def test_a_leading_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    model = minidl.Sequential([minidl.Input((3,)), minidl.layers.Dense(2)])
    model.compile("sgd", "mse", engine="numpy")
    writers = [
        minidl.callbacks.ModelCheckpoint("~/last.keras"),
        minidl.callbacks.CSVLogger("~/log.csv"),
    ]
    model.fit(np.ones((2, 3)), np.ones((2, 2)), callbacks=writers, verbose=0)
    model.save_weights("~/last.weights.h5")
    minidl.models.load_model("~/last.keras").load_weights("~/last.weights.h5")
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert len(list((tmp_path / "home").iterdir())) == 3
