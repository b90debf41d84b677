"""Checks one student's file. The grader runs this in a process of its own."""

import importlib.util
import io
import json
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from lessons.exercises.checking import Mistake
from minidl.support.seeding import set_random_seed

PRINTED_LIMIT = 2000


class Printed(io.StringIO):
    """Keeps the start of what the student prints; a loop can print without end."""

    def write(self, text: str) -> int:
        super().write(text[: max(PRINTED_LIMIT - self.tell(), 0)])
        return len(text)


def load(path: Path, name: str) -> ModuleType:
    """Import the file at `path` as the module `name`."""
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def verdict(exercise: Path, file: Path) -> dict[str, Any]:
    """The status of the student's `file`, with a message, the slips found and what it printed."""
    sys.dont_write_bytecode = True  # nothing is added to the student's folder
    sys.path.append(str(file.parent))  # last, so that their random.py cannot replace Python's
    set_random_seed(0)
    return judged(exercise, lambda: load(file, file.stem), file.parent)


def judged(exercise: Path, student: Callable[[], ModuleType], folder: Path) -> dict[str, Any]:
    """Run the exercise's check on the module that `student` makes."""
    check, printed = load(exercise, "exercise").check, Printed()
    status, message, slips = "passed", "", list[str]()
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            check(student())
    except Mistake as mistake:
        status, message, slips = "failed", str(mistake), list(mistake.slips)
    except NotImplementedError as error:
        status, message = "todo", f"There is code left to write.{_place(error, folder)}"
    except BaseException as error:  # sys.exit() and syntax errors too
        status, message = "error", _described(error, folder)
    return {"status": status, "message": message, "slips": slips, "printed": printed.getvalue()}


def _described(error: BaseException, folder: Path) -> str:
    while error.__cause__:  # minidl wraps an error to name the layer; the student needs the line
        error = error.__cause__
    text = "".join(traceback.format_exception_only(error)).rstrip()[:PRINTED_LIMIT]
    return text if isinstance(error, SyntaxError) else text + _place(error, folder)


def _place(error: BaseException, folder: Path) -> str:
    """The last line of the student's own code that ran."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if (file := Path(frame.filename)).parent == folder:
            return f"\n{file.name}, line {frame.lineno}: {frame.line}"
    return ""


if __name__ == "__main__":
    exercise, file, answer = map(Path, sys.argv[1:])
    answer.write_text(json.dumps(verdict(exercise, file)), encoding="utf-8")
