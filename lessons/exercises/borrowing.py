"""Telling whether an answer is the student's own work, or is borrowed from minidl or the course.

An import has too many spellings to search for. So this looks at where the answer was written, and
at what the student's code calls while it is checked.
"""

import functools
import inspect
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from lessons.exercises.checking import Mistake
from minidl.layer import Weight

ROOT = Path(__file__).resolve().parents[2]

# The parts of minidl that hold no answer: base classes, weights, data, and the checker's arrays.
BOOKKEEPING = [
    *("minidl.__init__", "minidl.layer", "minidl.support", "minidl.data", "minidl.graph"),
    *("minidl.optimizers.base", "minidl.optimizers.schedules", "minidl.gradcheck.subject"),
]
BACKWARD_WALK = "minidl.graph.backprop"  # the one part of minidl.graph that is an answer
SOLUTIONS = "lessons.exercises.exercise"  # it can hand out a solution as text


class Watch:
    """Finds the first answer that the student borrows for one exercise.

    The student's code is `names`, the globals of their file or notebook, and every file in
    `folder`. Only the first may use the packages that the exercise has `lent`. What the `teacher`
    module hands over in its check, such as a function to differentiate, is there to be called.
    """

    def __init__(
        self, teacher: ModuleType, names: dict[str, Any], folder: Path, lent: Sequence[str]
    ) -> None:
        self.teacher, self.names, self.folder, self.lent = vars(teacher), names, folder, lent
        self.exercise = Path(self.teacher["__file__"]).resolve()
        self.lender: str | None = None
        self._home = functools.cache(self._find_home)

    @contextmanager
    def importing(self) -> Iterator[None]:
        """While the file is imported, it may try minidl out, for instance to compare results."""

        def on_event(frame: FrameType, event: str, _: Any) -> None:
            if event == "call" and self._home(frame.f_code.co_filename) == SOLUTIONS:
                self.lender = SOLUTIONS if self._student_behind(frame) else self.lender

        with self._watching(on_event):
            yield

    @contextmanager
    def checking(self, answers: Sequence[Any]) -> Iterator[None]:
        """Look at the student's classes and functions, then watch the calls in the block."""
        for answer in answers:
            self._note(map(self._home_of, _parts(answer)), self.lent)
        with self._watching(self._on_event):
            if self.lender:
                self._refuse()
            yield

    @contextmanager
    def _watching(self, on_event: Any) -> Iterator[None]:
        before = sys.getprofile()
        sys.setprofile(on_event)
        try:
            yield
        finally:
            sys.setprofile(before)
            if self.lender:  # this outweighs whatever else was found
                self._refuse()

    def _refuse(self) -> None:
        raise Mistake(
            f"This answer is borrowed from {self.lender}. Write it yourself, with NumPy and with "
            "what the exercise imported when you started it.",
            ("borrowed",),
        )

    def _on_event(self, frame: FrameType, event: str, _: Any) -> None:
        if event != "call" or not (home := self._home(frame.f_code.co_filename)):
            return
        if frame.f_globals is self.names or frame.f_globals is self.teacher:
            return
        if not (caller := self._student_behind(frame)):
            return
        arguments = inspect.getargvalues(frame)
        first = [arguments.locals[name] for name in arguments.args[:1]]
        owner = next(iter(first or arguments.locals.get(arguments.varargs or "", ())), None)
        if isinstance(owner, Weight):  # as in `dy @ self.kernel.T`, which only leaves out `.value`
            return
        # A method may be inherited from a base class, so the object's own class counts too.
        kinds = type(owner).__mro__ if arguments.args[:1] == ["self"] else ()
        lent = self.lent if caller.f_globals is self.names else ()
        self._note([home, *map(self._home_of, kinds)], lent)

    def _note(self, homes: Any, lent: Sequence[str]) -> None:
        self.lender = self.lender or next((one for one in homes if _is_answer(one, lent)), None)

    def _student_behind(self, frame: FrameType) -> FrameType | None:
        """The student's frame that made this call, directly or through a library like NumPy."""
        while frame.f_back:
            frame = frame.f_back
            file = frame.f_code.co_filename
            if frame.f_globals is self.names:
                return frame
            if self._home(file) or file.startswith("<frozen importlib"):
                return None
            if file.startswith(f"{self.folder}{os.sep}") and "site-packages" not in file:
                return frame
        return None

    def _home_of(self, part: Any) -> str | None:
        if inspect.isfunction(part):
            names, file = part.__globals__, part.__code__.co_filename
        else:
            names = getattr(sys.modules.get(part.__module__), "__dict__", {})
            file = names.get("__file__") or ""
        return None if names is self.names or names is self.teacher else self._home(file)

    def _find_home(self, file: str) -> str | None:
        """The dotted name of a file of minidl or of the course; None for any other."""
        if not file.endswith(".py"):
            return None
        path = Path(file).resolve()
        inside = any(path.is_relative_to(ROOT / package) for package in ("minidl", "lessons"))
        if inside and path.with_name("__init__.py").exists():  # not a folder started in lessons/
            return ".".join(path.relative_to(ROOT).with_suffix("").parts)
        return f"the teacher's {path.name}" if path == self.exercise else None


def _is_answer(home: str | None, lent: Sequence[str]) -> bool:
    def within(packages: Sequence[str]) -> bool:
        return any(f"{home}.".startswith(f"{package}.") for package in packages)

    return bool(home) and not within(lent) and (home == BACKWARD_WALK or not within(BOOKKEEPING))


def _parts(answer: Any) -> Iterator[Any]:
    """A function, or a class with those that it extends and all their methods."""
    while isinstance(answer, functools.partial):
        answer = answer.func
    answer = getattr(answer, "__func__", answer)  # of a method
    if inspect.isfunction(answer):
        yield answer
        return
    for kind in (answer if inspect.isclass(answer) else type(answer)).__mro__:
        yield kind
        if not kind.__module__.startswith("minidl."):
            yield from filter(inspect.isfunction, vars(kind).values())
