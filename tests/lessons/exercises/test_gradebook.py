"""`grade` over a class, and folders that minidl 0.1.0 started."""

import csv
import json
import shutil
import sys
from pathlib import Path

import pytest

from lessons.exercises.exercise import catalog, find

RELU = find(catalog(), "relu")
OLD_FOLDERS = Path(__file__).with_name("started_in_0_1_0.zip")  # one untouched, and one solved


def hand_in(folder, text, file=RELU.path.name):
    Path("class", folder).mkdir(parents=True, exist_ok=True)
    Path("class", folder, file).write_text(text, encoding="utf-8")


def grades():
    with Path("grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["submission"]: row for row in csv.DictReader(file)}


def test_each_submission_gets_its_row_whatever_the_others_do(run):
    hand_in("=1+1", "import os, shutil; shutil.rmtree(os.getcwd(), True); os._exit(3)")
    hand_in("-x", "raise ValueError('=first\\nsecond')")
    hand_in("Zoë, Ng/my-exercises", RELU.solution())
    hand_in("Zoë, Ng/__MACOSX/my-exercises", "")
    hand_in("renamed", RELU.solution(), "ex01_relu (1).py")
    hand_in("slip", RELU.solution().replace("return dy", "return -dy"))
    hand_in(".git", "", "HEAD")
    hand_in("", "", "late.zip")
    hand_in("", "", "notes.txt")
    hand_in("", "", "loose.py")
    Path("class", "empty").mkdir()
    before = sorted(Path("class").rglob("*"))

    assert run("grade", "class", "--only", "relu", "--timeout", "300")[0] == 0
    rows = grades()
    assert {name: (row["passed"], row["ex01_relu"]) for name, row in rows.items()} == {
        "'-x": ("0", "error"),
        "'=1+1": ("0", "error"),
        "empty": ("0", "missing"),
        "late.zip": ("0", "missing"),
        "loose.py": ("0", "missing"),
        "renamed": ("0", "missing"),
        "slip": ("0", "failed"),
        "Zoë, Ng": ("1", "passed"),
    }
    assert rows["slip"]["remarks"] == "relu: sign"
    assert "ex01_relu (1).py" in rows["renamed"]["remarks"]
    assert "unpack" in rows["late.zip"]["remarks"]
    assert sorted(Path("class").rglob("*")) == before


def test_a_loop_without_end_costs_one_cell(run):
    hand_in("a", "while True: pass")
    hand_in("b", "", "ex02_sigmoid.py")
    run("grade", "class", "--only", "relu", "--timeout", "0.5")
    assert [row["ex01_relu"] for row in grades().values()] == ["timeout", "missing"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse these names")
def test_a_name_that_is_not_text_is_spelled_out(run):
    for name in ("caf\udce9", 'two\nlines "quoted"'):
        hand_in(name, "", "ex02_sigmoid.py")
    assert run("grade", "class", "--only", "relu")[0] == 0
    assert list(grades()) == ["caf\\udce9", 'two\nlines "quoted"']


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["my work"], "For one student, use `check`"),
        (["nowhere"], "nowhere"),
        ([".", "--out", "my work/ex01_relu.py"], "must name a .csv"),
    ],
)
def test_a_wrong_command_writes_nothing(run, arguments, words):
    code, said = run("grade", *arguments)
    assert (code, list(Path().glob("*.csv"))) == (1, [])
    assert words in said


def test_an_old_folder_is_checked_and_gains_the_new_exercises(run):
    shutil.unpack_archive(OLD_FOLDERS, "class")
    report = json.loads(run("check", "--json", "--folder", "class/untouched")[1])
    assert [one["status"] for one in report["exercises"]] == ["todo"] * 18
    assert "12 newer exercises" in run("check", "relu", "--folder", "class/solved")[1]

    work = {path: path.read_bytes() for path in Path("class/solved").iterdir()}
    assert "Wrote 12" in run("start", "class/solved")[1]
    assert all(path.read_bytes() == text for path, text in work.items())
    assert len(list(Path("class/solved").iterdir())) == len(catalog())


def test_old_answers_pass_and_carry_a_milestone(judge, tmp_path):
    shutil.unpack_archive(OLD_FOLDERS, tmp_path / "old")
    old = {path.stem: path.read_text("utf-8") for path in (tmp_path / "old" / "solved").iterdir()}
    for exercise in catalog():
        if exercise.number < 18 or exercise.name == "milestone_digits":
            result = judge(exercise, old.get(exercise.path.stem, exercise.solution()), **old)
            assert result["status"] == "passed", result["message"]


@pytest.mark.slow
def test_old_folders_are_graded_on_the_exercises_that_they_were_given(run):
    shutil.unpack_archive(OLD_FOLDERS, "class")
    assert run("grade", "class", "--timeout", "600")[0] == 0
    assert [(row["passed"], row["total"]) for row in grades().values()] == [
        ("18", "18"),
        ("0", "18"),
    ]
