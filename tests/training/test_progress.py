"""What training prints, to a file and to a terminal."""

import io
import re
import sys
from types import ModuleType

import pytest

from minidl.training import progress
from tests.training.models import blobs, mlp


def terminal(monkeypatch, encoding):
    class Terminal(io.TextIOWrapper):
        def isatty(self):
            return True

    stream = Terminal(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "PATIENCE", -1)
    return lambda: stream.buffer.getvalue().decode(encoding)


def test_away_from_a_terminal_each_epoch_is_one_plain_line(capsys, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", -1)
    monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))  # but no notebook
    model = mlp(metrics=["accuracy"])
    model.fit(*blobs(), epochs=2)
    model.predict(blobs()[0])
    model.evaluate(*blobs(), verbose=0)
    out, err = capsys.readouterr()
    line = r"Epoch [12]/2 - [\d.]+s - loss: \d\.\d{4} - accuracy: \d\.\d{4}\n"
    assert re.fullmatch(line * 2, out) and err == ""


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_terminal_gets_a_bar_and_its_cursor_back(monkeypatch, encoding):
    shown = terminal(monkeypatch, encoding)
    mlp().fit(*blobs())
    assert "Epoch 1/1" in shown() and "2/3" in shown()
    assert shown().rfind("\x1b[?25h") > shown().rfind("\x1b[?25l") >= 0


def test_verbose_two_draws_no_bar(monkeypatch):
    shown = terminal(monkeypatch, "utf-8")
    mlp().fit(*blobs(), verbose=2)
    assert shown() == ""
