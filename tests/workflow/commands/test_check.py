import shutil

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from minidl import workflow
from minidl.data.related.dividing import divide_images
from tests.workflow.photos import contents, variant, write_classes


def kinds(found):
    return {finding["kind"] for finding in found["findings"]}


def test_clean_data_raises_no_alarm_and_is_left_alone(minidl, photos):
    before = contents(photos)
    found = minidl("check", photos, "--json").json
    assert found["findings"] == found["remarks"] == []
    assert found["counts"] == {name: {"images": 20} for name in ("1", "10", "2")}
    assert contents(photos) == before


def test_planted_copies_a_conflict_and_a_leak_are_found(minidl, tmp_path):
    data = tmp_path / "data"
    train = write_classes(data / "Train", {"a": 12, "b": 12})
    valid = write_classes(data / "valid", {"a": 4, "b": 4}, seed=1)
    shutil.copy(train / "a/0.png", train / "a/bytes.png")
    shutil.copy(train / "a/1.png", train / "b/conflict.png")
    Image.open(train / "a/2.png").resize((100, 100)).save(train / "a/recoded.jpg", quality=70)
    ImageOps.mirror(Image.open(train / "b/0.png")).save(valid / "b/mirrored.png")
    turned = Image.open(train / "b/1.png").rotate(90)
    ImageEnhance.Brightness(turned).enhance(0.8).save(valid / "b/turned.png")
    (train / "b/2.png").rename(train / "b/x_jpg.rf.01.png")
    (train / "b/3.png").rename(train / "b/x_jpg.rf.02.png")
    for crop in (4, 5):  # different parts of one frame
        (train / f"b/{crop}.png").rename(train / f"b/frame_jpg.rf.01_{crop}.png")

    found = minidl("check", data, "--pixels-only", "--json").json
    assert kinds(found) == {"duplicates", "conflicts", "leakage"}
    assert {tuple(pair["paths"]) for pair in found["duplicates"]} == {
        ("Train/a/0.png", "Train/a/bytes.png"),
        ("Train/a/1.png", "Train/b/conflict.png"),
        ("Train/a/2.png", "Train/a/recoded.jpg"),
        ("Train/b/0.png", "valid/b/mirrored.png"),
        ("Train/b/1.png", "valid/b/turned.png"),
        ("Train/b/x_jpg.rf.01.png", "Train/b/x_jpg.rf.02.png"),
    }
    assert found["leaked"] == ["valid/b/mirrored.png", "valid/b/turned.png"]

    told = minidl("check", data, "--pixels-only", "--out", "page.html").out
    assert "Train/b/conflict.png  (identical, different labels)" in told
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count('class="pair"') == 6
    assert minidl("check", data, "--out", "page.html").refuses("page.html", "--overwrite")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("sharpness", lambda image: image.filter(ImageFilter.GaussianBlur(1))),
        ("brightness", lambda image: image.point(lambda level: level + 25)),
        ("size", lambda image: image.resize((80, 80), Image.Resampling.LANCZOS)),
    ],
)
def test_a_shortcut_in_one_class_of_three_is_found(photos, tmp_path, name, change):
    data = shutil.copytree(photos, tmp_path / "data")
    for path in (data / "2").iterdir():
        change(Image.open(path)).save(path)
    found = {one.property: one for one in workflow.check(data, weights=None).shortcuts}
    assert ["2"] in (found[name].low, found[name].high)
    assert f"{name.capitalize()} alone tells '2'" in str(found[name])


def test_unreadable_files_imbalance_and_unfit_classes_are_findings(minidl, tmp_path):
    data = write_classes(tmp_path / "data", {"many": 9, "two": 2})
    (data / "many/empty.jpg").touch()
    (data / "many/page.jpg").write_text("<html>", encoding="utf-8")
    (data / "many/half.png").write_bytes((data / "many/0.png").read_bytes()[:2000])
    (data / "many/._0.png").write_bytes(b"litter")
    found = minidl("check", data, "--pixels-only", "--json").json
    assert kinds(found) == {"unreadable", "imbalance", "classes"}
    assert list(found["unreadable"]) == ["many/empty.jpg", "many/half.png", "many/page.jpg"]
    assert "'two' has 2" in found["findings"][0]["text"]


def test_variants_of_real_photos_under_random_names_share_a_group(public_data, tmp_path):
    rng, source = np.random.default_rng(0), {}
    for kind in ("daisy", "tulips"):
        (tmp_path / kind).mkdir()
        for path in sorted((public_data / "flowers" / kind).iterdir())[::16]:
            image = Image.open(path)
            for copy in (image, variant(image, rng), variant(image, rng)):
                source[name := f"{kind}/{rng.integers(10**9)}.jpg"] = path
                copy.save(tmp_path / name)
    audit = workflow.check(tmp_path)
    groups = divide_images(audit.related, audit.folder.labels, audit.folder.class_names).groups
    pairs = set(zip(map(source.get, audit.names), groups, strict=True))
    assert len(pairs) == 26  # no photo's variants are in two groups
    assert len({group for _, group in pairs}) > 20  # a few look-alikes may join
    proven = [[source[audit.names[row]] for row in link[:2]] for link in audit.related.copies]
    assert len(proven) > 40
    assert all(first == second for first, second in proven)


def test_without_the_network_only_the_transfer_model_is_refused(minidl, photos, monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    assert "Only pixels were compared" in minidl("check", photos).out
    assert minidl("train", photos).refuses("model.safetensors", "--weights")
    assert minidl("check", photos, "--weights", "missing.safetensors").refuses(
        "missing.safetensors"
    )
