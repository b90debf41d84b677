"""Running rows. Each entry has a process, and the entries of a row take turns, round after round.

A machine's speed drifts, so only times taken close together can be compared.
"""

import itertools
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from minidl.support.terminal import note
from parity.bench.conditions import environment
from parity.bench.row import SIDES, Entry, Input, Row
from parity.bench.worker import TaskFailed, Worker

_HOPELESS = 1.35  # an entry this much slower than another of its side is not timed again


@dataclass
class Figure:
    """One entry's seconds in each round, and its process's peak memory."""

    variant: str
    samples: list[float] = field(default_factory=list)
    megabytes: float | None = None

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)


@dataclass
class Result:
    """A row's figures by side, and the error of each side that failed."""

    row: Row
    figures: dict[str, Figure] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def ratio(self, sides: Sequence[str] = tuple(SIDES)[1:]) -> float | None:
        """How many times as fast minidl is as the fastest of those `sides` that ran."""
        others = [self.figures[side].seconds for side in sides if side in self.figures]
        ours = self.figures.get("minidl")
        return min(others) / ours.seconds if others and ours else None


@dataclass
class Bench:
    """Times `sides` for about `seconds` in each of `rounds`, with input files in `folder`."""

    folder: Path
    sides: Sequence[str]
    threads: int
    rounds: int
    seconds: float
    notes: list[str] = field(default_factory=list)
    _workers: dict[tuple[str, str], Worker] = field(default_factory=dict)

    def measure(self, rows: Sequence[Row]) -> Iterator[Result]:
        for _, sharing in itertools.groupby(rows, lambda row: row.process or row.name):
            try:
                yield from map(self._measure, sharing)
            finally:
                while self._workers:
                    self._workers.popitem()[1].close()

    def _measure(self, row: Row) -> Result:
        result, entries = Result(row), []
        for entry in (one for one in row.entries if self._can_run(row, one)):
            try:
                self._make(entry.inputs)
                entries.append(entry)
            except TaskFailed as error:
                result.failures[entry.side] = str(error)

        def ask(entry: Entry, action: str, **arguments: object) -> Any:
            try:
                return self._worker(entry).ask(action, **arguments)
            except TaskFailed as error:
                result.failures[entry.side] = str(error)
                return None

        def prepare(entry: Entry) -> None:
            ask(entry, "prepare", task=entry.task, options=entry.options, warm_ups=entry.warm_ups)

        pool = ThreadPoolExecutor(self.threads)  # no clock is running yet
        try:
            list(pool.map(prepare, entries))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

        figures = [(entry, Figure(entry.variant)) for entry in entries]
        for _ in range(min(self.rounds, row.most_rounds)):
            for entry, figure in figures:
                if entry.side in result.failures:
                    continue
                if reply := ask(entry, "sample", seconds=self.seconds):
                    seconds, figure.megabytes = reply
                    figure.samples.append(seconds)
            figures = _contenders([pair for pair in figures if pair[0].side not in result.failures])
        for entry, figure in sorted(figures, key=lambda pair: pair[1].seconds):
            result.figures.setdefault(entry.side, figure)
        return result

    def _worker(self, entry: Entry) -> Worker:
        key = entry.side, entry.variant
        if key not in self._workers:
            variables = environment(entry.threads or self.threads, entry.environment)
            self._workers[key] = Worker(self.folder, variables)
        return self._workers[key]

    def _can_run(self, row: Row, entry: Entry) -> bool:
        if entry.side not in self.sides:
            return False
        needs = [SIDES[entry.side], (row.name, entry.package)]
        needs += [(one.name, one.package) for one in self._unmade(entry.inputs)]
        for what, package in needs:
            if not find_spec(package):
                remark = f"Left out: {what} needs {package}, from the bench extra."
                if remark not in self.notes:
                    self.notes.append(remark)
                    note(remark)
                return False
        return True

    def _unmade(self, inputs: Sequence[Input]) -> Iterator[Input]:
        for one in inputs:
            if not (self.folder / one.name).exists():
                yield from self._unmade(one.inputs)
                yield one

    def _make(self, inputs: Sequence[Input]) -> None:
        """In a process apart, so that no side's peak memory includes it."""
        for one in self._unmade(inputs):
            with (
                tempfile.TemporaryDirectory(dir=self.folder) as partial,
                closing(Worker(self.folder, environment(self.threads, {}))) as maker,
            ):
                target = Path(partial, one.name)
                maker.ask("call", task=one.task, options=one.options | {"target": str(target)})
                target.rename(self.folder / one.name)


def _contenders(figures: list[tuple[Entry, Figure]]) -> list[tuple[Entry, Figure]]:
    def best(side: str) -> float:
        return min(figure.seconds for entry, figure in figures if entry.side == side)

    return [(e, figure) for e, figure in figures if min(figure.samples) <= _HOPELESS * best(e.side)]
