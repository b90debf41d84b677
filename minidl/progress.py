"""A bar while a pass runs, and one line of scores when it ends."""

import sys
import time
from collections.abc import Mapping
from typing import Any, Self

from minidl import terminal
from minidl.arguments import one_of

PATIENCE = 0.2  # seconds before a bar appears, and between its redraws


class Progress:
    """`verbose` is Keras's: 0 is silent, 2 prints only the line, 1 or "auto" adds the bar.

    The bar goes to stderr, and only to a terminal or a notebook. It is drawn from the training
    thread, because a drawing thread would take a core from the kernels.
    """

    def __init__(self, title: str, steps: int | None, verbose: int | str) -> None:
        self.title, self.steps, self.done = title, steps, 0
        self.verbose = one_of("verbose", verbose, 0, 1, 2, "auto")
        self._wants_bar = verbose in (1, "auto") and (
            sys.stderr.isatty() or "ipykernel" in sys.modules
        )
        self._started = self._drawn = time.perf_counter()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def advance(self, logs: Mapping[str, float]) -> None:
        self.done += 1
        if self._wants_bar and time.perf_counter() - self._drawn > PATIENCE:
            if self._bar is None:
                self._start_bar()
            self._bar.update(self._task, completed=self.done, scores=_spelled(logs), refresh=True)
            self._drawn = time.perf_counter()

    def _start_bar(self) -> None:
        from rich import progress

        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[scores]}", markup=False),
            console=terminal.console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(self.title, total=self.steps, scores="")
        self._bar.start()

    def finish(self, logs: Mapping[str, float]) -> None:
        self.__exit__()
        if self.verbose:
            seconds = time.perf_counter() - self._started
            terminal.say(f"{self.title} - {seconds:.1f}s - {_spelled(logs)}")


def _spelled(logs: Mapping[str, float]) -> str:
    return " - ".join(
        f"{name}: {value:.2e}" if 0 < abs(value) < 1e-3 else f"{name}: {value:.4f}"
        for name, value in logs.items()
    )
