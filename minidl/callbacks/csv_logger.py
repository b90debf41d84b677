"""The logs as a table on disk."""

import csv
import os
from pathlib import Path
from typing import Any

from minidl.callbacks.base import Callback, Logs
from minidl.support.files import PathLike, writable_folder


def csv_cell(value: Any) -> Any:
    """`value`, with a quote before text that a spreadsheet would run as a formula."""
    formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if formula else value


class CSVLogger(Callback):
    """Writes a row for each epoch: its number from 0, then the logs in order of name.

    With `append`, rows follow the columns that the file already has.
    """

    state_names = ("size",)

    def __init__(self, filename: PathLike, separator: str = ",", append: bool = False) -> None:
        if len(separator) != 1:
            raise ValueError(f"separator must be one character; got {separator!r}.")
        self.filename, self.separator, self.append = Path(filename).expanduser(), separator, append
        self.size = 0  # of the file: a resumed run drops the rows of epochs that it will repeat

    def on_train_begin(self, logs: Logs | None = None) -> None:
        writable_folder(self.filename.parent)
        with self.filename.open("ab") as file:
            found = file.seek(0, os.SEEK_END)
            self.size = min(self.size, found) if self._resuming() else found if self.append else 0
            file.truncate(self.size)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        row = {csv_cell(name): csv_cell(logs[name]) for name in sorted(logs)}
        if not any(name.startswith("val_") for name in logs):  # Keras keeps columns for them
            row |= {f"val_{name}": "NA" for name in sorted(logs)}
        with self.filename.open(encoding="utf-8-sig", newline="") as file:
            header = next(csv.reader(file, delimiter=self.separator), None)
        lost = [name for name in row if header and name not in header and row[name] != "NA"]
        if lost:
            raise ValueError(
                f"{self.filename} has no column for {', '.join(lost)}. Log to another file."
            )
        with self.filename.open("a", encoding="utf-8", newline="") as file:
            columns = header or ["epoch", *row]
            writer = csv.DictWriter(file, columns, "NA", "ignore", delimiter=self.separator)
            if not header:
                writer.writeheader()
            writer.writerow({"epoch": epoch} | row)
        self.size = self.filename.stat().st_size
