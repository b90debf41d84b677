"""Ordinary mistakes with models, labels and training: each gets its right result or a message."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minidl
from minidl import Input, Sequential, layers, losses, metrics, optimizers
from minidl.data import Dataset
from minidl.formats import interface
from minidl.support.seeding import set_random_seed
from tests.training.models import SPARSE, blobs, cnn, mlp, photos, same

pytestmark = pytest.mark.filterwarnings("error")

X, Y = blobs()
BINARY, CATEGORICAL = "binary_crossentropy", "categorical_crossentropy"


def refused(model, message, *data, **options):
    """`fit` raises before it changes anything."""
    before = model.get_weights()
    with pytest.raises(ValueError, match=message):
        model.fit(*data, verbose=0, **options)
    assert same(before, model.get_weights())


def dataset(y, names, paths=None):
    data = Dataset.from_tensor_slices((X[: len(y)], np.asarray(y))).batch(32)
    return replace(data, class_names=names, paths=paths)


@pytest.mark.parametrize(("loss", "activation"), [(BINARY, "sigmoid"), ("mse", None)])
def test_flat_labels_give_what_a_column_gives(engine, loss, activation):
    results = []
    for y in (Y % 2, Y[:, None] % 2, Y % 2 == 1):
        set_random_seed(0)
        model = mlp(engine, 1, activation, loss, metrics=["accuracy", "mae"])
        results.append((model.fit(X, y, verbose=0).history, model.get_weights()))
    assert all(logs == results[0][0] and same(w, results[0][1]) for logs, w in results)


@pytest.mark.parametrize(
    ("units", "activation", "loss", "y", "message"),
    [
        (3, None, "mse", Y, r"shape \(96,\) do not fit .* \(96, 3\)"),
        (1, "sigmoid", BINARY, np.eye(2)[Y % 2], r'Dense\(2, activation="softmax"\)'),
        (3, "softmax", losses.SparseCategoricalCrossentropy(True), Y, "Remove from_logits=True"),
        (1, "sigmoid", losses.BinaryCrossentropy(True), Y % 2, "Remove from_logits=True"),
        (3, None, SPARSE, Y, "pass from_logits=True"),
        (1, "softmax", BINARY, Y % 2, r'Dense\(1, activation="sigmoid"\)'),
        (1, "softmax", "mse", Y % 2, r'Dense\(1, activation="sigmoid"\)'),
        (1, "sigmoid", CATEGORICAL, Y % 2, BINARY),
        (1, "sigmoid", SPARSE, Y % 2, BINARY),
        (3, "softmax", SPARSE, np.eye(3)[Y], f'loss="{CATEGORICAL}"'),
        (3, "softmax", CATEGORICAL, Y, f'loss="{SPARSE}"'),
        (3, "softmax", SPARSE, Y + 1, "label 3, .* 0 to 2"),
        (3, "softmax", SPARSE, np.r_[Y[1:], -1], "label -1"),
        (3, "softmax", SPARSE, Y / 2, "label 0.5"),
        (1, "sigmoid", BINARY, Y % 2 + 1, "label 2"),
        (1, "sigmoid", BINARY, Y % 2 * 2 - 1, "label -1"),
        (3, "softmax", SPARSE, np.array(["cat", "dog", "fox"])[Y], "found 'cat'"),
    ],
)
def test_a_wrong_pairing_or_label_is_refused_before_step_one(
    engine, units, activation, loss, y, message
):
    model = mlp(engine, units, activation, loss)
    refused(model, message, X, y, batch_size=8, shuffle=False)
    refused(model, message, Dataset.from_tensor_slices((X, y)).batch(96))
    for call in (lambda: model.evaluate(X, y, 96), lambda: model.train_on_batch(X, y)):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ((X,), {}, "no labels"),
        ((X, Y[:-1]), {}, r"one row for each sample.*\(96, 4\), \(95,\)"),
        ((X[:0], Y[:0]), {}, r"no samples.*\(0, 4\)"),
        ((iter([]),), {}, "no samples"),
        ((iter([(X, Y[:1])]),), {}, "one row for each sample"),
        (([X[0], X[1, :3]], [0, 1]), {}, "differ in shape"),
        ((["a.jpg"], [0]), {}, "read_image"),
        (("photos/",), {}, "'photos/'"),
        ((dataset(Y, None), Y), {}, "its own labels"),
        ((dataset(Y, None),), {"batch_size": 64}, "batches of 32"),
        ((dataset(Y, None),), {"validation_split": 0.2}, "needs arrays"),
        ((dataset(Y, list("abcd")),), {}, "4 classes"),
        ((X, Y), {"validation_split": 20}, "leaves a side empty"),
        ((X, Y), {"validation_data": (X, Y + 1)}, "label 3"),
        ((X, Y), {"validation_data": X}, "no labels"),
        ((X, Y), {"validation_data": dataset(Y + 1, None)}, "label 3"),
        ((X, Y), {"validation_data": (X[:, :3], Y)}, r"expects \(None, 4\)"),
        ((X, Y), {"class_weight": {"cat": 2}}, "got 'cat'"),
        ((X, Y), {"class_weight": {3: 2}}, "0 to 2"),
        ((X, Y), {"class_weight": np.ones(3)}, "must be a dict"),
        ((X, Y), {"sample_weight": X}, "one finite number for each sample"),
        ((X, Y), {"batch_size": 0}, "got 0"),
        ((X, Y), {"callbacks": [print]}, "Callback objects"),
        ((X, Y), {"workers": 4}, "workers=4"),
    ],
)
def test_data_that_fit_cannot_use_is_refused_before_step_one(data, options, message):
    refused(mlp(), message, *data, **options)


def test_a_metric_for_other_labels_is_named():
    refused(mlp(metrics=[metrics.TopKCategoricalAccuracy(2, "top2")]), "'top2'.*Sparse", X, Y)


def test_a_model_that_is_not_compiled_or_wholly_frozen_is_refused():
    refused(Sequential([Input((4,)), layers.Dense(3)]), "compile", X, Y)
    model = mlp()
    model.trainable = False
    refused(model, "every layer is frozen", X, Y)


def test_validation_split_of_samples_ordered_by_class_gets_a_remark(capsys):
    mlp().fit(X, Y, validation_split=0.2, verbose=0)
    assert capsys.readouterr().err == ""
    mlp().fit(X, np.sort(Y), validation_split=0.2, verbose=0)
    assert "ordered by class" in capsys.readouterr().err


def test_classes_are_matched_by_name(engine):
    model = mlp(engine, metrics=["accuracy"])
    two = dataset(Y[:40] % 2, ["b", "c"])
    logs = model.fit(dataset(Y, ["a", "b", "c"]), validation_data=two, verbose=0).history
    expected = model.evaluate(X[:40], Y[:40] % 2 + 1, verbose=0)
    assert logs["val_loss"] + logs["val_accuracy"] == expected
    assert model.evaluate(two, verbose=0) == expected
    model.fit(dataset(2 - Y, ["c", "b", "a"]), verbose=0)
    assert model.class_names == ["a", "b", "c"]


def test_a_class_that_training_lacks_is_refused():
    model, train, other = mlp(), dataset(Y, ["a", "b", "c"]), dataset(Y, ["a", "b", "d"])
    refused(model, "'d'", train, validation_data=other)
    assert model.class_names is None
    model.fit(train, verbose=0)
    with pytest.raises(ValueError, match="'d'"):
        model.evaluate(other)


def test_a_single_class_is_refused_and_a_class_of_two_images_is_named(capsys):
    model, only = mlp(), dataset(np.zeros_like(Y), ["b"])
    refused(model, "single class 'b'", only)
    model.fit(dataset(np.r_[2, 2, Y[2:] % 2], ["a", "b", "c"]), verbose=0)
    assert "Class 'c' has only 2 training image(s)" in capsys.readouterr().err
    model.fit(only, verbose=0)  # more of one class that the model knows is a choice
    assert model.class_names == ["a", "b", "c"]


def test_a_split_whose_sides_share_files_is_refused():
    files = dataset(Y, None, [f"{n}.jpg" for n in range(96)])
    refused(mlp(), "32 of the 64 .* same seed", files.take(2), validation_data=files.skip(1))


def test_predictions_on_a_shuffled_dataset_stay_in_step_with_its_labels(engine):
    data = Dataset.from_tensor_slices((X, Y)).shuffle(96).batch(16)
    model = mlp(engine, optimizer=optimizers.Adam(0.05))
    model.fit(data, epochs=6, verbose=0)
    assert_array_equal(model.predict(data).argmax(1), np.concatenate([y for _, y in data]))


def test_pixels_scaled_twice_are_refused_but_a_dark_photo_is_fine(engine):
    x, y = photos()
    model = cnn(engine)
    refused(model, "do not divide by 255", x / 255, y)
    refused(model, "do not divide by 255", x, y, validation_data=(x / 255, y))
    for call in (model.predict, model, lambda x: model.evaluate(x, y)):
        with pytest.raises(ValueError, match="do not divide by 255"):
            call(x / 255)
    for dark in (x % 2, np.float32(x % 2), 0.0 * x):
        assert model.predict(dark).shape == (12, 3)
    refused(cnn(engine, [layers.Rescaling(1 / 255)]), "does so again", x, y)


def test_a_model_that_was_trained_on_such_pixels_can_say_so(engine, tmp_path):
    (x, y), model = photos(), cnn(engine)
    model.pixel_range = (0, 1)
    model.fit(x / 255, y, validation_data=(x / 255, y), epochs=2, verbose=0)
    model.save(tmp_path / "model.keras")
    again = minidl.models.load_model(tmp_path / "model.keras")
    assert_array_equal(again.predict(x / 255), model.predict(x / 255))
    assert interface.pixel_range(again)[1] <= 1


def test_the_faint_images_of_integrated_gradients_are_answered(engine):
    x, y = photos()
    model = cnn(engine)
    for faint in (x * np.float32(share) for share in np.linspace(0, 1, 301)[:3]):
        assert model.predict(faint, verbose=0).shape == model(faint).shape == (12, 3)
        assert np.isfinite(model.gradients(faint, y).loss)
    refused(model, "do not divide by 255", x / 300, y)


def test_brightness_on_scaled_pixels_is_refused_unless_it_is_told_their_range(engine):
    def model(*first):
        last = [layers.Flatten(), layers.Dense(3, activation="softmax")]
        made = Sequential([Input((8, 8, 3)), *first, *last])
        made.compile(loss=SPARSE, engine=engine)
        return made

    x, y = photos()
    scale = layers.Rescaling(1 / 255)
    refused(model(scale, layers.RandomBrightness(0.2)), r"value_range=\(0, 1\)", x, y)
    refused(model(layers.RandomBrightness(0.2)), "expects 0-255", x / 255, y)
    assert model(scale, layers.RandomBrightness(0.2, (0, 1))).train_on_batch(x, y) < 5


def test_a_nan_pixel_stops_training_with_the_weights_of_the_step_before(engine):
    x, y = photos()
    x = x.astype("float32")
    x[8, 3, 3, 0] = np.nan
    model, reference = cnn(engine), cnn(engine)
    reference.set_weights(model.get_weights())
    reference.fit(x[:8], y[:8], batch_size=4, shuffle=False, verbose=0)
    with pytest.raises(FloatingPointError, match=r"after 2 step.*NaN or infinite input"):
        model.fit(x, y, batch_size=4, shuffle=False, verbose=0)
    assert same(model.get_weights(), reference.get_weights())
    with pytest.raises(FloatingPointError, match=r"validation loss is nan.*infinite input"):
        model.fit(x[:8], y[:8], validation_data=(x, y), verbose=0)


@pytest.mark.parametrize("rate", [1e3, 1e30])
@pytest.mark.parametrize(
    "train",
    [
        lambda model: model.fit(X, Y, batch_size=4, epochs=9, verbose=0),
        lambda model: model.fit(X, Y, batch_size=96, epochs=99, verbose=0),
        lambda model: model.fit(X, Y, batch_size=96, epochs=99, validation_data=(X, Y), verbose=0),
        lambda model: [model.train_on_batch(X, Y) for _ in range(99)],
    ],
)
def test_a_huge_learning_rate_stops_with_weights_that_give_a_finite_loss(engine, train, rate):
    model = mlp(engine, 1, None, "mse", optimizers.SGD(rate, momentum=0.9))
    with pytest.raises(FloatingPointError, match="may be too high"):
        train(model)
    assert all(np.isfinite(one).all() for one in model.get_weights())
    assert np.isfinite(model.evaluate(X, Y, verbose=0))
    assert not model.optimizer.state


def test_weights_set_by_hand_are_not_undone_by_a_later_failure():
    model = mlp(units=1, activation=None, loss="mse")
    model.train_on_batch(X, Y)
    ones = [np.ones_like(one) for one in model.get_weights()]
    model.set_weights(ones)
    with pytest.raises(FloatingPointError, match="labels may hold NaN"):
        model.train_on_batch(X, Y * np.nan)
    assert same(model.get_weights(), ones)


@pytest.mark.parametrize(
    ("activation", "loss", "kernel", "expected"),
    [("sigmoid", BINARY, [[1]], 5e3), ("softmax", SPARSE, [[0, 1]], 5e3)],
)
def test_logits_of_ten_thousand_stay_finite(engine, activation, loss, kernel, expected):
    model = Sequential([Input((1,)), layers.Dense(len(kernel[0]), activation, use_bias=False)])
    model.compile(loss=loss, engine=engine)
    model.set_weights([kernel])
    x, y = np.array([[1e4], [-1e4]]), np.array([0, 0])
    assert_allclose(model.predict(x)[:, -1], [1, 0], atol=1e-30)
    assert model.train_on_batch(x, y) == expected
    assert np.isfinite(model.get_weights()).all()


def test_trainable_takes_effect_without_compiling_again(engine):
    model = mlp(engine)
    hidden = model.get_layer("hidden")
    for trainable in (True, False, True):
        hidden.trainable = trainable
        before = hidden.get_weights()
        model.fit(X, Y, verbose=0)
        assert same(before, hidden.get_weights()) != trainable


def test_wrong_shapes_get_a_message_with_the_layer_and_the_shapes(engine):
    x, y = photos()
    model = cnn(engine)
    first = x.transpose(0, 3, 1, 2)
    refused(model, rf"{model.name}.*\(None, 3, 8, 8\).*\(None, 8, 8, 3\).*transpose", first, y)
    with pytest.raises(ValueError, match=r"x\[None\]"):
        model.predict(x[0])
    with pytest.raises(ValueError, match=r"no samples.*\(0, 8, 8, 3\)"):
        model.predict(x[:0])
    with pytest.raises(ValueError, match=r"Conv2D 'big'.*\(None, 8, 8, 3\).*9x9 window"):
        Sequential([Input((8, 8, 3)), layers.Conv2D(2, 9, name="big")])


def read_only(x):
    return np.broadcast_to(np.float32(x), x.shape)


@pytest.mark.parametrize(
    "convert",
    [
        np.uint8,
        np.float64,
        np.int64,
        np.asfortranarray,
        read_only,
        lambda x: np.float32(x).repeat(2, axis=2)[:, :, ::2],
        lambda x: np.float32(x[::-1])[::-1],
        lambda x: x.astype(">f4"),
        list,
    ],
)
def test_any_layout_and_dtype_gives_the_same_result(engine, convert):
    x, y = photos()
    results = []
    for given in (np.float32(x), convert(x)):
        set_random_seed(0)
        model = cnn(engine)
        model.fit(given, y.astype(np.uint8), shuffle=False, verbose=0)
        results.append(model.predict(given))
        assert_array_equal(given, x)
    assert_allclose(*results, atol=1e-6)
