"""An exercise is one file, from which both the student's stub and the solution are cut."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

CATALOG = Path(__file__).with_name("catalog")

_TEACHERS_PART = re.compile(r"^# -+ for the checker.*", re.MULTILINE | re.DOTALL)
_CHECKING_IMPORT = re.compile(r"^from lessons\.exercises\.checking import (\([^)]*\)|.*)\n", re.M)
_SOLUTION = re.compile(r"^( *)# solution\n(.*?)^ *# end\n", re.MULTILINE | re.DOTALL)
_BUG = re.compile(r"^( *)# bug: (.*\n)(.*\n)", re.MULTILINE)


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

    def _source(self) -> str:
        return self.path.read_text(encoding="utf-8-sig")

    def _shared(self) -> str:
        text = _CHECKING_IMPORT.sub("", _TEACHERS_PART.sub("", self._source()))
        text = re.sub(r"\n{4,}", "\n\n\n", text)
        # In the student's folder, an earlier exercise is a file beside this one.
        return text.replace("from lessons.exercises.catalog.", "from ").rstrip() + "\n"


def catalog(extra: Path | None = None) -> list[Exercise]:
    """The built-in exercises and those in the folder `extra`, in order."""
    found = _exercises_in(CATALOG)
    if extra is not None:
        if not (added := _exercises_in(extra)):
            raise ValueError(f"{extra} holds no exercise. Name each file like ex19_softplus.py.")
        for exercise in added:
            if not _TEACHERS_PART.search(exercise._source()):
                raise ValueError(f"{exercise.path} has no line `# ---- for the checker ----`.")
            if any(exercise.number == one.number or exercise.name == one.name for one in found):
                raise ValueError(f"{exercise.path} has the number or name of another exercise.")
            found.append(exercise)
    return sorted(found, key=lambda exercise: exercise.number)


def _exercises_in(folder: Path) -> list[Exercise]:
    return [Exercise(p) for p in folder.glob("ex*.py") if re.fullmatch(r"ex\d+_\w+", p.stem)]


def find(exercises: list[Exercise], wanted: str) -> Exercise:
    """The exercise that `wanted` names: dense, 3, 03, ex03, ex03_dense or ex03_dense.py."""
    word = wanted.lower().removesuffix(".py").replace("-", "_")
    for one in exercises:
        by_number = word.removeprefix("ex").lstrip("0") == str(one.number)
        if by_number or word in (one.name.lower(), one.path.stem.lower()):
            return one
    names = ", ".join(one.name for one in exercises)
    raise ValueError(f"There is no exercise {wanted!r}. Give a number, or one of: {names}.")
