"""The same line of a script, run on TensorFlow and on `minidl.tf`."""

import numpy as np
import pytest

import minidl
from minidl import tf

RNG = np.random.default_rng(0)
ARRAYS = {
    "x": RNG.normal(size=(3, 4)).astype(np.float32),
    "labels": np.int32([2, 0, 2]),
    "images": RNG.random((2, 9, 14, 3), np.float32),
    "photo": RNG.integers(0, 256, (11, 6, 3), np.uint8),
}
LINES = """
tf.expand_dims(photo, 0)
tf.squeeze(x[None, :, :, None], axis=[0])
tf.reshape(x, [-1, tf.shape(x)[0]])
tf.shape(photo)
tf.transpose(images, perm=[0, 3, 1, 2])
tf.cast(photo, tf.float32) / 255.0
tf.cast(x * 3, tf.int32)
tf.constant([1.5, 2])
tf.constant(7, shape=(2, 2))
tf.convert_to_tensor([1, 2], dtype=tf.float32)[..., tf.newaxis]
tf.range(1, 9, delta=3)
tf.concat([x, x], axis=1, name="joined")
tf.stack([x, x], axis=-1)
tf.split(x, [1, -1], axis=1)[1]
tf.split(x, 2, axis=1)[1]
tf.tile(x, [1, 2])
tf.pad(x, [[0, 1], [2, 0]], "REFLECT")
tf.pad(x, tf.constant([[0, 1], [2, 0]]), constant_values=5)
tf.gather(x, labels)
tf.where(x < 0.5, 0, 1)
tf.where(x > 1)
tf.one_hot(labels, depth=4)
tf.clip_by_value(x, clip_value_min=0., clip_value_max=1.)
tf.matmul(x, x, transpose_b=True)
tf.argmax(x)
tf.argmax(x, axis=1, output_type=tf.int32)
tf.argsort(x, direction="DESCENDING")
tf.reduce_mean(tf.cast(tf.equal(labels, 2), tf.float32))
tf.reduce_sum(images, axis=[1, 2], keepdims=True)
tf.reduce_max(photo)
tf.math.reduce_std(x, 0)
tf.cumsum(x)
tf.norm(x)
tf.round(x)
tf.math.top_k(x, k=2).indices
tf.math.confusion_matrix(labels, [1, 0, 2])
tf.math.l2_normalize(x, axis=1)
tf.nn.softmax(x[0])
tf.nn.weighted_cross_entropy_with_logits(x * 0 + 0.3, x * 50, 4.0)
tf.nn.depth_to_space(tf.concat([images, images * 2, images + 1, -images], -1), 2)
tf.nn.moments(images, [1, 2], keepdims=True)[1]
tf.math.divide_no_nan(x, tf.round(x))
tf.math.logical_xor(x > 0, x > 1)
tf.acos(images)
tf.roll(images, shift=[-1, 2], axis=[1, 2])
tf.constant(tf.constant(photo).get_shape().as_list())
tf.keras.backend.relu(tf.constant(x), 0.1, 0.5)
tf.keras.backend.batch_dot(tf.constant(x), tf.constant(x))
tf.keras.backend.batch_dot(tf.constant(images[0]), tf.constant(images[1]), [2, 2])
tf.keras.backend.batch_dot(tf.constant(images[0]), tf.constant(images[1, :, :3, :2]))
tf.keras.backend.dot(tf.constant(images), tf.constant(x))
tf.keras.backend.permute_dimensions(images, (0, 2, 1, 3))
tf.keras.backend.repeat_elements(tf.constant(x), 2, 1)
tf.keras.backend.l2_normalize(x)
tf.keras.backend.constant([1, 2])
tf.keras.backend.binary_crossentropy(images[0], images[1] * 0.8 + 0.1)
tf.keras.backend.categorical_crossentropy(images[0], images[1])
tf.nn.softmax(x, axis=0)
tf.nn.sigmoid(x)
tf.nn.gelu(x)
tf.nn.leaky_relu(x)
tf.nn.sigmoid_cross_entropy_with_logits(labels=x * 0 + 0.3, logits=x * 50)
tf.nn.softmax_cross_entropy_with_logits(labels=tf.one_hot(labels, 4), logits=x)
tf.image.resize(photo, (5, 8))
tf.image.resize(photo, [5, 8], method=tf.image.ResizeMethod.NEAREST_NEIGHBOR)
tf.image.resize(images, (4, 4), preserve_aspect_ratio=True, antialias=True)
tf.image.resize_with_pad(images, 8, 8)
tf.image.resize_with_crop_or_pad(photo, 8, 9)
tf.image.central_crop(images, 0.5)
tf.image.flip_left_right(photo)
tf.image.flip_up_down(images)
tf.image.rot90(images, k=3)
tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(images))
tf.image.convert_image_dtype(photo, tf.float32)
tf.image.convert_image_dtype(images, tf.uint8)
tf.image.per_image_standardization(photo)
tf.image.psnr(images, images**2, max_val=1.0)
tf.image.adjust_brightness(photo, 0.2)
tf.image.adjust_contrast(images, 1.5)
tf.image.adjust_hue(images * 255, -0.3)
tf.image.adjust_saturation(images, 1.5)
tf.image.extract_patches(images, [1, 4, 4, 1], [1, 4, 4, 1], [1, 1, 1, 1], "VALID")
tf.image.extract_patches(images, [1, 3, 2, 1], [1, 2, 3, 1], [1, 2, 1, 1], "SAME")
tf.keras.ops.image.extract_patches(images[0], 3)
tf.keras.backend.batch_flatten(images)
tf.keras.backend.argmax(x)
tf.keras.backend.sum(tf.keras.backend.round(tf.keras.backend.clip(x, 0, 1)))
""".strip().splitlines()

