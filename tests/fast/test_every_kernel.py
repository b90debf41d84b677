"""A short tour that launches every kernel, for a machine on which the whole folder is too slow.

Compiling takes most of the time, so the cases share their kernels' variants where they can.
"""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import minidl
from minidl import layers, ops
from minidl.fast import kernels
from minidl.fast.kernels import selecting
from minidl.fast.kernels.photo_resizing import resize_into
from minidl.fast.runtime import threads
from tests.fast.comparing import assert_engines_agree, chain, quarters, randomize


def agree(shape, *body, training=True, watch=True):
    model = chain(shape, *body)
    model.trainable = training
    x = quarters(np.random.default_rng(0), (3, *shape))
    assert_engines_agree(model, [x], training, training and watch)


def agree_on(shape, function, training=True):
    model = minidl.Model(given := minidl.Input(shape), function(given))
    randomize(model, rng := np.random.default_rng(0))
    model.trainable = training
    assert_engines_agree(model, [quarters(rng, (3, *shape))], training, training)


def convolution():
    agree((9, 10, 5), layers.Conv2D(7, 3, 2, "same", activation="relu"))


def pooled():
    blocks = ((layers.Conv2D(7, 3, activation="relu"), layers.MaxPooling2D()) for _ in range(2))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selecting, "pays", lambda *_: True)
        agree((14, 15, 3), *sum(blocks, ()), watch=False)


def winograd():
    agree((10, 11, 17), layers.Conv2D(18, 3, padding="same", activation="relu"))


def pooled_winograd():
    agree((12, 13, 17), layers.Conv2D(18, 3), layers.MaxPooling2D(), training=False)


def strided_winograd():
    agree((15, 16, 17), layers.Conv2D(18, 3, 2, "same"))


def depthwise():
    agree((9, 10, 7), layers.DepthwiseConv2D(3, padding="same"), layers.Activation("swish"))


def squeeze_excite():
    def gated(x):
        gate = layers.GlobalAveragePooling2D(keepdims=True)(x)
        gate = layers.Conv2D(3, 1, activation="swish")(gate)
        return layers.Multiply()([x, layers.Conv2D(7, 1, activation="sigmoid")(gate)])

    agree_on((5, 6, 7), gated, training=False)


def batch_norm():
    agree((9, 10, 7), layers.BatchNormalization(), layers.MaxPooling2D(), layers.Dropout(0.3))


def rearranging():
    def joined(x):
        return layers.Concatenate()([layers.UpSampling2D()(one) for one in (x, layers.ELU()(x))])

    agree_on((5, 6, 7), joined)


def augmentation():
    agree((9, 10, 3), layers.RandomRotation(0.2), watch=False)


def attention():
    agree_on((19, 6), lambda x: layers.MultiHeadAttention(2, 3)(x, x))


def tokens():
    def function(x):
        x = layers.LayerNormalization()(layers.Embedding(9, 7)(ops.cast(abs(x) * 4, "int32")))
        return ops.softmax(x @ ops.swapaxes(x, 1, 2) * 0.1)

    agree_on((19,), function)


def training():
    """Enough steps for the last few to be replayed."""
    x = np.random.default_rng(0).normal(size=(8, 5)).astype(np.float32)
    for optimizer, units, activation, loss in (
        ("adam", 1, "sigmoid", "binary_crossentropy"),
        ("sgd", 3, "softmax", "sparse_categorical_crossentropy"),
    ):
        fast, plain = (chain((5,), layers.Dense(units, activation)) for _ in range(2))
        for model, engine in ((fast, "fast"), (plain, "numpy")):
            model.compile(optimizer, loss, engine=engine)
            model.fit(x, np.arange(8) % 2, epochs=12, shuffle=False, verbose=0)
        for got, want in zip(fast.get_weights(), plain.get_weights(), strict=True):
            np.testing.assert_allclose(got, want, atol=1e-5)


def photos():
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (37, 50, 3), np.uint8))
    out = np.empty((11, 13, 3), np.uint8)
    assert resize_into(out, image, *image.size)
    np.testing.assert_array_equal(out, image.resize((13, 11), Image.Resampling.BILINEAR))


TOUR = {
    convolution: "convolution weight_gradient input_gradient _pad _transpose _affine_backward",
    pooled: "sparse_backward selected_gradient _add_up",
    winograd: "winograd winograd_weight_gradient",
    pooled_winograd: "winograd",
    strided_winograd: "winograd winograd_weight_gradient",
    depthwise: "sweep depthwise_weight_gradient affine",
    squeeze_excite: "_excite _sums",
    batch_norm: "_fold _correct _backward pool unpool _masked",
    rearranging: "_resample _copy_columns rectify",
    augmentation: "warp",
    attention: "attend attend_backward",
    tokens: "_add_rows _layer_norm _layer_norm_backward batched _combine"
    " _softmax _softmax_backward",
    training: "_binary _categorical _adaptive _sgd",
    photos: "_blend",
}


@pytest.mark.parametrize("case", TOUR, ids=lambda case: case.__name__)
def test_the_case_is_right_and_launches_its_kernels(case, monkeypatch):
    launched, launch = set(), threads.Kernel.__call__

    def noting(kernel, *arguments):
        launched.add(kernel._function.__name__)
        launch(kernel, *arguments)

    monkeypatch.setattr(threads.Kernel, "__call__", noting)
    case()
    assert launched >= {*TOUR[case].split()}


def test_the_tour_leaves_no_kernel_out():
    source = "".join(path.read_text("utf-8") for path in Path(*kernels.__path__).rglob("*.py"))
    defined = re.findall(r"@Kernel\s+def (\w+)", source)
    assert sorted(defined) == sorted({*" ".join(TOUR.values()).split()})
