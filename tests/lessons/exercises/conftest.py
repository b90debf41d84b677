import sys

import pytest

from lessons.exercises import __main__ as commands
from lessons.exercises import worker
from lessons.exercises.exercise import catalog


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds a fresh start in `my work`."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        try:
            code = commands.main(list(arguments))
        except SystemExit as stop:
            code = stop.code
        return code, "".join(capsys.readouterr())

    command("start", "my work")
    return command


@pytest.fixture
def judge(tmp_path, monkeypatch):
    """Checks `text` as an answer to an exercise, in this process, beside the other solutions."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def verdict(exercise, text, **other_files):
        files = {one.path.stem: one.solution() for one in catalog()}
        files |= other_files | {exercise.path.stem: text}
        for name, source in files.items():
            (tmp_path / f"{name}.py").write_text(source, encoding="utf-8")
        try:
            return worker.verdict(exercise.path, tmp_path / exercise.path.name)
        finally:
            for name in files:
                sys.modules.pop(name, None)

    return verdict
