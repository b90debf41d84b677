"""Scripts written for Keras run with only their imports and `tf.data` lines changed."""

import re

import pytest

from minidl.data.synthetic import ball_crops, batters
from parity.scripts import for_minidl, keras_source

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, *arguments):
        monkeypatch.setattr("sys.argv", ["script", *arguments])
        names = {"__name__": "__main__"}
        exec(for_minidl(source), names)
        return names

    return run


@pytest.mark.parametrize("name", ["ball", "two_phase"])
def test_only_imports_and_tf_data_lines_change(name):
    source = keras_source(name)
    changed = set(source.splitlines()) - set(for_minidl(source).splitlines())
    assert changed and all(re.match(r"import |from |.*tf\.data\.", line) for line in changed)


def test_the_ball_script(run, capsys):
    ball_crops((8, 2, 2)).write("data")
    names = run(keras_source("ball"), "data", "2")
    out = capsys.readouterr().out
    assert "171,169" in out and "Epoch 2/2" in out
    assert names["reloaded"].class_names == ["no_ball", "ball"]
    assert f"P(ball) for a ball: {names['model'].predict(names['batch'])[0, 0]:.3f}" in out


def test_the_two_phase_script(run, capsys):
    batters((2,), size=32).write("data")
    options = ["--size", "32", "--epochs", "1", "1", "--untrained"]
    names = run(keras_source("two_phase"), "data/train", *options)
    out = capsys.readouterr().out
    assert "Training 788,485" in out and "Training 1,918,261" in out and "Epoch 2/2" in out
    assert names["accuracy"] == names["checkpoint"].best
