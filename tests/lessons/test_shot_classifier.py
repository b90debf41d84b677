import re

import numpy as np
import pytest

import minidl
from lessons import shot_classifier
from minidl.data.synthetic import batters
from tests.applications.weights import imagenet_file


def run(out, *arguments):
    shot_classifier.main(["--out", str(out), "--weights", imagenet_file(), *map(str, arguments)])
    return minidl.models.load_model(out / "model.keras")


def test_the_lesson_learns_the_synthetic_poses(tmp_path, capsys):
    model = run(tmp_path, "--no-shot", "--size", 64, "--epochs", 3, "--fine-tune-epochs", 1)
    printed = capsys.readouterr().out
    assert "synthetic" in printed
    assert float(re.search(r"Test: accuracy (\S+)", printed)[1]) > 0.5  # chance is 1 in 6
    assert {one.name for one in tmp_path.iterdir()} >= {
        *("model.keras", "training_curves.png", "augmented_images.png", "confusion_matrix.png")
    }
    assert model.class_names[-1] == "no_shot"

    # The file holds the best epoch of either phase, and its phase is the one announced.
    data = batters((70, 15, 15), 64, 0, no_shot=True)
    scores = model.evaluate(*data.arrays("validation"), verbose=0, return_dict=True)
    logged = map(float, re.findall(r"val_accuracy: (\S+)", printed))
    assert scores["accuracy"] == pytest.approx(max(logged), abs=1e-4)
    assert f"phase {1 + (model.epochs_trained > 3)} is kept" in printed


def test_a_folder_without_a_test_split_is_not_passed_off_as_tested(tmp_path, capsys):
    batters((3, 2), 32).write(tmp_path / "photos")
    options = ("--size", 32, "--epochs", 1, "--fine-tune-epochs", 1)
    model = run(tmp_path / "out", "--data", tmp_path / "photos", *options)
    printed = capsys.readouterr().out
    assert "no test split" in printed and "Test:" not in printed and "synthetic" not in printed
    assert "788,485 of 4,838,049" in printed and "1,918,261 of 4,838,049" in printed

    # Neither phase touches the base's lower layers, or any of batch norm's statistics.
    base = model.get_layer("efficientnetb0")
    fresh = minidl.applications.EfficientNetB0(False, imagenet_file(), None, (32, 32, 3), "avg")
    tuned = {w for one in base.layers[-20:] for w in one.weights if "moving" not in w.name}
    for weight, before in zip(base.weights, fresh.weights, strict=True):
        assert weight in tuned or np.array_equal(weight.value, before.value)


@pytest.mark.parametrize(
    "arguments",
    [["--epochs", "0"], ["--size", "8"], ["--data", "x", "--no-shot"], ["--group-by", "prefix"]],
)
def test_bad_options_are_named(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        shot_classifier.main(arguments)
    assert arguments[0] in capsys.readouterr().err.splitlines()[-1]