PIPELINES = """
slices((x, labels)).filter(lambda x, y: tf.equal(y, 2)).batch(2)
slices((x, labels)).enumerate(5).skip(1)
slices(photo).map(lambda row: tf.image.convert_image_dtype(row, tf.float32)).batch(4, True)
slices(({"a": x, "b": x + 1}, labels)).map(lambda x, y: ((x["b"], x["a"]), y)).batch(2).unbatch()
slices((x, labels, labels * 2)).batch(2).map(lambda x, y, w: {"y": y + w})
tf.data.Dataset.zip((slices(x).batch(2), slices(photo).batch(2))).repeat(2).take(3)
tf.data.Dataset.zip(slices(x).repeat(), tf.data.Dataset.range(5)).batch(2).unbatch()
slices(x).batch(2).concatenate(slices(-x).batch(3)).prefetch(tf.data.AUTOTUNE)
tf.data.Dataset.from_generator(lambda: zip(x, [1, 2]), (tf.float64, tf.int32)).repeat().take(5)
tf.data.Dataset.from_generator(lambda: x, output_signature=tf.TensorSpec([None], tf.float32))
""".strip().splitlines()


@pytest.fixture(scope="module")
def both():
    tensorflow = pytest.importorskip("tensorflow")

    def run(line):
        names = (
            {"tf": one, "slices": one.data.Dataset.from_tensor_slices, **ARRAYS}
            for one in (tf, tensorflow)
        )
        return [eval(line, known) for known in names]

    return run


@pytest.mark.parametrize("line", LINES)
def test_an_array_function_gives_what_tensorflow_does(both, line):
    ours, theirs = (np.asarray(result.numpy()) for result in both(line))
    assert (ours.shape, ours.dtype.kind) == (theirs.shape, theirs.dtype.kind)
    assert ours.dtype.kind == "i" or ours.dtype == theirs.dtype
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * np.abs(theirs).max())


@pytest.mark.parametrize("line", PIPELINES)
def test_a_pipeline_gives_what_tensorflow_does(both, line):
    ours, theirs = both(line)
    nest = pytest.importorskip("tensorflow").nest
    elements = [list(one.as_numpy_iterator()) for one in (ours, theirs)]
    nest.assert_same_structure(*elements)
    for one, other in zip(*map(nest.flatten, elements), strict=True):
        np.testing.assert_allclose(one, other, 1e-6, strict=True)
    assert int(ours.cardinality()) in (len(elements[1]), tf.data.UNKNOWN_CARDINALITY)


def pairs():
    numbers = tf.data.Dataset.range(20)
    return tf.data.Dataset.zip((numbers, numbers))


def test_a_shuffled_stream_reshuffles_only_for_training_and_its_parts_never_overlap():
    shuffled = pairs().shuffle(8)
    fixed, again, first, second = (
        [int(x) for x, _ in shuffled.batches(epoch)] for epoch in (None, None, 0, 1)
    )
    assert fixed == again != first != second
    assert sorted(first) == list(range(20))
    parts = [*shuffled.take(5).batches(0), *shuffled.skip(5).batches(1)]
    assert [int(x) for x, _ in parts] == fixed


