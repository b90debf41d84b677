"""Small models of every shape that a file must hold. `library` is minidl or keras."""

import json
import zipfile

import numpy as np

import minidl
from minidl.support.trees import one_or_list

SHAPE = (8, 8, 3)


def chain(library):
    layers = library.layers
    return library.Sequential(
        [
            library.Input(SHAPE),
            layers.Rescaling(1 / 255),
            layers.Conv2D(4, 3, activation="relu", kernel_initializer="he_normal"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dropout(0.5),
            layers.Dense(3, activation="softmax"),
        ]
    )


def every_layer(library):
    layers = library.layers
    x = start = library.Input(SHAPE)
    for layer in (
        layers.RandomFlip("horizontal"),
        layers.RandomRotation(0.1),
        layers.RandomZoom(0.1),
        layers.RandomTranslation(0.1, (-0.2, 0.1)),
        layers.RandomShear(0.1, (0.1, 0.2)),
        layers.RandomBrightness(0.1),
        layers.RandomContrast(0.1),
        layers.Rescaling([0.1, 0.2, 0.3], offset=-1),
        layers.Normalization(mean=[9.0, 20.0, 30.0], variance=[50.0, 200.0, 400.0]),
        layers.Normalization(),
        layers.ZeroPadding2D(((0, 1), (2, 0))),
        layers.DepthwiseConv2D(3, 2, "same", depth_multiplier=2, activation="swish"),
        layers.BatchNormalization(center=False),
        layers.ReLU(6, negative_slope=0.1),
        layers.Conv2D(4, (1, 2), use_bias=False),
        layers.Activation("tanh"),
    ):
        x = layer(x)
    most, mean = layers.MaxPooling2D()(x), layers.AveragePooling2D(2)(x)
    gate = layers.Reshape((1, 1, 4))(layers.GlobalMaxPooling2D()(mean))
    x = layers.Concatenate()([layers.Add()([most, mean]), layers.Multiply()([most, gate])])
    x = layers.Flatten()(layers.GlobalAveragePooling2D(keepdims=True)(x))
    return library.Model(start, layers.Softmax()(layers.Dense(3)(layers.Dropout(0.2)(x))))


def textbook(library):
    """The layers of autoencoders, segmenters and mobile networks."""
    layers = library.layers
    x = start = library.Input(SHAPE)
    for layer in (
        layers.RandomCrop(8, 8),
        layers.Resizing(12, 11, antialias=False, crop_to_aspect_ratio=True),
        layers.CenterCrop(9, 9),
        layers.Rescaling(1 / 255),
        layers.GaussianNoise(0.1),
        layers.SeparableConv2D(4, 3, 2, "same", depth_multiplier=2, activation="elu"),
        layers.GroupNormalization(2),
        layers.PReLU("he_normal", shared_axes=[1, 2]),
        layers.Conv2D(6, 2, dilation_rate=2, groups=2, kernel_initializer="orthogonal"),
        layers.LeakyReLU(0.1),
        layers.Conv2DTranspose(4, 3, 2, "same", output_padding=1, activation="hard_swish"),
        layers.SpatialDropout2D(0.2),
        layers.UpSampling2D((1, 2), interpolation="bilinear"),
        layers.Cropping2D((0, 3)),
    ):
        x = layer(x)
    pair = [layers.ELU(0.5)(x), layers.Permute((2, 1, 3))(x)]
    x = layers.Subtract()([layers.Maximum()(pair), layers.Minimum()(pair)])
    x = layers.Reshape((-1, 4))(layers.Average()([x, layers.Identity()(pair[0])]))
    return library.Model(start, layers.Dense(3, "softmax")(layers.GlobalAveragePooling1D()(x)))


def transfer(library):
    """A partly frozen base called with training=False, between augmentation and a head."""
    layers = library.layers
    x = start = library.Input((None, None, 3))
    x = layers.Rescaling(1 / 255)(x)
    for _ in range(2):
        x = layers.BatchNormalization()(layers.Conv2D(4, 3, padding="same")(x))
    base = library.Model(
        start, layers.GlobalAveragePooling2D()(layers.Dropout(0.3)(x)), name="base"
    )
    for layer in base.layers[:4]:
        layer.trainable = False
    augment = library.Sequential([layers.RandomFlip(), layers.RandomContrast(0.2)], name="augment")
    start = library.Input(SHAPE)
    x = layers.Dense(8, activation="tanh")(base(augment(start), training=False))
    x = layers.Dropout(0.5, name="head_dropout")(x)
    return library.Model(start, layers.Dense(3, activation="softmax")(x))


def siamese(library):
    """Two inputs, a shared layer, a shared model, and a nested model as the last call."""
    layers = library.layers
    scale, start = layers.Rescaling(1 / 255), library.Input(SHAPE)
    tower = library.Model(start, layers.Dense(4)(layers.Flatten()(start)))
    a, b, start = library.Input(SHAPE), library.Input(SHAPE), library.Input((8,))
    head = library.Model(start, layers.Dense(3, activation="softmax")(start))
    return library.Model([a, b], head(layers.Concatenate()([tower(scale(b)), tower(scale(a))])))


def two_outputs(library):
    layers = library.layers
    start = library.Input((4,))
    inner = library.Model(start, [layers.Dense(4)(start), layers.Dense(4)(start)])
    start = library.Input((4,))
    first, second = inner(start)
    return library.Model(start, [layers.Dense(2)(second), first])


TRAINABLE = [chain, every_layer, textbook, transfer, siamese]


def random_graph(library, seed):
    """Equal-shaped Dense layers wired at random, some called twice: any mix-up goes unrefused."""
    rng, layers = np.random.default_rng(seed), library.layers
    inputs = [library.Input((3,)) for _ in range(rng.integers(1, 3))]
    values, dense = [layers.Dense(3)(one) for one in inputs], []
    joined = values[:]
    for _ in range(rng.integers(3, 12)):
        a, b = (values[at] for at in rng.integers(len(values), size=2))
        if rng.random() < 0.3:
            values.append(layers.Add()([a, b]))
            continue
        if not dense or rng.random() < 0.7:
            dense.append(layers.Dense(3, activation="tanh"))
        values.append(dense[rng.integers(len(dense))](a))
    joined += [values[at] for at in rng.permutation(len(values))[:3]]
    return library.Model(one_or_list(inputs), [values[-1], layers.Concatenate()(joined)])


def data(model, count=6):
    rng = np.random.default_rng(0)
    shapes = [(count, *one.shape[1:]) for one in model.inputs]
    x = [rng.uniform(0, 255 if len(one) == 4 else 1, one).astype("float32") for one in shapes]
    return one_or_list(x), rng.integers(3, size=count)


def trained(build, optimizer="adam", engine="numpy"):
    model = build(minidl)
    top_2 = minidl.metrics.SparseTopKCategoricalAccuracy(2, name="top_2")
    model.compile(optimizer, "sparse_categorical_crossentropy", ["accuracy", top_2], engine=engine)
    model.fit(*data(model), batch_size=3, verbose=0)
    return model


def outputs(model, x):
    """Every output of a prediction by either library, side by side."""
    if isinstance(model, minidl.Model):
        model.engine = "numpy"
    y = model(x, training=False)
    return np.concatenate([np.asarray(one) for one in (y if isinstance(y, list) else [y])], axis=-1)


def assert_same_weights(a, b):
    for one, other in zip(a.get_weights(), b.get_weights(), strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


def members(path):
    with zipfile.ZipFile(path) as archive:
        found = {name: archive.read(name) for name in archive.namelist()}
    return {name: json.loads(v) if name.endswith(".json") else v for name, v in found.items()}


def write_members(path, contents, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, value in contents.items():
            archive.writestr(name, value if isinstance(value, bytes) else json.dumps(value))
    return path
