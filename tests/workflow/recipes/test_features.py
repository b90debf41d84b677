from dataclasses import replace

import numpy as np
import pytest

from minidl import Input, Model, layers
from minidl.workflow.recipes import feature_cache
from minidl.workflow.recipes.backbones import DINOV2, EFFICIENTNET
from minidl.workflow.recipes.feature_cache import FeatureCache
from minidl.workflow.recipes.features import Extractor

IMAGES = np.random.default_rng(0).integers(256, size=(5, 6, 6, 3), dtype=np.uint8)


@pytest.fixture
def builds():
    return []


@pytest.fixture
def extract(builds):
    """Features from a backbone whose maps are the image itself. `builds` counts its uses."""

    def build(include_top, weights, input_shape, pooling):
        builds.append(weights)
        image = Input(input_shape)
        x = layers.Identity(name="last")(layers.Identity(name="middle")(image))
        return Model(image, layers.GlobalAveragePooling2D()(x))

    plain = replace(
        EFFICIENTNET, build=build, last_map="last", middle_map="middle", channels=(3, 3, 3)
    )
    return lambda images, weights="pretrained": Extractor(plain, weights, images.shape[1])(images)


@pytest.mark.parametrize(("side", "cell"), [(6, 3), (5, 3), (1, 1)])
def test_the_parts_are_the_summary_and_the_means_of_the_quarters(extract, side, cell):
    images = IMAGES[:, :side, :side]
    subject, layout, _ = extract(images).parts
    np.testing.assert_allclose(subject, images.mean(axis=(1, 2)), rtol=1e-3)
    np.testing.assert_allclose(layout[:, 3:6], images[:, :cell, -cell:].mean(axis=(1, 2)), 1e-3)


def test_features_are_kept_by_the_content_of_images_and_weights(extract, builds, tmp_path):
    first = extract(IMAGES).values
    np.testing.assert_array_equal(extract(IMAGES[::-1]).values, first[::-1])
    assert len(builds) == 1
    changed = IMAGES.copy()
    changed[2] //= 2
    assert (extract(changed).values != first).any(axis=1).tolist() == [0, 0, 1, 0, 0]
    for content, count in [(b"one", 3), (b"one", 3), (b"two", 4)]:
        (tmp_path / "weights").write_bytes(content)
        extract(IMAGES, str(tmp_path / "weights"))
        assert len(builds) == count


def test_a_damaged_cache_starts_afresh(extract, builds, cache_file):
    first = extract(IMAGES).values
    cache_file.write_bytes(b"not a database" * 100)
    for _ in range(2):
        np.testing.assert_array_equal(extract(IMAGES).values, first)
    assert len(builds) == 2


def test_a_cache_that_cannot_be_written_is_mentioned_once(extract, cache_file, capsys):
    cache_file.mkdir()
    assert extract(IMAGES).values.shape == (5, 27)
    assert capsys.readouterr().err.count("cannot be kept") == 1


def test_past_its_limit_the_cache_drops_what_was_used_longest_ago(monkeypatch, cache_file):
    monkeypatch.setattr(feature_cache, "LIMIT", 300_000)
    monkeypatch.setattr(feature_cache.time, "time", iter(range(1000)).__next__)
    cache, keys = FeatureCache(), [bytes([number]) for number in range(30)]
    for key in keys:
        cache.put({key: key * 100_000})
        assert list(cache.get(keys[:1])) == [(0, keys[0] * 100_000)]
    assert [place for place, _ in cache.get(keys)] == [0, 28, 29]
    assert cache_file.stat().st_size < 500_000


@pytest.mark.parametrize(
    ("photo", "count", "asked", "first", "side"),
    [
        (500, 100, None, 224, 224),
        (500, 5000, None, 112, 224),
        (64, 5000, None, 140, 140),
        (28, 60_000, None, 84, 84),
        (500, 5000, 200, 196, 196),
    ],
)
def test_the_side_follows_the_photos_and_their_number(photo, count, asked, first, side):
    shapes = np.full((count, 2), photo)
    assert (DINOV2.first_side(shapes, asked), DINOV2.side(shapes, asked)) == (first, side)


def test_whole_maps_are_kept_too(extract, monkeypatch):
    extractor = extract(IMAGES).extractor
    np.testing.assert_array_equal(extractor.last_maps(IMAGES[:2]), IMAGES[:2])
    np.testing.assert_array_equal(extractor.last_maps(IMAGES), IMAGES)
    monkeypatch.delattr(Model, "predict")
    np.testing.assert_array_equal(extractor.last_maps(IMAGES[::-1]), IMAGES[::-1])
