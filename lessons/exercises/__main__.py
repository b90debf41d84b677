"""Build a framework of your own, and have each piece checked."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from time import sleep

from lessons.exercises import telling
from lessons.exercises.exercise import Exercise, catalog, find, started_in, write_stubs
from lessons.exercises.gradebook import write_gradebook
from lessons.exercises.grading import SECONDS, SECONDS_TO_TRAIN, Result, grade_all
from lessons.exercises.grading import grade as grade_file
from minidl.support.terminal import note, say, shell_words
from minidl.workflow.commands.exits import clear_errors

PROGRAM = "python -m lessons.exercises"
Options = argparse.Namespace


def start(exercises: list[Exercise], options: Options) -> int:
    """copy the exercises into a folder; files that are there already are left alone"""
    say(write_stubs(exercises, options.folder))
    first = next((one for one in exercises if one.is_untouched(options.folder)), exercises[0])
    say(f"Open {options.folder / first.path.name} in your editor, and keep this running beside it:")
    say(f"  {_command(options, 'watch')}")
    return 0


def check(exercises: list[Exercise], options: Options) -> int:
    """check one exercise, or all; the exit status is 0 if they pass"""
    started = _started(exercises, options)
    chosen = [find(exercises, options.name)] if options.name else started
    results = grade_all(chosen, options.folder, options.timeout)
    unsolved = [pair for pair in zip(chosen, results, strict=True) if pair[1].status != "passed"]
    passed = len(results) - len(unsolved)
    if options.json:
        summary = {"folder": str(options.folder), "passed": passed, "total": len(results)}
        say(json.dumps(summary | {"exercises": [asdict(result) for result in results]}))
    elif options.name:
        _show(chosen[0], results[0], options)
    else:
        for exercise, result in zip(chosen, results, strict=True):
            chapter = f"chapter {exercise.chapter}" if exercise.chapter else ""
            say(f"{result.status:<8} {result.file:<32} {chapter}".rstrip())
        say(f"\n{passed} of {len(results)} pass.")
        if unsolved:
            _show(*unsolved[0], options)
    return 1 if unsolved else 0


def watch(exercises: list[Exercise], options: Options) -> int:
    """check each file as you save it, and move on when it passes"""
    exercises = _started(exercises, options)
    seen = _save_times(exercises, options.folder)
    results = dict(
        zip(exercises, grade_all(exercises, options.folder, options.timeout), strict=True)
    )
    current = None
    while unsolved := [one for one in exercises if results[one].status != "passed"]:
        if current is None or results[current].status == "passed":
            current = unsolved[0]
            results[current] = grade_file(current, options.folder, options.timeout)
            _show(current, results[current], options)
            if results[current].status == "passed":  # it was waiting on another exercise
                continue
        done = len(exercises) - len(unsolved)
        say(f"\n{done} of {len(exercises)} pass. Save a file to check it; Ctrl-C stops.")
        while (now := _save_times(exercises, options.folder)) == seen:
            sleep(0.2)
        for current in [one for one in exercises if now[one] != seen[one]]:
            results[current] = grade_file(current, options.folder, options.timeout)
            _show(current, results[current], options)
        seen = now
    say(f"\nAll {len(exercises)} pass.")
    return 0


def hint(exercises: list[Exercise], options: Options) -> int:
    """give a hint for one exercise, or for the first that does not pass"""
    if not (exercise := _named_or_next(exercises, options)):
        return 0
    if telling.hints(exercise, options.count):
        say(f"Another: {_command(options, 'hint', exercise.name, str(options.count + 1))}")
    else:
        say(f"The answer: {_command(options, 'solution', exercise.name)}")
    return 0


def solution(exercises: list[Exercise], options: Options) -> int:
    """print a solution; your own file is not changed"""
    if exercise := _named_or_next(exercises, options):
        say(exercise.solution().rstrip())
    return 0


def grade(exercises: list[Exercise], options: Options) -> int:
    """grade a folder of submissions, one folder for each student, into a CSV file"""
    chosen = list(dict.fromkeys(find(exercises, name) for name in options.only))
    count = write_gradebook(exercises, chosen, options.folder, options.out, options.timeout)
    say(f"Wrote {options.out}, with a row for each of {count} submissions.")
    return 0


def _named_or_next(exercises: list[Exercise], options: Options) -> Exercise | None:
    if options.name:
        return find(exercises, options.name)
    for exercise in _started(exercises, options):
        if grade_file(exercise, options.folder, options.timeout).status != "passed":
            return exercise
    say("Every exercise passes. Name the one that you mean.")
    return None


def _show(exercise: Exercise, result: Result, options: Options) -> None:
    say()
    telling.result(exercise, result, _command(options, "hint", exercise.name))


def _started(exercises: list[Exercise], options: Options) -> list[Exercise]:
    """The exercises that the folder was started with."""
    folder = options.folder
    if not any((folder / one.path.name).exists() for one in exercises):
        raise ValueError(
            f"There are no exercise files in {folder.resolve()}. Go to your folder or name it with "
            f"--folder. To make one: {PROGRAM} start my-exercises"
        )
    started = started_in([folder], exercises)
    if (new := len(exercises) - len(started)) and not getattr(options, "json", False):
        command = _command(options, "start", str(folder))
        note(f"There are {new} newer exercises. This adds them, and keeps your work: {command}")
    return started


def _save_times(exercises: list[Exercise], folder: Path) -> dict[Exercise, int | None]:
    def saved(path: Path) -> int | None:
        try:
            return path.stat().st_mtime_ns
        except OSError:  # some editors remove a file for a moment as they save it
            return None

    return {one: saved(folder / one.path.name) for one in exercises}


def _command(options: Options, *words: str) -> str:
    """A command to paste, with the options that it needs from here."""
    arguments = list(words)
    if words[0] == "watch" and options.folder != Path():
        arguments.append(f"--folder={options.folder}")
    if options.extra:
        arguments.append(f"--extra={options.extra}")
    return f"{PROGRAM} {shell_words(arguments)}"


def parse(arguments: list[str] | None) -> Options:
    parser = argparse.ArgumentParser(PROGRAM, description=__doc__)
    commands = parser.add_subparsers(title="commands")
    for run in (start, check, hint, watch, solution, grade):
        command = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        command.set_defaults(run=run)
        add = command.add_argument
        add("--extra", type=Path, metavar="DIR", help="a folder of a teacher's own exercises")
        if run is start:
            add("folder", type=Path, metavar="DIR", help="such as my-exercises")
            continue
        limits = f"for a file (default: {SECONDS}, or {SECONDS_TO_TRAIN} if it trains a network)"
        add("--timeout", type=float, metavar="SECONDS", help=limits)
        if run is grade:
            add("folder", type=Path, metavar="DIR", help="holds a folder for each student")
            add("--out", type=Path, default="grades.csv", help="(default: grades.csv)")
            add("--only", nargs="+", default=[], metavar="NAME", help="the exercises that were set")
            continue
        add("--folder", type=Path, default=".", metavar="DIR", help="your files (default: here)")
        if run is not watch:
            add("name", nargs="?", metavar="NAME", help="such as dense, 3 or ex03_dense.py")
        if run is check:
            add("--json", action="store_true", help="print the results as one JSON object")
        if run is hint:
            add("count", nargs="?", type=int, default=1, help="how many hints (default: 1)")
    options = parser.parse_args(arguments)
    if "run" not in options:
        parser.print_help()
        parser.exit(message=f"\nTo begin: {PROGRAM} start my-exercises\n")
    if getattr(options, "timeout", None) is not None and not 0 < options.timeout <= 86400:
        parser.error(f"--timeout must be above 0 seconds and at most a day, not {options.timeout}")
    return options


@clear_errors()
def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    exercises = catalog(options.extra)
    if name := getattr(options, "name", None):  # a path will do for a name, or for --folder
        path = Path(name)
        if path.is_dir() and name not in [one.name for one in exercises]:
            options.folder, options.name = path, None
        elif path.name != name:
            options.folder, options.name = path.parent, path.name
    return options.run(exercises, options)


if __name__ == "__main__":
    raise SystemExit(main())
