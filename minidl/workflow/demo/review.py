"""Reviewing doubtful labels. A choice changes one row of labels.csv, and never a photo."""

import threading
from typing import NamedTuple

from minidl.data.layouts.spreadsheet import read_rows
from minidl.data.splits import SPLITS
from minidl.data.zips import lasting_path
from minidl.support.files import PathLike
from minidl.workflow.demo.photos import Photos
from minidl.workflow.run.folder import RunFolder, read_json, write_csv

REVIEWED = "reviewed"  # the column that tells a label that was kept from one not yet looked at
Table = list[list[str]]  # the header, and then the rows


class Doubt(NamedTuple):
    """`label` is the one that the run trained with. `thumbnail` is the report's, if it has one."""

    name: str
    label: str
    looks_like: str | None  # format 1 recorded it for the first few only
    thumbnail: str | None


class Review:
    """The table is read afresh for every choice, so that changes made in a spreadsheet last."""

    def __init__(self, run: RunFolder, moved_to: PathLike | None = None) -> None:
        self.run, self.classes = run, run.finished()["class_names"]
        self._saving = threading.Lock()
        saved = self._saved()
        self.photos = Photos(run, _column(saved, "path") if saved else [], moved_to)

        # The report lists one photo of each group. The table also has the rest that are in doubt.
        listed = read_json(run.evidence)["doubtful"]
        cards = {card["path"]: card for card in listed["cards"]}
        others = {name: cards.get(name, {}).get("predicted") for name in listed["paths"]}
        if saved:
            for name, other in zip(self._names(saved), _column(saved, "looks_like"), strict=True):
                if name and other in self.classes:
                    others[name] = other
        self.doubts = [
            Doubt(name, self.photos.rows[name]["label"], other, cards.get(name, {}).get("picture"))
            for name, other in others.items()
            if name in self.photos.rows
        ]

    def choices(self) -> list[str | None]:
        """For each doubt, the label chosen for it: "" if it is excluded, and None if still open."""
        table = self._saved() or self._from_split()
        cells = zip(_column(table, "label"), _column(table, REVIEWED), strict=True)
        now = dict(zip(self._names(table), cells, strict=True))
        states = ((*now.get(doubt.name, ("", "")), doubt.label) for doubt in self.doubts)
        return [label if seen or label != before else None for label, seen, before in states]

    def choose(self, doubt: Doubt, label: str) -> None:
        """Save the photo's `label`. An empty one leaves it out of the next training."""
        if label and label not in self.classes:
            raise ValueError(f"This run has no class {label!r}.")
        with self._saving:
            table = self._saved() or self._from_split()
            if doubt.name not in (names := self._names(table)):  # its row was deleted
                table.append([])
                names.append(doubt.name)
                _put(table, table[-1], **self._cells(doubt.name))
            done = "kept" if label == doubt.label else "relabelled" if label else "excluded"
            for name, row in zip(names, table[1:], strict=True):
                if name == doubt.name:
                    _put(table, row, label=label, **{REVIEWED: done})
                if name and self.photos.moved_to and self.photos.find(name):
                    _put(table, row, path=self._cells(name)["path"])
            width = len(table[0])
            rows = (row + [""] * (width - len(row)) for row in table[1:])
            write_csv(self.run.labels, table[0], rows)

    def _saved(self) -> Table | None:
        if not self.run.labels.exists():
            return None
        table = [row.cells for row in read_rows(self.run.labels)]
        if not table or not {"path", "label"} <= set(table[0]):
            raise ValueError(
                f"{self.run.labels} no longer has the columns path and label. Restore them, or "
                "move the file away to start again from the run's own labels."
            )
        return table

    def _from_split(self) -> Table:
        """The table for a run that has none, as those of format 1 do not."""
        rows = [self._cells(name) for name in self.photos.rows]
        return [list(rows[0]), *(list(row.values()) for row in rows)]

    def _cells(self, name: str) -> dict[str, str]:
        row, path = self.photos.rows[name], self.photos.find(name) or self.photos.root / name
        used = row["split"] in SPLITS
        return {
            "path": str(lasting_path(path)),
            "label": row["label"] if used else "",
            "split": row["split"] if used else "",
            "group": row["group"],
        }

    def _names(self, table: Table) -> list[str | None]:
        return [self.photos.name_of(path) for path in _column(table, "path")]


def _column(table: Table, title: str) -> list[str]:
    """The cells under `title`. They are empty if the table lacks it, or a row ends before it."""
    return [dict(zip(table[0], row, strict=False)).get(title, "") for row in table[1:]]


def _put(table: Table, row: list[str], **cells: str) -> None:
    for title, cell in cells.items():
        if title not in table[0]:  # after any notes that the user keeps beside the columns
            table[0] += [""] * (max(map(len, table)) - len(table[0])) + [title]
        row += [""] * (len(table[0]) - len(row))
        row[table[0].index(title)] = cell
