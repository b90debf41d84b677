"""The list of chapters, their notebooks, and the ways of starting one."""

import re
import subprocess
import sys

import nbformat
import pytest

from lessons import __main__ as index
from lessons import backprop, ball_cnn, convolution
from lessons.exercises import course
from lessons.support.contents import CHAPTERS, FOLDER, source, title
from lessons.support.options import OPTIONS
from minidl import Input, Sequential, layers

DOCS = FOLDER.parent / "docs"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_list_and_the_docs_name_every_chapter_in_order(capsys):
    index.main([])
    listed = re.findall(r"^\d+\. .* python -m lessons\.(\w+)", capsys.readouterr().out, re.M)
    assert set(listed) == {path.stem for path in FOLDER.glob("[a-z]*.py")}
    page = (DOCS / "course.md").read_text("utf-8")
    assert re.findall(r"\(\.\./lessons/(\w+)\.py\)", page) == listed
    assert [name for name in course.CHAPTER_OF if f"`{name}`" not in page] == []
    reference = (DOCS / "running-the-chapters.md").read_text("utf-8")
    assert all(f"`{flag}" in reference for options in OPTIONS.values() for flag, *_ in options)


@pytest.mark.parametrize(("number", "chapter"), list(enumerate(CHAPTERS, start=1)))
def test_a_chapter_leads_to_the_next_and_answers_its_questions(number, chapter):
    text = source(chapter)
    assert title(chapter).startswith(f"{number}. ")
    links = re.findall(r"\[[Cc]hapter (\d+)\]\((\w+)\.py\)", text)
    assert all(CHAPTERS[int(at) - 1] == name for at, name in links)
    assert number == len(CHAPTERS) or f"Next, [chapter {number + 1}]" in text
    questions = re.findall(r"^\*\*\d\.\*\* ", text, re.M)
    assert len(questions) == text.count("<details>") == text.count("</details>") >= 3


def test_notebooks_link_to_each_other_and_never_replace_a_students_work(tmp_path):
    index.main(["notebooks", "my course"])
    paths = sorted((tmp_path / "my course").iterdir())
    assert [path.stem[3:] for path in paths] == list(CHAPTERS)
    for path in paths:
        nbformat.validate(book := nbformat.read(path, 4))
        text = "\n".join(cell.source for cell in book.cells if cell.cell_type == "markdown")
        assert text.startswith("# ") and '"""' not in text
        assert all(path.with_name(to).exists() for to in re.findall(r"\]\(([^)]*)\)", text))

    paths[0].write_text("mine")
    paths[1].unlink()
    index.main(["notebooks", "my course"])
    assert paths[0].read_text() == "mine" and paths[1].exists()


def test_importing_runs_nothing_and_help_is_light(tmp_path):
    code = "import sys, lessons.ball_cnn as c; assert c.main and 'matplotlib' not in sys.modules"
    for words, said in (["-c", code], ""), (["-m", "lessons.ball_cnn", "--help"], "--filters"):
        prefix = {"cwd": FOLDER.parent, "capture_output": True, "text": True, "check": True}
        out = subprocess.run([sys.executable, *words], **prefix).stdout
        assert said in out and "Epoch" not in out


def test_main_leaves_a_notebooks_own_arguments_alone(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    monkeypatch.setattr(sys, "argv", ["ipykernel_launcher.py", "-f", "kernel.json"])
    index.main()
    assert title("backprop") in capsys.readouterr().out

    monkeypatch.setattr(sys, "argv", ["ball_cnn.py", "--epochs", "0"])  # as %run sets them
    with pytest.raises(SystemExit, match="2"):
        ball_cnn.main()


def test_backprop_takes_its_options(tmp_path, capsys):
    backprop.main(["--learning-rate", "0", "--epochs", "1", "--depth", "3", "--out", "here"])
    assert re.search(r"^3 +2\.\d+ +0\.[01]\d\d$", capsys.readouterr().out, re.M)
    pictures = {path.name for path in (tmp_path / "here").iterdir()}
    assert {"initialization.png", "step_size.png", "training.png"} <= pictures


@pytest.mark.slow
def test_convolution_opens_the_students_own_model(capsys):
    Sequential([Input((20, 30, 3)), layers.Conv2D(5, 3)]).save("runs/ball_cnn/model.keras")
    convolution.main(["--image", str(DOCS / "images/found_ball.jpg")])
    assert "(18, 28, 5)" in capsys.readouterr().out

    Sequential([Input((4,)), layers.Dense(1)]).save("dense.keras")
    with pytest.raises(SystemExit):
        convolution.main(["--model", "dense.keras"])
    assert "needs a model of Conv2D layers" in capsys.readouterr().err