@pytest.mark.parametrize("steps", [2, 3])
def test_epochs_of_a_generator_go_on_from_where_the_last_one_stopped(steps):
    seen = []

    def batches():
        for number in range(6):
            seen.append(number)
            yield np.ones((1, 1)), np.ones((1, 1))

    model = minidl.Sequential([minidl.Input((1,)), minidl.layers.Dense(1)])
    model.compile("sgd", "mse", engine="numpy")
    data = tf.data.Dataset.from_generator(batches, (tf.float32, tf.float32))
    model.fit(data, steps_per_epoch=steps, epochs=4, verbose=0)
    assert seen == [*range(6), *range(6)][: 4 * steps]


def test_one_seed_flips_an_image_and_its_mask_alike_and_only_in_training():
    def augment(image, mask):
        image = tf.image.random_flip_left_right(image, seed=3)
        return image, tf.image.random_flip_left_right(mask, seed=3)

    images = np.repeat(ARRAYS["images"], 8, axis=0)
    data = tf.data.Dataset.from_tensor_slices((images, images)).map(augment).batch(16)
    ((x, mask),) = data
    np.testing.assert_equal(x.numpy(), mask.numpy())
    assert 0 < (x == images).all((1, 2, 3)).sum() < 16
    identity = minidl.Sequential([minidl.Input((9, 14, 3)), minidl.layers.Identity()])
    np.testing.assert_equal(identity.predict(data, verbose=0), images)


def test_random_arrays_follow_the_seed_and_their_distribution():
    tf.random.set_seed(1)
    first, second = tf.random.normal([9999], 5, 2), tf.random.normal([9999], 5, 2)
    tf.random.set_seed(1)
    assert (tf.random.normal([9999], 5, 2) == first).all() and (first != second).all()
    assert (first.mean(), first.std()) == pytest.approx((5, 2), abs=0.06)
    assert set(tf.random.uniform([99], 1, 4, tf.int32).tolist()) == {1, 2, 3}
    assert 0 <= tf.random.uniform(()).numpy() < 1


def test_a_call_draws_afresh_on_every_pass():
    class Sampling(minidl.Layer):
        def call(self, mean):
            return mean + tf.random.normal((tf.shape(mean)[0], 2))

    model = minidl.Sequential([minidl.Input((2,)), minidl.layers.Dense(2), Sampling()])
    model.compile("sgd", "mse")
    x = np.zeros((64, 2))
    assert len(np.unique(model.predict(x, verbose=0))) == 128
    assert model.fit(x, x, verbose=0).history["loss"][0] == pytest.approx(1, abs=0.4)


def test_the_usual_questions_about_devices_get_the_answers_of_a_cpu():
    assert tf.config.list_physical_devices("GPU") == []
    assert tf.config.experimental.list_physical_devices()[0].device_type == "CPU"
    with pytest.raises(ValueError, match="no TPU"):
        tf.distribute.cluster_resolver.TPUClusterResolver.connect()
    with tf.distribute.get_strategy().scope(), tf.device("/GPU:0"):
        assert tf.function(jit_compile=True)(abs)(-1) == tf.function(abs)(-1) == 1
    assert tf.keras is minidl and tf.__version__ > "2.0"


def test_clear_session_numbers_layers_from_the_start():
    minidl.layers.Dense(1)
    minidl.backend.clear_session()
    assert minidl.layers.Dense(1).name == "dense"


def test_arithmetic_on_bytes_in_a_pipeline_does_not_wrap_around():
    def centred(x):
        x -= 128
        return x

    data = tf.data.Dataset.from_tensor_slices(np.uint8([[0, 255]]))
    assert next(iter(data.map(lambda x: x[::-1]).map(centred))).tolist() == [127, -128]
    assert (next(iter(data)) / 255).dtype == np.float32
    assert next(iter(data)).numpy().dtype == np.uint8


def test_a_map_over_file_names_gets_them_as_text():
    lengths = tf.data.Dataset.from_tensor_slices(["a.png", "bc.png"]).map(lambda name: len(name))
    assert list(lengths.as_numpy_iterator()) == [5, 6]
