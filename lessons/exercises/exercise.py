"""An exercise is one file, from which both the student's stub and the solution are cut."""

import ast
import os
import re
from dataclasses import dataclass
from pathlib import Path

from lessons.exercises.course import CHAPTER_OF, FIRST_EDITION
from minidl.support.files import writable_folder

CATALOG = Path(__file__).with_name("catalog")

_TEACHERS_PART = re.compile(r"^# -+ for the checker.*", re.MULTILINE | re.DOTALL)
_CHECKING_IMPORT = re.compile(r"^from lessons\.exercises\.checking import (\([^)]*\)|.*)\n", re.M)
_SOLUTION = re.compile(r"^( *)# solution\n(.*?)^ *# end\n", re.MULTILINE | re.DOTALL)
_BUG = re.compile(r"^( *)# bug: (.*\n)(.*\n)", re.MULTILINE)
_DOCSTRING = re.compile(r'\A""".*?"""', re.DOTALL)


@dataclass(frozen=True)
class Exercise:
    """The file `ex03_dense.py` is exercise number 3, named dense."""

    path: Path

    @property
    def number(self) -> int:
        return int(self.path.stem[2:].partition("_")[0])

    @property
    def name(self) -> str:
        return self.path.stem.partition("_")[2]

    @property
    def chapter(self) -> int | None:
        """The chapter that it follows. A teacher's own exercise has none."""
        return CHAPTER_OF[self.name] if self.path.parent == CATALOG else None

    @property
    def is_later_addition(self) -> bool:
        return self.chapter is not None and self.number > FIRST_EDITION

    @property
    def title(self) -> str:
        """The first line of the docstring."""
        return (ast.get_docstring(ast.parse(self._source())) or "").partition("\n")[0]

    def stub(self) -> str:
        """What the student starts from: each solution taken out, and each bug put in."""
        text = _SOLUTION.sub(r"\1raise NotImplementedError  # your code here\n", self._shared())
        return _BUG.sub(r"\1\2", text)

    def solution(self) -> str:
        """The student's file as it should end up."""
        return _BUG.sub(r"\3", _SOLUTION.sub(r"\2", self._shared()))

    def is_untouched(self, folder: Path) -> bool:
        """Whether the student's code is still the stub's. The task above it may be worded anew."""
        file = folder / self.path.name
        try:
            text = file.read_text(encoding="utf-8-sig") if file.is_file() else ""
        except (OSError, UnicodeError):
            return False
        return _DOCSTRING.sub("", text) == _DOCSTRING.sub("", self.stub())

    def answers(self) -> list[str]:
        """The names of the classes and functions in which the student has something to write."""
        given = {ast.dump(node) for node in ast.parse(self.stub()).body}
        return [
            node.name
            for node in ast.parse(self.solution()).body
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and ast.dump(node) not in given
        ]

    def _source(self) -> str:
        return self.path.read_text(encoding="utf-8-sig")

    def _shared(self) -> str:
        text = _CHECKING_IMPORT.sub("", _TEACHERS_PART.sub("", self._source()))
        text = re.sub(r"\n{4,}", "\n\n\n", text)
        if self.chapter:
            text = text.replace("\n\n", f"\n\nThis exercise follows chapter {self.chapter}.\n\n", 1)
        # In the student's folder, an earlier exercise is a file beside this one.
        return text.replace("from lessons.exercises.catalog.", "from ").rstrip() + "\n"


def catalog(extra: Path | None = None) -> list[Exercise]:
    """The built-in exercises, and then those in the folder `extra`, in the order of the course."""
    found = sorted(_exercises_in(CATALOG), key=lambda one: list(CHAPTER_OF).index(one.name))
    if extra is not None:
        if not (added := _exercises_in(extra)):
            raise ValueError(f"{extra} holds no exercise. Name each file like ex50_softplus.py.")
        for exercise in added:
            if not _TEACHERS_PART.search(exercise._source()):
                raise ValueError(f"{exercise.path} has no line `# ---- for the checker ----`.")
            # A teacher's ex19 may be older than ours, so it may share a number or name with that.
            taken = [one for one in found if not one.is_later_addition]
            if any(exercise.number == one.number or exercise.name == one.name for one in taken):
                raise ValueError(f"{exercise.path} has the number or name of another exercise.")
            found = [*(one for one in found if one.path.name != exercise.path.name), exercise]
    return found


def started_in(folders: list[Path], exercises: list[Exercise]) -> list[Exercise]:
    """`exercises`, less the later additions if these folders were all started without them."""
    added = [one.path.name for one in exercises if one.is_later_addition]
    if any(os.path.lexists(folder / name) for folder in folders for name in added):
        return exercises
    return [one for one in exercises if not one.is_later_addition]


def _exercises_in(folder: Path) -> list[Exercise]:
    found = [Exercise(p) for p in folder.glob("ex*.py") if re.fullmatch(r"ex\d+_\w+", p.stem)]
    return sorted(found, key=lambda exercise: exercise.number)


def find(exercises: list[Exercise], wanted: str) -> Exercise:
    """The exercise that `wanted` names: dense, 3, 03, ex03, ex03_dense or ex03_dense.py."""
    word = wanted.lower().removesuffix(".py").replace("-", "_")
    for one in reversed(exercises):  # a teacher's own come first
        by_number = word.removeprefix("ex").lstrip("0") == str(one.number)
        if by_number or word in (one.name.lower(), one.path.stem.lower()):
            return one
    names = ", ".join(one.name for one in exercises)
    raise ValueError(f"There is no exercise {wanted!r}. Give a number, or one of: {names}.")


def write_stubs(exercises: list[Exercise], folder: Path) -> str:
    """Write each file that `folder` lacks, and return a sentence that says what was done."""
    writable_folder(folder)
    new = [one for one in exercises if not os.path.lexists(folder / one.path.name)]
    for exercise in new:
        with (folder / exercise.path.name).open("x", encoding="utf-8") as file:
            file.write(exercise.stub())
    kept = len(exercises) - len(new)
    rest = f", and left {kept} as they were" if kept else ""
    return f"Wrote {len(new)} exercise files in {folder}{rest}."
