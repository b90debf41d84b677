"""The exercises from Python: what a notebook's cells call."""

import inspect
from pathlib import Path
from typing import Any

from lessons.exercises import telling
from lessons.exercises.exercise import Exercise, catalog, find, write_stubs
from lessons.exercises.grading import Result, grade
from minidl.layer import Layer
from minidl.support.files import PathLike
from minidl.support.terminal import say


def start(folder: PathLike, *, extra: PathLike | None = None) -> None:
    """Copy the exercises into `folder`. Files that are there already are left alone."""
    say(write_stubs(_catalog(extra), Path(folder)))


def show(name: str | int, *, extra: PathLike | None = None) -> None:
    """Print an exercise's task and the code to start from, to be copied into a cell."""
    say(find(_catalog(extra), str(name)).stub().rstrip())


def hint(name: str | int, count: int = 1, *, extra: PathLike | None = None) -> None:
    """Print the first `count` hints."""
    exercise = find(_catalog(extra), str(name))
    if telling.hints(exercise, count):
        say(f'Another: exercises.hint("{exercise.name}", {count + 1})')


def check(
    name: str | int,
    *answers: Any,
    folder: PathLike = ".",
    timeout: float | None = None,
    extra: PathLike | None = None,
) -> Result:
    """Check one exercise and print how it went. The result is true if it passed.

    With `answers`, which are classes or functions, those are checked, here and now. Without any,
    the exercise's file in `folder` is checked, in a process that is stopped after `timeout`
    seconds.
    """
    exercise = find(_catalog(extra), str(name))
    if answers:
        from lessons.exercises.worker import judged  # it is also run as a program

        cells = inspect.stack(0)[1].frame.f_globals
        found = judged(exercise, cells, _by_name(exercise, answers, cells), Path(folder).resolve())
        result = Result(exercise.name, exercise.name, **found)
    else:
        result = grade(exercise, Path(folder), timeout)
    telling.result(exercise, result, f'exercises.hint("{exercise.name}")')
    return result


def _catalog(extra: PathLike | None) -> list[Exercise]:
    return catalog(None if extra is None else Path(extra))


def _by_name(exercise: Exercise, answers: tuple[Any, ...], cells: dict[str, Any]) -> dict[str, Any]:
    """`answers`, under the names that the check knows. It takes any others from the `cells`."""
    wanted = exercise.answers()
    for one in answers:
        if isinstance(one, Layer) or not callable(one):
            raise TypeError(
                f"Give the class or function itself, as in check({exercise.name!r}, "
                f"{', '.join(wanted)}), or name your folder with folder=. Got {one!r:.80}."
            )
    given = {getattr(one, "__name__", ""): one for one in answers}
    if len(wanted) == len(answers) == 1:  # there is no doubt which is meant, whatever its name
        given = {wanted[0]: answers[0]}
    if missing := [name for name in wanted if name not in cells | given]:
        raise TypeError(f"The exercise {exercise.name} also needs your {' and '.join(missing)}.")
    return given
