"""The exercises from Python, as the cells of a notebook use them."""

import importlib.util

import pytest

from lessons import exercises
from lessons.exercises.exercise import catalog, find


def in_cells(*cells):
    """Run the cells as a notebook would, and return the value of the last."""
    names = {"__name__": "cells", "exercises": exercises}
    for cell in cells[:-1]:
        exec(cell, names)
    return eval(cells[-1], names)


def solution(name):
    return find(catalog(), name).solution()


def test_a_folder_is_started_and_checked(tmp_path, capsys):
    assert exercises.check("relu", folder=tmp_path).status == "missing"
    exercises.start(tmp_path)
    (tmp_path / "ex01_relu.py").write_text(solution("relu"), encoding="utf-8")
    assert exercises.check(1, folder=str(tmp_path))
    assert "[passed]" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["softmax", "dense", "graph_walk", "training_loop", "residual"])
def test_what_show_prints_is_checked_from_a_cell(name, capsys):
    exercises.show(name)
    stub, (answer,) = capsys.readouterr().out, find(catalog(), name).answers()
    check = f"exercises.check({name!r}, {answer})"
    assert in_cells(stub, check).status == "todo"
    assert in_cells(solution(name), check)


def test_a_cell_is_told_its_slip_whatever_its_function_is_called(capsys):
    cell = "import numpy as np\ndef mine(z): return np.exp(z) / np.exp(z).sum()"
    result = in_cells(cell, "exercises.check('softmax', mine)")
    assert not result
    assert result.slips == ["wrong axis"]
    assert 'hint("softmax")' in capsys.readouterr().out


def test_an_error_in_a_cell_is_placed_and_the_stop_button_stops():
    check = "exercises.check('softmax', f)"
    assert "In f, line 2" in in_cells("def f(z):\n    1 / 0", check).message
    with pytest.raises(KeyboardInterrupt):
        in_cells("def f(z): raise KeyboardInterrupt", check)


def test_a_cell_cannot_borrow_either():
    for cell in ("from minidl.ops import softmax as f", "f = lambda z: minidl.ops.softmax(z)"):
        result = in_cells("import minidl", cell, "exercises.check('softmax', f)")
        assert result.slips == ["borrowed"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("check('relu', ReLU())", "the class or function itself"),
        ("check('relu', 'my-exercises')", "folder="),
        ("check('milestone_digits', ReLU)", "needs your build_model and train"),
    ],
)
def test_a_wrong_call_says_what_to_give(call, words):
    with pytest.raises(TypeError, match=words):
        in_cells(solution("relu"), f"exercises.{call}")


@pytest.mark.slow
def test_the_last_step_says_when_keras_is_skipped(judge, monkeypatch):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *more: name != "keras" and find_spec(name, *more)
    )
    result = judge(find(catalog(), "same_answers"), solution("same_answers"))
    assert result["status"] == "passed"
    assert "Keras is not installed, so it was skipped" in result["message"]
