"""Grading a folder: each file in its own process, so that none can stop the others."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lessons.exercises.course import TRAINING
from lessons.exercises.exercise import Exercise
from minidl.support.cores import cores

SECONDS, SECONDS_TO_TRAIN = 30, 180  # the time that a file is given
IN_WORKER = "MINIDL_CHECKING_EXERCISE"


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


def grade(exercise: Exercise, folder: Path, timeout: float | None) -> Result:
    """Run the exercise's check on the student's file."""
    file, names = folder.resolve() / exercise.path.name, (exercise.name, exercise.path.name)
    if IN_WORKER in os.environ:  # or each check would start another, without end
        raise ValueError("An exercise's file must not check itself. Take that line out.")
    timeout = timeout or (SECONDS_TO_TRAIN if exercise.name in TRAINING else SECONDS)
    if not os.path.isfile(file):  # noqa: PTH113 - unlike Path's, this never raises
        return Result(*names, "missing", "The file is not there. `start` adds it.")
    # The worker starts in a scratch folder, and must still find this copy of the package.
    paths = [str(Path(__file__).parents[2]), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    # Workers run side by side, so each gets one thread, and Keras must not claim a graphics card.
    environment |= {IN_WORKER: "1", "OPENBLAS_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "-1"}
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
                    env=environment,
                    timeout=timeout,
                ).returncode
        except subprocess.TimeoutExpired:
            advice = "Is there a loop that never ends? If it is only slow, raise --timeout."
            return Result(*names, "timeout", f"Stopped after {timeout:g} seconds. {advice}")
        try:
            found = json.loads(answer.read_bytes())
        except (OSError, ValueError):
            said = _end_of(log)
            return Result(*names, "error", f"Python ended early, with code {code}. {said}".strip())
    if found["status"] == "failed" and exercise.is_untouched(folder):  # a bug yet to be found
        found["status"] = "todo"
    return Result(*names, **found)


def grade_all(exercises: list[Exercise], folder: Path, timeout: float | None) -> list[Result]:
    """Grade on all cores. Of the files that have not been edited, only the first is run."""
    waiting = [one for one in exercises if one.is_untouched(folder)][1:]

    def result(one: Exercise) -> Result:
        if one in waiting:
            return Result(one.name, one.path.name, "todo", "Not started.")
        return grade(one, folder, timeout)

    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(result, exercises))


def _end_of(log: Path) -> str:
    """The last words of a process, unless it deleted them."""
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(log.stat().st_size - 1000, 0))
        return file.read().decode(errors="replace").strip()
    return ""
