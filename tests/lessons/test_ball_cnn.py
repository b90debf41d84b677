import re

import numpy as np
import pytest

import minidl
from lessons import ball_cnn
from tests.data.samples import YAML, export


def test_the_synthetic_run_learns_and_keeps_its_best_epoch(tmp_path, capsys):
    ball_cnn.main(["--out", str(tmp_path), "--epochs", "10"])
    out = capsys.readouterr().out
    assert "synthetic" in out and "171,169" in out and "Prediction: " in out
    baseline, network = map(float, re.findall(r"balanced accuracy ([\d.]+)", out))
    assert baseline < 0.7 and network > 0.85
    assert {p.name for p in tmp_path.iterdir()} == {
        "model.keras",
        "sample_crops.png",
        "training_curves.png",
    }

    model = minidl.models.load_model(tmp_path / "model.keras")
    x, y = ball_cnn.ball_crops().arrays("validation")
    saved = np.mean((model.predict(x, verbose=0)[:, 0] > 0.5) == y)
    epochs = list(map(float, re.findall(r"val_accuracy: ([\d.]+)", out)))
    assert len(epochs) == 10 and saved == pytest.approx(max(epochs), abs=1e-4)
    assert model.class_names == ["no_ball", "ball"]


def test_an_export_and_the_crops_cut_from_it(tmp_path, capsys):
    small = ["--epochs", "1", "--filters", "4,4", "4", "--dropout", "0.5", "--out", str(tmp_path)]
    ball_cnn.main(["--data", str(export(tmp_path / "export")), *small])
    out = capsys.readouterr().out
    assert "Cut 54 ball crops" in out and "Dropout" in out and "(None, 6, 6, 4)" in out
    ball_cnn.main(["--data", str(tmp_path / "crops"), *small])
    assert re.search("train +48 +48", out)[0] in capsys.readouterr().out
    assert len(list(tmp_path.glob("crops/validation/*/*"))) == 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "export"], "--ball-class"),
        (["--out", "export/data.yaml/run"], "Cannot write"),
        (["--filters", "8,x"], "--filters"),
        (["--epochs", "0"], "--epochs"),
    ],
)
def test_bad_input_ends_before_training(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(export(tmp_path / "export", yaml=YAML.replace("ball", "puck")).parent)
    with pytest.raises(SystemExit) as stop:
        ball_cnn.main(arguments)
    out, err = capsys.readouterr()
    assert stop.value.code and message in err.splitlines()[-1] and "Epoch" not in out
