"""`python -m lessons.exercises`, as a student and as a teacher use it."""

import json
import re
import shlex
from pathlib import Path

import pytest

from lessons.exercises import __main__ as commands
from lessons.exercises.exercise import catalog, find
from lessons.exercises.grading import grade

RELU, SIGMOID = (find(catalog(), name) for name in ("relu", "sigmoid"))


def write(exercise, text):
    Path("my work", exercise.path.name).write_text(text, encoding="utf-8")


def test_start_adds_what_is_missing_and_overwrites_nothing(run):
    write(RELU, "mine")
    Path("my work", SIGMOID.path.name).unlink()
    code, said = run("start", "my work")
    assert code == 0
    assert f"left {len(catalog()) - 1} as they were" in said
    assert Path("my work", RELU.path.name).read_text(encoding="utf-8") == "mine"
    assert Path("my work", SIGMOID.path.name).read_text(encoding="utf-8") == SIGMOID.stub()
    assert commands.parse(shlex.split(said.splitlines()[-1])[3:]).folder == Path("my work")


def test_no_file_can_stop_the_grading_of_the_others(run):
    broken = {
        "sigmoid": ("def f(:", "error", "line 1"),
        "dense": ("print('so far'); 1 / 0", "error", "ex03_dense.py, line 1"),
        "cross_entropy": ("import sys; sys.exit(0)", "error", "SystemExit"),
        "finite_differences": ("import os; os._exit(0)", "error", "ended early"),
        "momentum": ("input()", "error", "EOFError"),
        "adam": ("", "error", "Adam"),
        "bug_loss": (find(catalog(), "bug_loss").stub() + "# tried\n", "failed", "6 times"),
    }
    for name, (text, _, _) in broken.items():
        write(find(catalog(), name), text)
    write(RELU, "\ufeff" + RELU.solution() + "print('é' * 10**6)")
    Path("my work", "random.py").write_text("1 / 0", encoding="utf-8")
    Path("my work", "ex08_he_initialization.py").unlink()
    before = sorted(Path().rglob("*"))

    code, said = run("check", "--json", "--folder", "my work", "--timeout", "300")
    report = json.loads(said)
    results = {one["name"]: one for one in report["exercises"]}
    assert (code, report["passed"], report["total"]) == (1, 1, len(catalog()))
    for name, (_, status, words) in broken.items():
        assert results[name]["status"] == status
        assert words in results[name]["message"]
    assert (results["relu"]["status"], results["relu"]["printed"]) == ("passed", "é" * 2000)
    assert results["dense"]["printed"] == "so far\n"
    assert results["bug_loss"]["slips"] == ["factor"]
    assert results["he_initialization"]["status"] == "missing"
    assert results["bug_mixing"]["status"] == results["bug_blur"]["status"] == "todo"
    assert sorted(Path().rglob("*")) == before


def test_a_loop_without_end_is_stopped(run):
    write(RELU, "while True: print('again')")
    assert grade(RELU, Path("my work"), timeout=1).status == "timeout"


def test_a_path_names_the_folder_and_the_exercise(run):
    write(RELU, RELU.solution())
    code, said = run("check", str(Path("my work", "ex01_relu.py")))
    assert code == 0
    assert "[passed]" in said


@pytest.mark.parametrize("word", ["dense", "Dense", "3", "03", "ex03", "ex03_dense.py"])
def test_an_exercise_has_several_spellings(word):
    assert find(catalog(), word).name == "dense"


def test_hints_come_one_at_a_time_and_a_solution_changes_no_file(run):
    assert re.findall(r"Hint (\d)", run("hint", "dense")[1]) == ["1"]
    assert re.findall(r"Hint (\d)", run("hint", "dense", "9")[1]) == ["1", "2", "3"]
    assert run("hint", "--folder", "my work")[1].startswith(catalog()[0].path.name)
    assert run("solution", "relu") == (0, RELU.solution())
    assert Path("my work", RELU.path.name).read_text(encoding="utf-8") == RELU.stub()


def test_watch_checks_each_save_and_moves_on(run, monkeypatch):
    wrong = RELU.solution().replace("dy * (x", "-dy * (x")
    saves = iter([(RELU, wrong), (RELU, RELU.solution()), (SIGMOID, SIGMOID.solution())])
    monkeypatch.setattr(commands, "catalog", lambda extra: [RELU, SIGMOID])
    monkeypatch.setattr(commands, "sleep", lambda seconds: write(*next(saves)))
    code, said = run("watch", "--folder", "my work")
    assert code == 0
    assert re.findall(r"\[([a-z]+)\]", said) == ["todo", "failed", "passed", "todo", "passed"]
    assert said.endswith("All 2 pass.\n")


@pytest.mark.parametrize("number", ["99", "19"])  # 19 was free in 0.1.0, and its docs took it
def test_a_teacher_adds_an_exercise_by_adding_the_file_in_the_docs(run, number):
    page = (Path(__file__).parents[3] / "docs" / "exercises.md").read_text(encoding="utf-8")
    Path("extra").mkdir()
    Path("extra", f"ex{number}_softplus.py").write_text(
        re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1], encoding="utf-8"
    )
    run("start", "my work", "--extra", "extra")
    check = ("check", "softplus", "--folder", "my work", "--extra", "extra")
    assert "[todo]" in run(*check)[1]
    write(catalog(Path("extra"))[-1], run("solution", number, "--extra", "extra")[1])
    assert run(*check)[0] == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check"], "no exercise files"),
        (["hint", "dence"], "cross_entropy, relu, sigmoid"),
        (["check", "--extra", "my work"], "for the checker"),
        (["check", "--extra", "nowhere"], "holds no exercise"),
        (["start", "my work/ex01_relu.py"], "Cannot write"),
    ],
)
def test_a_wrong_command_gets_one_message(run, arguments, words):
    code, said = run(*arguments)
    assert code == 1
    assert said.startswith("Error: ")
    assert words in said
