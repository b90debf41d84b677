import json

import numpy as np
from PIL import Image

from minidl.saving import load_model
from tests.workflow.photos import photo, write_classes

QUICK = ("--model", "prototype", "--pixels-only", "--json")


def test_a_table_is_checked_trained_on_and_evaluated(minidl, photos, tmp_path):
    rows = [f"{path};class {path.parent.name}" for path in photos.glob("*/*.png")]
    text = "\r\n".join(["My photos;", ";", "Path;Label", *rows])
    (tmp_path / "labels.csv").write_text(text, encoding="utf-8-sig")
    checked = minidl("check", "labels.csv", "--pixels-only", "--json")
    assert checked.json["counts"] == {f"class {n}": {"images": 20} for n in (1, 10, 2)}
    assert "Read as a table of labels: labels.csv" in checked.err
    trained = minidl("train", "labels.csv", "--out", "run", *QUICK)
    assert trained.json["validation"]["accuracy"] > 0.8 and "Read as a table" in trained.err
    assert minidl("evaluate", "run", "--json").json["accuracy"] > 0.8


def test_classes_settles_two_readings_for_every_command(minidl, tmp_path):
    for seed, name in enumerate(["cat", "dog"]):
        write_classes(tmp_path / "pets" / name, {"indoors": 5, "outdoors": 5}, seed, side=32)
    assert minidl("check", "pets").refuses("two ways", "indoors, outdoors", "cat, dog")
    assert minidl("train", "pets", "--out", "run", *QUICK, "--classes", "cat", "dog").json
    assert load_model(tmp_path / "run/model.keras").class_names == ["cat", "dog"]
    assert minidl("evaluate", "run", "--json").json["split"] == "test"
    assert (
        "--classes=cat --classes=dog"
        in json.loads((tmp_path / "run/run.json").read_bytes())["command"]
    )


def test_predict_reads_a_deep_image_on_the_scale_of_training(minidl, tmp_path):
    rng = np.random.default_rng(0)
    for name, gain in {"bright": 16, "dark": 4}.items():  # alone, dark would pass for 10 bits
        (tmp_path / "scans" / name).mkdir(parents=True)
        for number in range(10):
            values = np.asarray(photo(rng, side=32), np.uint16)[..., 0] * gain
            Image.fromarray(values).save(tmp_path / "scans" / name / f"{number}.png")
    assert minidl("train", "scans", "--out", "run", *QUICK).json["validation"]["accuracy"] == 1
    assert load_model(tmp_path / "run/model.keras").preprocessing == {"intensity_range": [0, 4095]}
    assert minidl("predict", "run", "scans/dark/0.png", "--json").json["label"] == "dark"
