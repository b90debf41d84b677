"""What every layer inherits: building, weights, names, options, and being called on arrays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minidl
from minidl import Input, Sequential, layers, losses, optimizers
from minidl.data import Dataset
from tests.training.models import blobs, mlp, photos, same


class Scale(minidl.Layer):
    def build(self, input_shape):
        self.factor = self.add_weight("factor", input_shape[-1:], "ones")

    def forward(self, x, training):
        def backward(dy):
            self.factor.grad += (dy * x).sum(axis=0)
            return dy * self.factor.value

        return x * self.factor.value, backward


def test_a_learners_layer_gets_its_shape_and_trains(engine):
    x, _ = blobs()
    model = Sequential([Input((4,)), Scale()])
    assert model.output_shape == (None, 4)
    model.compile(optimizers.SGD(0.5), "mse", engine=engine)
    model.fit(x, 3 * x, epochs=20, verbose=0)
    assert_allclose(model.get_weights()[0][:3], 3, atol=1e-3)


@pytest.mark.parametrize("make", [Scale, lambda: layers.Dense(4), layers.BatchNormalization])
def test_a_layer_built_by_hand_is_not_built_again(make):
    layer = make()
    layer.build((None, 4))
    values = [one + 1 for one in layer.get_weights()]
    layer.set_weights(values)
    layer(np.ones((2, 4)))
    assert same(layer.get_weights(), values)


def test_a_build_that_failed_can_be_tried_again():
    layer = layers.Normalization(mean=[0, 0], variance=[4, 4])
    with pytest.raises(ValueError, match="one for each channel"):
        layer(np.ones((1, 3)))
    assert_allclose(layer(np.ones((1, 2))), 0.5)


def test_set_weights_copies_and_sets_all_or_none():
    layer = layers.Dense(2)
    layer.build((None, 2))
    kernel = np.ones((2, 2), "float32")
    layer.set_weights([kernel, [0, 0]])
    kernel += 1
    with pytest.raises(ValueError, match=r"bias, has shape \(2,\); got \(3,\)"):
        layer.set_weights([kernel, np.zeros(3)])
    with pytest.raises(ValueError, match=r"shape \(3,\)"):
        layer.bias.assign(np.zeros(3))
    assert_array_equal(layer.kernel.numpy(), 1)


def test_a_new_layer_does_not_take_the_name_of_a_loaded_one():
    number = int(layers.Dense(1).name.partition("_")[2] or 0)
    loaded = layers.Dense(1, name=f"dense_{number + 1}")
    assert layers.Dense(1).name != loaded.name


def test_a_call_gives_an_array_that_answers_numpy():
    y = layers.Dense(2, activation="softmax")([[1, 2, 3]])
    assert type(y.numpy()) is np.ndarray and y.dtype == np.float32
    assert y[0].numpy().sum() == pytest.approx(1)


@pytest.mark.parametrize("wrap", [lambda layer: layer, lambda layer: Sequential([layer])])
def test_augmentation_called_directly_augments_a_batch_or_one_image(wrap):
    x, _ = photos()
    augment = wrap(layers.RandomBrightness((0.2, 0.2)))
    assert_allclose(augment(x), np.minimum(x + 51.0, 255), atol=1e-4)
    assert_allclose(augment(x[0]), np.minimum(x[0] + 51.0, 255), atol=1e-4)
    assert_array_equal(augment(x, training=False), x)


def test_augmentation_mapped_over_data_acts_in_training_only():
    x, _ = photos()
    brighten = layers.RandomBrightness((0.2, 0.2))
    data = Dataset.from_tensor_slices((x, x)).batch(12).map(lambda x, y: (brighten(x), y))
    model = Sequential(
        [Input(x.shape[1:]), layers.DepthwiseConv2D(1, depthwise_initializer="ones")]
    )
    model.compile(optimizers.SGD(0), "mse", engine="numpy")
    history = model.fit(data, validation_data=data, verbose=0).history
    assert history["loss"][0] > 1000 and history["val_loss"] == [0]
    assert_array_equal(model.predict(data), x)


def test_adapt_measures_arrays_lists_and_datasets_alike():
    x = np.random.default_rng(0).normal(5, 3, (600, 2))
    for data in (x, x.tolist(), Dataset.from_tensor_slices((x, x)).batch(50)):
        layer = layers.Normalization()
        layer.adapt(data)
        assert_allclose(layer(x), (x - x.mean(0)) / x.std(0), atol=1e-5)


def test_keras_options_that_do_nothing_are_accepted():
    layer = layers.Conv2D(2, 3, dilation_rate=(1, 1), groups=1, kernel_regularizer=None)
    assert layer.get_config()["filters"] == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: layers.Conv2D(2, 3, lora_rank=2), "lora_rank=2"),
        (lambda: layers.Conv2D(2, 3, padding=1), "'valid', 'same'; got '1'"),
        (lambda: layers.Dense(2, gamma_regularizer="l2"), "gamma_regularizer"),
        (lambda: layers.Dense(2, activation="glu"), "got 'glu'"),
        (lambda: layers.Dense(2, dtype="mixed_float16"), "got 'mixed_float16'"),
        (lambda: layers.Dense(2.5), "got 2.5"),
        (lambda: layers.Dropout(50), "got 50"),
        (lambda: layers.RandomRotation(20), "got 20"),
        (lambda: Input(784), "got 784"),
        (lambda: optimizers.Adam(lr=0.1), "Write learning_rate="),
        (lambda: optimizers.RMSprop(momentum=0.9), "momentum=0.9"),
        (lambda: setattr(optimizers.SGD(), "learning_rate", "1e-3"), "got '1e-3'"),
    ],
)
def test_an_option_that_we_lack_is_refused_by_name(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_part_of_keras_that_we_lack_names_what_to_use():
    with pytest.raises(AttributeError, match="recurrent"):
        layers.LSTM(3)


def test_a_weight_keeps_its_shape_dtype_and_layout():
    layer = layers.Dense(2)
    layer.build((None, 3))
    layer.kernel.value = np.ones((2, 3)).T
    assert layer.kernel.value.dtype == np.float32 and layer.kernel.value.flags.c_contiguous
    with pytest.raises(ValueError, match=r"shape \(2, 3\)"):
        layer.kernel.value = np.ones((2, 3))


def test_a_step_taken_by_hand_reaches_predict(engine):
    model = mlp(engine)
    model.predict(blobs()[0])
    for weight in model.weights:
        weight.value -= weight.numpy()
    assert_allclose(model.predict(blobs()[0]), 1 / 3)


def test_a_learners_optimizer_and_loss_may_work_in_float64(engine):
    class Descent(optimizers.Optimizer):
        def update(self, w, g):
            return w - np.float64(self.learning_rate) * g

    class Squares(losses.MeanSquaredError):
        def forward(self, y_true, y_pred):
            return super().forward(y_true.astype(float), y_pred)

    ours = mlp(engine, 1, None, Squares(), Descent(0.1))
    theirs = mlp(engine, 1, None, "mse", optimizers.SGD(0.1))
    theirs.set_weights(ours.get_weights())
    for model in (ours, theirs):
        model.fit(*blobs(), shuffle=False, verbose=0)
    assert all(one.dtype == np.float32 for one in ours.get_weights())
    assert_allclose(ours.predict(blobs()[0]), theirs.predict(blobs()[0]), atol=1e-5)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda p: (p.mean(), lambda d: p), "one loss for each sample"),
        (lambda p: (p[:, 0], lambda d: d), r"gave shape \(32,\), not \(32, 1\)"),
    ],
)
def test_a_learners_loss_is_held_to_its_shapes(engine, result, message):
    class Slip(losses.Loss):
        def forward(self, y_true, y_pred):
            return result(y_pred)

    with pytest.raises(ValueError, match=message):
        mlp(engine, 1, None, Slip()).fit(*blobs(), verbose=0)


def test_a_gradient_of_the_wrong_shape_never_reaches_the_optimizer():
    model = mlp()
    model.weights[0].grad = np.zeros(2)
    with pytest.raises(ValueError, match=r"kernel.*gradient of shape \(2,\)"):
        model.optimizer.step(model.weights)


class Residual(minidl.Layer):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def build(self, input_shape):
        self.inner.build(input_shape)

    def forward(self, x, training):
        y, backward = self.inner.forward(x, training)
        return x + y, lambda dy: dy + backward(dy)


def test_a_layer_made_of_layers_trains_them_and_never_loses_an_activation(engine):
    x, _ = blobs()
    dense = layers.Dense(4, activation="relu")
    alone = Sequential([Residual(dense)]).predict(x)
    assert_allclose(alone, x + np.maximum(x @ dense.kernel.value, 0), atol=1e-5)
    model = Sequential([Input((4,)), Residual(Sequential([dense]))])
    assert_allclose(model.predict(x), x + np.maximum(x @ dense.kernel.value, 0), atol=1e-5)
    model.compile("adam", "mse", engine=engine)
    assert model.train_on_batch(x, x) > model.train_on_batch(x, x)


def test_a_forward_that_returns_no_backward_is_named():
    class Double(minidl.Layer):
        def forward(self, x, training):
            return 2 * x

    with pytest.raises(ValueError, match=r"Double .*return y, backward"):
        Double()(Input((4,)))
