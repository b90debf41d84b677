"""Printing results and hints, for the terminal and for notebooks alike."""

import runpy
import textwrap

from lessons.exercises.exercise import Exercise
from lessons.exercises.grading import Result
from minidl.support.terminal import say

WIDTH = 96


def result(exercise: Exercise, found: Result, hint_command: str) -> None:
    say(f"{found.file}: {exercise.title}")
    if found.printed:
        say(f"  Your code printed:\n{textwrap.indent(found.printed.rstrip(), '  | ')}")
    for line in f"[{found.status}] {found.message}".splitlines():
        say(textwrap.fill(line, WIDTH, initial_indent="  ", subsequent_indent="    "))
    if found.status == "todo" and exercise.chapter:
        say(f"  It follows chapter {exercise.chapter}.")
    if found.status in ("todo", "failed"):
        say(f"  For a hint: {hint_command}")


def hints(exercise: Exercise, count: int) -> bool:
    """Print the first `count` hints, and return whether there are more."""
    texts = runpy.run_path(str(exercise.path)).get("HINTS", [])
    say(f"{exercise.path.name}: {exercise.title}")
    for number, text in enumerate(texts[: max(count, 1)], start=1):
        say(textwrap.fill(f"Hint {number} of {len(texts)}: {text}", WIDTH, subsequent_indent="  "))
    return count < len(texts)
