"""Checks one student's answer. For a file, the grader runs this in a process of its own."""

import importlib.util
import io
import json
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from lessons.exercises.borrowing import Watch
from lessons.exercises.checking import Mistake
from lessons.exercises.exercise import Exercise
from minidl.support.seeding import set_random_seed

PRINTED_LIMIT = 2000
MEMORY_LIMIT = 4 * 2**30


class Printed(io.StringIO):
    """Keeps the start of what the student prints; a loop can print without end."""

    def write(self, text: str) -> int:
        super().write(text[: max(PRINTED_LIMIT - self.tell(), 0)])
        return len(text)


class Answers(ModuleType):
    """The student's names as the check sees them, with a plain message for one that is missing."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The check needs your {name}, and there is nothing of that name.")


def prepared(path: Path, name: str) -> tuple[ModuleType, Callable[[], None]]:
    """An empty module for the file at `path`, and the function that runs the file in it."""
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    return module, lambda: spec.loader.exec_module(module)


def load(path: Path, name: str) -> ModuleType:
    """Import the file at `path` as the module `name`."""
    module, run = prepared(path, name)
    run()
    return module


def verdict(exercise: Path, file: Path) -> dict[str, Any]:
    """The status of the student's `file`, with a message, the slips found and what it printed."""
    sys.dont_write_bytecode = True  # nothing is added to the student's folder
    sys.path.append(str(file.parent))  # last, so that their random.py cannot replace Python's
    set_random_seed(0)
    module, run = prepared(file, file.stem)
    return judged(Exercise(exercise), vars(module), {}, file.parent, run)


def judged(
    exercise: Exercise,
    names: dict[str, Any],
    given: dict[str, Any],
    folder: Path,
    run: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """Check the globals `names` once `run` has filled them, with `given` in the place of some."""
    teacher, printed = load(exercise.path, "the check"), Printed()  # no `import` can spell that
    lent = getattr(teacher, "MAY_USE", [] if exercise.chapter else ["minidl"])
    watch, student = Watch(teacher, names, folder, lent), Answers("student")
    status, message, slips = "passed", "", list[str]()
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            with watch.importing():
                run()
            vars(student).update(names | given)
            with watch.checking([vars(student).get(name) for name in exercise.answers()]):
                praise = teacher.check(student)
        message = praise if isinstance(praise, str) else ""
    except Mistake as mistake:
        status, message, slips = "failed", str(mistake), list(mistake.slips)
    except NotImplementedError as error:
        status, message = "todo", f"There is code left to write.{_place(error, folder, names)}"
    except BaseException as error:  # sys.exit() and syntax errors too
        if given and isinstance(error, KeyboardInterrupt):  # the notebook's stop button
            raise
        status, message = "error", _described(error, folder, names)
    return {"status": status, "message": message, "slips": slips, "printed": printed.getvalue()}


def _described(error: BaseException, folder: Path, names: dict[str, Any]) -> str:
    while error.__cause__:  # minidl wraps an error to name the layer; the student needs the line
        error = error.__cause__
    text = "".join(traceback.format_exception_only(error)).rstrip()[:PRINTED_LIMIT]
    return text if isinstance(error, SyntaxError) else text + _place(error, folder, names)


def _place(error: BaseException, folder: Path, names: dict[str, Any]) -> str:
    """The last line of the student's own code that ran."""
    frames, lines = (
        traceback.walk_tb(error.__traceback__),
        traceback.extract_tb(error.__traceback__),
    )
    for (frame, _), line in reversed(list(zip(frames, lines, strict=False))):
        if (file := Path(line.filename)).is_absolute() and file.parent == folder:
            return f"\n{file.name}, line {line.lineno}: {line.line}"
        if frame.f_globals is names:
            return f"\nIn {line.name}, line {line.lineno} of its cell: {line.line}"
    return ""


if __name__ == "__main__":
    if sys.platform == "linux":  # a list that grows without end must not starve the other workers
        import resource

        allowed = resource.getrlimit(resource.RLIMIT_DATA)
        if not 0 <= allowed[0] < MEMORY_LIMIT:
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, allowed[1]))
    exercise, file, answer = map(Path, sys.argv[1:])
    answer.write_text(json.dumps(verdict(exercise, file)), encoding="utf-8")
    os._exit(0)  # a thread that the student's code left running would keep Python waiting
