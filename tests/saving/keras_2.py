"""Writes keras_2.tar.xz: `python -m tests.saving.keras_2`, with the package tf_keras installed.

For each model it holds the `.h5` file, the weights alone, and the outputs for `models.data`.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from tests.saving import models


def teachable(library):
    """Laid out as Teachable Machine's: chains within a chain, and a graph within those."""
    layers = library.layers
    start = library.Input(models.SHAPE)
    x = layers.BatchNormalization()(layers.DepthwiseConv2D(3)(layers.ZeroPadding2D()(start)))
    x = layers.BatchNormalization()(layers.Conv2D(3, 1, use_bias=False)(x))
    base = library.Model(start, layers.ReLU(6.0, name="out_relu")(layers.Add()([x, start])))
    head = [
        layers.Dense(4, "relu", input_shape=(3,)),
        layers.Dense(3, "softmax", name="dense_Dense2"),
    ]
    parts = [base, layers.GlobalAveragePooling2D()], head
    return library.Sequential([library.Sequential(part) for part in parts])


def arithmetic(library):
    start = library.Input(models.SHAPE)
    x = library.applications.vgg16.preprocess_input(start)
    x = library.layers.Conv2D(3, 3)(library.applications.mobilenet_v2.preprocess_input(x))
    x = library.layers.LeakyReLU(0.2)(x + x * x)
    return library.Model(start, library.layers.Dense(3, "softmax")(library.layers.Flatten()(x)))


BUILDS = [models.transfer, models.siamese, teachable, arithmetic]

if __name__ == "__main__":
    import tf_keras as keras

    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for build in BUILDS:
            model, path = build(keras), f"{folder}/{build.__name__}"
            for weight in (one for one in model.weights if "kernel" not in one.name):
                weight.assign(rng.uniform(0.5, 1.5, weight.shape))
            model.compile("adam", keras.losses.SparseCategoricalCrossentropy(), ["accuracy"])
            model.train_on_batch(*models.data(model))
            model.save(f"{path}.h5")
            model.save_weights(f"{path}_weights.h5")
            np.save(f"{path}.npy", models.outputs(model, models.data(model)[0]))
        shutil.make_archive(Path(__file__).with_suffix(""), "xztar", folder)
