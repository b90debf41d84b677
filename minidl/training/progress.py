"""A bar while a pass runs, and one line of scores when it ends."""

import sys
import time
from collections.abc import Mapping
from typing import Any, Self

from minidl.support import terminal
from minidl.support.arguments import one_of

PATIENCE = 0.2  # seconds before a bar appears, and between its redraws


class Progress:
    """`verbose` is Keras's: 0 is silent, 2 prints only the line, 1 or "auto" adds the bar.

    The bar goes to stderr, and only to a terminal or a notebook. It is drawn from the training
    thread, because a drawing thread would take a core from the kernels.
    """

    def __init__(self, title: str, steps: int | None, verbose: int | str) -> None:
        self.title, self.steps, self.done = title, steps, 0
        self.verbose = one_of("verbose", verbose, 0, 1, 2, "auto")
        self._wants_bar = verbose in (1, "auto") and (sys.stderr.isatty() or _in_notebook())
        self._started = self._drawn = time.perf_counter()
        self._bar: Any = None
        self._cell: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._cell is not None:
            self._cell.update({"text/plain": ""}, raw=True)
        elif self._bar is not None:
            self._bar.stop()
        self._bar = self._cell = None

    def advance(self, logs: Mapping[str, float]) -> None:
        """Count one more batch."""
        self.done += 1
        if self._wants_bar and time.perf_counter() - self._drawn > PATIENCE:
            self._draw(logs)
            self._drawn = time.perf_counter()

    def _draw(self, logs: Mapping[str, float]) -> None:
        if self._bar is None:
            self._bar = _new_bar()
            self._task = self._bar.add_task(self.title, total=self.steps, scores="")
        self._bar.update(self._task, completed=self.done, scores=_spelled(logs))
        if not self._bar.console.is_jupyter:
            self._bar.start()
            self._bar.refresh()
            return
        table = self._bar.make_tasks_table(self._bar.tasks)  # a live display would need ipywidgets
        if self._cell is None:
            from IPython.display import display

            self._cell = display(table, display_id=True)
        else:
            self._cell.update(table)

    def finish(self, logs: Mapping[str, float]) -> None:
        """Put the line of scores in the bar's place."""
        self.__exit__()
        if self.verbose:
            seconds = time.perf_counter() - self._started
            terminal.say(f"{self.title} - {seconds:.1f}s - {_spelled(logs)}")


def _in_notebook() -> bool:
    """The first question is quick, but a plain script may import a notebook's kernel too."""
    return "ipykernel" in sys.modules and terminal.console().is_jupyter


def _new_bar() -> Any:
    from rich import progress
    from rich.table import Column

    def whole() -> Column:
        return Column(no_wrap=True)

    # On a narrow console the scores fold, and the rest stays whole.
    scores = Column(overflow="fold")
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=12, table_column=whole()),
        progress.MofNCompleteColumn(table_column=whole()),
        progress.TimeRemainingColumn(compact=True, table_column=whole()),
        progress.TextColumn("{task.fields[scores]}", markup=False, table_column=scores),
        console=terminal.console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # so that a callback's print goes above the bar
    )


def _spelled(logs: Mapping[str, float]) -> str:
    return " - ".join(
        f"{name}: {value:.2e}" if 0 < abs(value) < 1e-3 else f"{name}: {value:.4f}"
        for name, value in logs.items()
    )
