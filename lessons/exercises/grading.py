"""Grading a folder: each file in its own process, so that none can stop the others."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lessons.exercises.exercise import Exercise
from minidl.support.cores import cores

TIMEOUT = 60  # seconds for one file


@dataclass(frozen=True)
class Result:
    """How one exercise went. `failed` code runs but is wrong; an `error` stopped it running."""

    name: str
    file: str
    status: Literal["passed", "failed", "todo", "error", "timeout", "missing"]
    message: str = ""
    slips: list[str] = field(default_factory=list)
    printed: str = ""

    def __bool__(self) -> bool:
        return self.status == "passed"

    def _ipython_display_(self) -> None:
        """`check` has printed it, so a notebook need not show it again."""


def grade(exercise: Exercise, folder: Path, timeout: float) -> Result:
    """Run the exercise's check on the student's file."""
    file, names = folder.resolve() / exercise.path.name, (exercise.name, exercise.path.name)
    if not file.is_file():
        return Result(*names, "missing", "The file is not there. `start` adds it.")
    # The worker starts in a scratch folder, and must still find this copy of the package.
    paths = [str(Path(__file__).parents[2]), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        answer, log = Path(scratch, "answer.json"), Path(scratch, "log")
        worker = [sys.executable, "-m", "lessons.exercises.worker"]
        try:
            with log.open("wb") as errors:
                code = subprocess.run(
                    [*worker, str(exercise.path.resolve()), str(file), str(answer)],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    cwd=scratch,
                    env=environment | {"OPENBLAS_NUM_THREADS": "1"},  # workers run side by side
                    timeout=timeout,
                ).returncode
        except subprocess.TimeoutExpired:
            advice = "Is there a loop that never ends? If it is only slow, raise --timeout."
            return Result(*names, "timeout", f"Stopped after {timeout:g} seconds. {advice}")
        if not answer.is_file():
            said = log.read_bytes()[-1000:].decode(errors="replace").strip()
            return Result(*names, "error", f"Python ended early, with code {code}. {said}".strip())
        found = json.loads(answer.read_bytes())
    if found["status"] == "failed" and exercise.is_untouched(folder):  # a bug yet to be found
        found["status"] = "todo"
    return Result(*names, **found)


def grade_all(exercises: list[Exercise], folder: Path, timeout: float) -> list[Result]:
    """Grade on all cores. Of the files that have not been edited, only the first is run."""
    waiting = [one for one in exercises if one.is_untouched(folder)][1:]

    def result(one: Exercise) -> Result:
        if one in waiting:
            return Result(one.name, one.path.name, "todo", "Not started.")
        return grade(one, folder, timeout)

    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(result, exercises))
