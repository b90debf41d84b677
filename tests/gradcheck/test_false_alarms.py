"""Correct layers pass whatever the seed. MINIDL_SEEDS=1000 makes this the full run."""

import os

import numpy as np
import pytest

from lessons.exercises.catalog import ex11_max_pooling, ex12_convolution, ex15_batch_norm
from minidl import Sequential, layers
from minidl.gradcheck import check_layer

IMAGES, ROWS = (2, 4, 5, 2), (4, 3)


def small_cnn():
    blocks = [layers.Conv2D(3, 2, activation="relu"), layers.BatchNormalization(), layers.ReLU()]
    head = [layers.MaxPooling2D(2, 1), layers.Flatten(), layers.Dropout(0.3, seed=1)]
    return Sequential([*blocks, *head, layers.Dense(3, "softmax")])


CASES = {
    "relu6": (lambda: layers.ReLU(6), ROWS),
    "softmax": (layers.Softmax, ROWS),
    "dense relu": (lambda: layers.Dense(4, "relu"), ROWS),
    "dense sigmoid": (lambda: layers.Dense(4, "sigmoid"), ROWS),
    "dropout": (lambda: layers.Dropout(0.5, seed=1), ROWS),
    "batch norm": (layers.BatchNormalization, ROWS),
    "convolution": (lambda: layers.Conv2D(2, 2, 2, "same", activation="relu"), IMAGES),
    "depthwise": (lambda: layers.DepthwiseConv2D(2, activation="swish"), IMAGES),
    "overlapping max pool": (lambda: layers.MaxPooling2D(3, 1, "same"), IMAGES),
    "global max pool": (layers.GlobalMaxPooling2D, IMAGES),
    "contrast": (lambda: layers.RandomContrast(0.5, (-1, 1), seed=1), IMAGES),
    "exercise pool": (ex11_max_pooling.MaxPooling2D, IMAGES),
    "exercise convolution": (lambda: ex12_convolution.Conv2D(2), IMAGES),
    "exercise batch norm": (ex15_batch_norm.BatchNormalization, ROWS),
    "small cnn": (small_cnn, IMAGES),
}


def inputs(seed, shape):
    """In turn: smooth, whole numbers, mostly zeros, pixels, and within a step of the kinks."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(shape)
    kinds = [x, x.round(), 6.0 * (x > 1), (200 * x).round().clip(0, 255), x.round() + 1e-7 * x]
    return kinds[seed % len(kinds)].astype("float32")


@pytest.mark.parametrize("name", CASES)
def test_no_seed_raises_a_false_alarm(name):
    make, shape = CASES[name]
    seeds = range(int(os.environ.get("MINIDL_SEEDS", 10)))
    reports = {seed: check_layer(make(), inputs(seed, shape), seed=seed) for seed in seeds}
    assert {seed: report for seed, report in reports.items() if not report} == {}
