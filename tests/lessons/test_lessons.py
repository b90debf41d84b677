"""Each lesson runs on its defaults, and shows what it sets out to show."""

import re
from pathlib import Path

import pytest

import lessons
from lessons import __main__ as index
from lessons import backprop, ball_cnn, convolution, overfitting
from minidl import Input, Sequential, layers


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def row(said, name):
    """The numbers in the table row that starts with `name`, leaving out intervals."""
    line = re.sub(r"\(.*?\)", "", re.search(rf"^{re.escape(name)}  (.*)", said, re.MULTILINE)[1])
    return [float(word) for word in re.findall(r"\d[\d.e+-]*", line.replace(",", ""))]


def pictures(lesson):
    return sorted(path.stem for path in Path("runs", lesson).glob("*.png"))


def test_the_list_names_every_lesson_and_each_has_a_page(capsys):
    index.main()
    listed = re.findall(r"\d\. python -m lessons\.(\w+)", capsys.readouterr().out)
    folder = Path(lessons.__file__).parent
    assert set(listed) == {path.stem for path in folder.glob("[a-z]*.py")} - {"options"}
    course = (folder.parent / "docs" / "course.md").read_text(encoding="utf-8")
    assert list(dict.fromkeys(re.findall(r"\(lessons/(\w+)\.md\)", course))) == listed


def test_backprop(capsys):
    backprop.main([])
    said = capsys.readouterr().out
    assert all(row(said, f"dL/d{name}")[-1] < 1e-5 for name in ("z", "w2", "b2", "h", "w1", "b1"))
    small, he, large = (row(said, name) for name in ("too small (0.01)", "He", "too large (1)"))
    assert small[1] < 1e-9 and 0.05 < he[1] < 5 and large[1] > 1e4
    assert small[-1] < 20 and he[-1] > 85
    assert row(said, "SGD")[1] > row(said, "momentum")[1] > row(said, "Adam")[1]
    assert row(said, "full batch")[1] > row(said, "batches of 32")[1]
    assert said.count("\nyes ") == 5
    assert row(said, "1e-05")[0] < min(row(said, "1e-01")[0], row(said, "1e-12")[0], 1e-7)
    assert "passes the gradient check" in said
    assert pictures("backprop") == ["initialization", "step_size", "training"]


def test_backprop_says_no_when_nothing_is_learnt(capsys):
    backprop.main(["--learning-rate", "0", "--epochs", "1", "--depth", "1"])
    assert "\nNO   The loss falls" in capsys.readouterr().out


def test_convolution(capsys):
    convolution.main([])
    said = capsys.readouterr().out
    assert "output\n[[ 0 24 24]\n [ 0 16 16]]" in said
    assert "gives [[0, 24, 24], [0, 16, 16]]" in said
    assert "a stand-in trains" in said
    for rung in ("NumPy", "Numba, the same loops", "minidl's kernel"):
        assert row(said, rung)[-1] < 1e-5
    assert pictures("convolution") == ["feature_maps", "filters"]


def test_convolution_opens_the_students_own_model(capsys, monkeypatch):
    monkeypatch.setattr(convolution, "climb_the_ladder", lambda rng: None)
    ball_cnn.build_model([5], dropout=0).save(ball_cnn.parse([]).out / "model.keras")
    convolution.main(["--image", str(Path(__file__).parents[2] / "docs/images/remedies.png")])
    assert "(62, 62, 5)" in capsys.readouterr().out

    Sequential([Input((4,)), layers.Dense(1)]).save("dense.keras")
    with pytest.raises(SystemExit):
        convolution.main(["--model", "dense.keras"])
    assert "needs a model of Conv2D layers" in capsys.readouterr().err


def test_overfitting(capsys):
    overfitting.main([])
    said = capsys.readouterr().out
    plain, varied, stopped = (row(said, n) for n in ("no remedy", "augmentation", "early stopping"))
    assert "\nOverfitting: " in said
    assert varied[2] > plain[2] + 5
    assert stopped[0] < plain[0] and stopped[3] < plain[3]
    leaked, claimed, true = row(said, "frames at random")
    assert leaked == 100 and claimed > true + 10
    assert row(said, "whole photos")[0] == 0
    assert row(said, "validation, collected the same way")[0] > 95
    assert row(said, "new images, empty pitches at dusk")[0] < 10
    assert pictures("overfitting") == ["leak", "remedies", "shortcut"]
