import re

import pytest

from lessons import prototype_baseline
from tests.data.samples import class_folders


def test_the_toy_and_the_digits(tmp_path, capsys):
    prototype_baseline.main(["--out", str(tmp_path)])
    out, err = capsys.readouterr()
    text = " ".join(out.split())
    assert "cat 0.850 0.750 0.450 dog 0.650 0.450 0.850 rabbit 0.450 0.850 0.250" in text
    assert "dog 0.090 0.870 0.670 cat" in text
    assert "cat 1 0 0 dog 1 1 0 rabbit 0 0 1" in text
    toy, digits = map(float, re.findall(r"Validation accuracy ([\d.]+)", text))
    assert toy == 0.75 and digits > 0.85 and not err
    assert {path.stem for path in tmp_path.iterdir()} >= {
        "prototypes",
        "confusion_matrix",
        "errors",
    }


def test_own_photos(tmp_path, capsys):
    photos = class_folders(tmp_path / "photos", {"A$x$": 7, "z": 7})
    prototype_baseline.main(["--data", str(photos), "--out", str(tmp_path / "out")])
    assert "Validation accuracy 1.000" in capsys.readouterr().out


def test_bad_input_ends_with_one_message(tmp_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        prototype_baseline.main(["--data", str(tmp_path / "absent"), "--out", str(tmp_path)])
    err = capsys.readouterr().err
    assert err.count("\n") == 1 and "absent does not exist" in err
