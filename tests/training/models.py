"""Small models and data that the tests in this folder share, so that few kernels get compiled."""

import numpy as np

import minidl
from minidl import layers

SPARSE = "sparse_categorical_crossentropy"


def blobs(count=96, classes=3):
    """Points in four dimensions, well apart by class."""
    y = np.arange(count) % classes
    x = np.random.default_rng(0).normal(0, 0.3, (count, 4)) + 2 * np.eye(4)[y]
    return x.astype("float32"), y


def photos(count=12, classes=3):
    x = np.random.default_rng(0).integers(0, 256, (count, 8, 8, 3), np.uint8)
    return x, np.arange(count) % classes


def mlp(engine="numpy", units=3, activation="softmax", loss=SPARSE, optimizer="adam", metrics=None):
    model = minidl.Sequential(
        [
            minidl.Input((4,)),
            layers.Dense(8, activation="relu", name="hidden"),
            layers.Dense(units, activation=activation, name="last"),
        ]
    )
    model.compile(optimizer, loss, metrics, engine=engine)
    return model


def cnn(engine="numpy", first=()):
    model = minidl.Sequential(
        [
            minidl.Input((8, 8, 3)),
            *first,
            layers.Rescaling(1 / 255),
            layers.Conv2D(4, 3, activation="relu", name="conv"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(3, activation="softmax"),
        ]
    )
    model.compile("adam", SPARSE, ["accuracy"], engine=engine)
    return model


def same(first, second):
    """Whether two lists of arrays are equal bit for bit."""
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))
