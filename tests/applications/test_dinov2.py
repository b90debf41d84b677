"""dinov2_reference.npz holds a drawn `image`, and four tokens for each of two sizes of it.

They are the first, second, middle and last rows of `last_hidden_state` from transformers'
Dinov2Model with facebook/dinov2-small, run by PyTorch in float32.
"""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import minidl
from minidl.applications import DINOv2Small, dinov2_weights
from tests.applications.weights import published

REFERENCE = np.load(Path(__file__).with_name("dinov2_reference.npz"))


@pytest.fixture(scope="module")
def weights():
    return published(dinov2_weights.FILE)


def image(height, width):
    return REFERENCE["image"][np.arange(height) * 56 // height][
        None, :, np.arange(width) * 56 // width
    ]


@pytest.mark.parametrize(("height", "width"), [(224, 224), (98, 140)])
def test_both_engines_give_the_tokens_of_pytorch(weights, height, width):
    model = DINOv2Small(input_shape=(height, width, 3))
    for engine in ("fast", "numpy"):
        model.compile(engine=engine)
        (tokens,) = model.predict(image(height, width), verbose=0)
        assert tokens.shape == (1 + height * width // 14**2, 384)
        chosen = tokens[[0, 1, len(tokens) // 2, -1]]
        expected = REFERENCE[f"{height}x{width}"]
        np.testing.assert_allclose(chosen[0], expected[0], rtol=0, atol=1e-4)
        # On patches, PyTorch's float32 is itself up to 3e-4 from its float64, so this is relative.
        errors = np.linalg.norm(chosen - expected, axis=1) / np.linalg.norm(expected, axis=1)
        assert errors.max() < 1e-4


def test_pooling_takes_the_class_token_or_the_mean_of_the_patches(weights):
    tokens, token, mean = (
        DINOv2Small(weights=weights, input_shape=(28, 42, 3), pooling=pooling)(image(28, 42))
        for pooling in (None, "token", "avg")
    )
    np.testing.assert_allclose(token, tokens[:, 0], atol=1e-5)
    np.testing.assert_allclose(mean, tokens[:, 1:].mean(axis=1), atol=1e-5)


@pytest.mark.slow
def test_fine_tuning_reaches_every_weight_and_lowers_the_loss(weights):
    minidl.utils.set_random_seed(0)
    base = DINOv2Small(input_shape=(28, 28, 3), pooling="token")
    model = minidl.Sequential([minidl.Input((28, 28, 3)), base, minidl.layers.Dense(2, "softmax")])
    model.layers[-1].trainable = False
    model.compile(minidl.optimizers.Adam(1e-6), "sparse_categorical_crossentropy")
    x, y = np.concatenate([image(28, 28), image(28, 28)[:, ::-1]]), np.array([0, 1])
    before = [weight.copy() for weight in base.get_weights()]
    losses = model.fit(x, y, epochs=8, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    assert not any(map(np.array_equal, before, base.get_weights()))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"input_shape": (100, 98, 3)}, "multiple of 14"),
        ({"input_shape": (None, None, 3)}, "multiple of 14"),
        ({"input_shape": (28, 28, 1)}, r"\(height, width, 3\)"),
        ({"include_top": True}, "no top"),
        ({"weights": "imagenet"}, 'weights="pretrained"'),
        ({"pooling": "max"}, "pooling"),
    ],
)
def test_what_it_cannot_do_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        DINOv2Small(**options)


def test_a_file_with_a_tensor_missing_is_refused(weights, tmp_path):
    tensors = {name: value for name, value in load_file(weights).items() if "embeddings" in name}
    save_file(tensors, tmp_path / "part.safetensors")
    with pytest.raises(ValueError, match=r"lacks the tensor encoder\.layer\.0"):
        DINOv2Small(weights=tmp_path / "part.safetensors", input_shape=(14, 14, 3))
