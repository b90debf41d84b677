import re

import numpy as np
import pytest

import minidl
from lessons import ball_cnn
from minidl.data.synthetic import ball_crops
from minidl.workflow.commands import cli
from tests.data.samples import YAML, export


def test_the_synthetic_run_learns_and_keeps_its_best_epoch(tmp_path, capsys):
    ball_cnn.main(["--out", str(tmp_path), "--epochs", "10"])
    out = capsys.readouterr().out
    assert "synthetic" in out and "171,169" in out and "Prediction: " in out
    baseline, network = map(float, re.findall(r"balanced accuracy ([\d.]+)", out))
    assert baseline < 0.7 and network > 0.85
    assert {"sample_crops.png", "training_curves.png"} <= {p.name for p in tmp_path.iterdir()}

    model = minidl.models.load_model(tmp_path / "model.keras")
    x, y = ball_crops().arrays("validation")
    saved = np.mean((model.predict(x, verbose=0)[:, 0] > 0.5) == y)
    epochs = list(map(float, re.findall(r"val_accuracy: ([\d.]+)", out)))
    assert len(epochs) == 10 and saved == pytest.approx(max(epochs), abs=1e-4)
    assert model.class_names == ["no_ball", "ball"]

    # The command scores the very crops that the script held out.
    for split in ("test", "validation"):
        cli.main(["evaluate", str(tmp_path), "--split", split])
        right = model.evaluate(*ball_crops().arrays(split), verbose=0)[1]
        assert f"{split}: accuracy {right:.3f}" in capsys.readouterr().out


def test_an_export_and_the_crops_cut_from_it(tmp_path, capsys):
    small = ["--epochs", "1", "--filters", "4,4", "4", "--dropout", "0.5", "--out", str(tmp_path)]
    ball_cnn.main(["--data", str(export(tmp_path / "export")), *small])
    out = capsys.readouterr().out
    assert "Cut 54 ball crops" in out and "Dropout" in out and "(None, 6, 6, 4)" in out
    ball_cnn.main(["--data", str(tmp_path / "crops"), *small])
    assert re.search("no_ball +48 ", out)[0] in capsys.readouterr().out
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
