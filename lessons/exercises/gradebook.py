"""Grading a class: a folder of submissions becomes one CSV file, with a row for each."""

import csv
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lessons.exercises.exercise import Exercise, started_in
from lessons.exercises.grading import Result, grade_all
from minidl.callbacks.csv_logger import csv_cell
from minidl.support.files import replacing, writable_folder
from minidl.support.terminal import note

DEPTH = 4  # how far below a submission its exercise files are looked for


class Submission(NamedTuple):
    name: str
    folder: Path | None  # where its exercise files are
    remark: str


def write_gradebook(
    exercises: list[Exercise],
    chosen: list[Exercise],
    handed_in: Path,
    out: Path,
    timeout: float | None,
) -> int:
    """Grade `chosen`, or else all that the class was given, and return the number of rows."""
    submissions = submissions_in(handed_in, exercises)
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise ValueError(f"--out must name a .csv file; got {out}.")
    writable_folder(out.parent)
    chosen = chosen or started_in([one.folder for one in submissions if one.folder], exercises)
    rows = [["submission", "passed", "total", *(one.path.stem for one in chosen), "remarks"]]
    for number, (name, folder, remark) in enumerate(submissions, start=1):
        results = [Result(one.name, one.path.name, "missing") for one in chosen]
        results = grade_all(chosen, folder, timeout) if folder else results
        passed, statuses = sum(map(bool, results)), [result.status for result in results]
        remarks = " | ".join(filter(None, [remark, *map(_remark, results)]))
        rows.append([name, str(passed), str(len(chosen)), *statuses, remarks])
        note(
            f"{number}/{len(submissions)} {name}: {passed} of {len(chosen)} pass. {remark}".strip()
        )
    # With the mark that utf-8-sig puts first, Excel reads accented names rightly.
    with (
        replacing(out) as partial,
        partial.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        csv.writer(file).writerows(map(csv_cell, row) for row in rows)
    return len(submissions)


def submissions_in(handed_in: Path, exercises: list[Exercise]) -> list[Submission]:
    """One for each folder, archive and loose Python file in `handed_in`, in order of name."""
    files = {one.path.name for one in exercises}
    entries = sorted(handed_in.iterdir(), key=lambda path: (path.name.casefold(), path.name))
    found = []
    for entry in entries:
        if entry.name in ("__MACOSX", "__pycache__"):
            continue
        if os.path.isdir(entry):  # noqa: PTH112 - unlike Path's, this never raises
            submission = _submission(entry, files)
            if submission.folder or not entry.name.startswith("."):
                found.append(submission)
        elif entry.name.lower().endswith((".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar")):
            found.append(Submission(entry.name, None, "An archive: unpack it, and grade again."))
        elif entry.suffix in (".py", ".ipynb") and not entry.name.startswith("."):
            found.append(Submission(entry.name, None, "Not graded: it is in no student's folder."))
    if not any(one.folder for one in found):
        raise ValueError(
            f"No folder in {handed_in} holds exercise files. Put each student's files in a folder "
            "of their own in there, and unpack any archives. For one student, use `check`."
        )
    return found


def _submission(top: Path, files: set[str]) -> Submission:
    """Students often hand in the folder that their files are in, so look below `top` too."""
    listed = dict(_listings(top))
    holding = sorted((at for at in listed if files & listed[at]), key=lambda at: len(at.parts))
    if not holding:
        strays = sorted(name for names in listed.values() for name in names)[:5]
        holds = f" It holds: {', '.join(strays)}." if strays else ""
        return Submission(top.name, None, f"No exercise file was found.{holds}")
    folder = max(holding, key=lambda at: len(files & listed[at]))  # the highest, of equals
    remarks = []
    if holding[1:]:
        place = folder.relative_to(top.parent).as_posix()
        remarks.append(f"{len(holding)} folders hold exercise files. This row is for {place}.")
    if misnamed := sorted(name for name in listed[folder] - files if _is_near(name, files)):
        remarks.append(f"Not graded, because of the name: {', '.join(misnamed)}.")
    return Submission(top.name, folder, " ".join(remarks))


def _listings(top: Path) -> Iterator[tuple[Path, set[str]]]:
    for folder, below, names in os.walk(top):
        deeper = len(Path(folder).relative_to(top).parts) < DEPTH
        below[:] = sorted(name for name in below if deeper and not name.startswith((".", "__")))
        yield Path(folder), {name for name in names if not name.startswith(".")}


def _is_near(name: str, files: set[str]) -> bool:
    """Whether it looks like a renamed exercise, such as `ex01_relu (1).py`."""
    return any(file.removesuffix(".py") in name.lower() for file in files)


def _remark(result: Result) -> str:
    """Why an exercise that was attempted does not pass, in a few words."""
    if result.status == "failed":
        return f"{result.name}: {', '.join(result.slips) or 'wrong result'}"
    if result.status == "error":
        said = [line for line in result.message.splitlines() if not line.startswith(" ")]
        return f"{result.name}: {''.join(filter(str.isprintable, ' '.join(said)))[:200]}"
    return ""
