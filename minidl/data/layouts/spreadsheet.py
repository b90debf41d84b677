"""The cells of a table, as spreadsheets save it."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

MAX_TABLE_BYTES = 256 * 2**20
TABLE_SUFFIXES = (".csv", ".tsv")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_SEPARATORS = "\t;,|"
_SAMPLE = 200  # rows that decide the separator
_GUARD = re.compile(r"^'(?=[=+\-@\t\r'])")  # minidl's own tables put ' before what looks like a sum


class Row(NamedTuple):
    """The cells of a row, and its number as a spreadsheet shows it."""

    number: int
    cells: list[str]

    def at(self, column: int) -> str:
        """A cell. Spreadsheets leave out the empty ones at a row's end."""
        return self.cells[column] if column < len(self.cells) else ""


def read_rows(path: Path, first_bytes: int = -1) -> list[Row]:
    """The rows that are not empty, of all the file or of its start."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise ValueError(f'{path} is a workbook. Save its sheet of labels as "CSV UTF-8".')
    if first_bytes < 0 and path.stat().st_size > MAX_TABLE_BYTES:
        raise ValueError(f"{path} is past the limit of {MAX_TABLE_BYTES >> 20} MB for a table.")
    with path.open("rb") as file:
        text = decoded(file.read(first_bytes))
    try:
        separator = max(_SEPARATORS, key=lambda one: _regularity(text, one))
        if not _regularity(text, separator)[0]:
            separator = " "
        rows = [
            Row(number, [_GUARD.sub("", cell.strip()) for cell in cells])
            for number, cells in enumerate(_reader(text, separator), 1)
        ]
    except csv.Error as error:
        raise ValueError(f"{path} is not a table ({error}). Is a quotation mark open?") from None
    return [row for row in rows if any(row.cells)]


def decoded(content: bytes) -> str:
    """UTF-8 text, or UTF-16 where a byte-order mark says so. Other bytes become surrogates."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    return content.decode("utf-8-sig", "surrogateescape")


def is_utf_8(text: str) -> bool:
    """Whether `decoded` understood every byte of this text."""
    return text.isascii() or not re.search("[\udc80-\udcff]", text)


def _reader(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _regularity(text: str, separator: str) -> tuple[int, int]:
    """How many of the first rows have one number of cells, above one; and how many have any."""
    widths = [len(cells) for cells in islice(_reader(text[: 2**16], separator), _SAMPLE)]
    divided = Counter(width for width in widths if width > 1)
    return divided.total(), max(divided.values(), default=0)
