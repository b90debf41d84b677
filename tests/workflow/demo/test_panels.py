import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from minidl import Input, Model, layers, ops, workflow
from minidl.data import read_image
from minidl.workflow.demo import panels
from minidl.workflow.demo.inside import Inside
from minidl.workflow.demo.panels import Panels
from minidl.workflow.finding.finder import Finder, Sizes
from minidl.workflow.finding.network import build_network
from minidl.workflow.run.folder import write_json
from tests.data.clips import cut_off, noise, write_clip


@pytest.fixture(scope="module")
def shown(mislabelled):
    return Panels(mislabelled / "run")


def test_a_photo_gets_predicts_answer_and_is_its_own_nearest(shown, mislabelled):
    photo = mislabelled / "photos/train/grün/5.png"
    (answer,), panel = workflow.predict(mislabelled / "run", photo), shown.photo(photo)
    assert f'grün</span> <span class="quiet">{answer["probability"]:.0%}' in panel
    assert 'class="heat"' in panel and "--data" not in panel
    nearest = shown.view.neighbours.of(read_image(photo, 16))
    assert nearest[0]["path"] == "train/grün/5.png"
    assert nearest[0]["similarity"] == pytest.approx(1, abs=1e-4)
    assert {(one["label"], one["split"]) for one in nearest} == {("grün", "train")}


def test_a_file_that_is_no_photo_is_named(shown, tmp_path):
    (tmp_path / "notes.txt").write_text("no photo")
    with pytest.raises(ValueError, match=r"Cannot read notes\.txt"):
        shown.photo(tmp_path / "notes.txt")


def test_a_long_clip_keeps_few_frames_evenly_and_a_cut_is_told(shown, tmp_path, monkeypatch):
    monkeypatch.setattr(panels, "MOST_MOMENTS", 8)
    clip = write_clip(tmp_path / "a.avi", noise(50))
    *_, (moments, panel) = shown.clip(clip, tmp_path)
    assert [one.answer["frame"] for one in moments] == list(range(0, 50, 8))
    assert set(tmp_path.glob("*.jpg")) == {one.path for one in moments} and "50 frames" in panel
    cut_off(clip)
    assert "cut off" in list(shown.clip(clip, tmp_path))[-1][1]


def test_feature_maps_are_the_layers_own():
    image = Input((6, 8, 3))
    flat = layers.Flatten()(layers.ReLU()(layers.Rescaling(1, -100)(image)))
    pixels = np.zeros((6, 8, 3), np.uint8)
    pixels[1, 2, 2], pixels[4, 5, 0], pixels[0, 0, 1] = 250, 150, 90
    maps = Inside(Model(image, flat)).maps(pixels, 0)
    assert maps.numbers == [3, 1, 2]
    assert np.argwhere(maps.values).tolist() == [[0, 1, 2], [1, 4, 5]]


def test_attention_is_the_class_tokens_over_the_patches_row_by_row():
    attention = layers.MultiHeadAttention(1, 1)
    image = Input((3, 3, 1))
    tokens = ops.pad(layers.Reshape((9, 1))(image), ((0, 0), (1, 0), (0, 0))) + 1
    model = Model(image, attention(tokens, tokens))
    attention.set_weights([np.ones_like(one) for one in attention.get_weights()])
    pixels = np.zeros((3, 3, 1), np.uint8)
    pixels[0, 2] = 3
    assert np.argwhere(Inside(model).maps(pixels, 0).values > 0.5).tolist() == [[0, 0, 2]]


def test_a_run_of_format_1_is_shown_with_or_without_its_photos(tmp_path, monkeypatch):
    shutil.unpack_archive(
        Path(__file__).parents[1] / "run/format_1.tar.xz", tmp_path, filter="data"
    )
    monkeypatch.chdir(tmp_path)
    photo = Path("photos").rename("moved") / "red/0.png"
    assert "--data" in Panels("finished").photo(photo)
    found = Panels("finished", "moved")
    assert found.photo(photo).count("<img") == 7 and 'class="map"' in found.maps(photo, 1)


def test_a_finder_shows_its_finds_and_has_no_labels_to_review(tmp_path):
    Finder(build_network(), Sizes(120 * 160, 10), 0.01).as_model("puck").save(
        tmp_path / "model.keras"
    )
    write_json(tmp_path / "run.json", {})
    Image.fromarray(noise(1)[0].astype(np.uint8)).save(frame := tmp_path / "frame.png")
    (answer,), shown = workflow.predict(tmp_path, frame), Panels(tmp_path)
    panel = shown.photo(frame)
    assert f"{len(answer['found'])} found" in panel and 'class="heat' in panel
    assert "at {x:.0f}, {y:.0f}".format(**answer["found"][0]) in panel
    assert shown.review is None and len(shown.inside.layers) == 5
    assert shown.maps(frame, 3).count('class="map"') == 12
    assert "timeline" in list(shown.clip(write_clip(tmp_path / "a.avi", noise(4)), tmp_path))[-1][1]
